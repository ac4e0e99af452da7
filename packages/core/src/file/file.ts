import type { Options } from '../api/common.js';
import type { File, FileStat } from '../api/file.js';
import type { Engine } from '../engine/engine.js';
import { LoopResource } from '../engine/resource.js';
import { admit, promised, rejected, Wait, type WaitGroup } from '../engine/wait.js';
import { cancelledError, closedError, systemError } from '../errors.js';
import { List } from '../list.js';
import { Payload } from '../payload.js';
import type { Failure } from '../seam/errno.js';
import type { FileSystem } from '../seam/files.js';
import type { Handle } from '../seam/system.js';
import { byteLengthOf, checkFlag, checkInteger, checkKeys, checkReadBuffer } from '../validate.js';
import { Changes } from './changes.js';
import { type FileOwner, filesOf } from './file-system.js';
import { FileReader, PendingRead } from './reads.js';
import { Syncs } from './syncs.js';

/** As `Promise.all`, but it waits for the rest after a failure too, since they still use the caller's data. */
async function allOf(writes: Promise<void>[]): Promise<void> {
  for (const outcome of await Promise.allSettled(writes)) if (outcome.status === 'rejected') throw outcome.reason;
}

/** What `loop.open` gives. */
export class OpenFile extends LoopResource implements File, FileOwner {
  readonly reads: WaitGroup<number> = new List();
  misses = 0;
  readonly files: FileSystem;
  private readonly reader: FileReader;
  private readonly changes = new Changes(this);
  private readonly syncs = new Syncs(this);
  private pins = 0;
  private whenUnpinned: (() => void) | undefined;
  /** Resolves once the file is closed, even if that failed. */
  private closed: Promise<void> | undefined = undefined;

  constructor(
    engine: Engine,
    readonly descriptor: Handle,
    private readonly path: string,
    private readonly access: { readable: boolean; writable: boolean },
  ) {
    super(engine);
    this.files = filesOf(engine);
    this.reader = FileReader.of(engine);
    this.register();
  }

  /** The descriptor, or -1 from the moment that `close` is called. */
  get handle(): Handle {
    return this.closed ? -1 : this.descriptor;
  }

  /** Whether the file is open for writing, here or elsewhere. If so, pages that were lent to the kernel could change. */
  get mayChange(): boolean {
    return this.access.writable || this.closed !== undefined || (this.files.hasWriters?.(this.descriptor) ?? true);
  }

  get kind(): 'file' {
    return 'file';
  }

  describe(): string {
    return this.path;
  }

  waitingFor(): string[] {
    const waits = { read: this.reads.size > 0, write: this.changes.busy, sync: this.syncs.busy, close: this.closed };
    return Object.entries(waits).flatMap(([name, waiting]) => (waiting ? [name] : []));
  }

  read(buffer: Uint8Array, position: number, options?: Options): Promise<number> {
    try {
      checkReadBuffer(buffer);
      checkInteger('position', position, 0, Number.MAX_SAFE_INTEGER - buffer.length);
      admit(options);
      this.checkOpen('read', this.access.readable, 'reading');
      const { changes, reader } = this;
      if (!changes.busy || !changes.mayTouch(position, position + buffer.length)) {
        return reader.read(this, buffer, position, options);
      }
      const read = new PendingRead(this, buffer, position, 0, options);
      changes.afterEarlier(() => reader.proceed(read));
      return read.promise;
    } catch (error) {
      return Promise.reject(error);
    }
  }

  write(data: Uint8Array | string | readonly Uint8Array[], position: number): Promise<void> {
    try {
      checkInteger('position', position, 0, Number.MAX_SAFE_INTEGER - byteLengthOf(data));
      this.checkOpen('write', this.access.writable, 'writing');
      let end = position;
      const writePiece = (piece: Uint8Array | string): Promise<void> => {
        if (piece.length === 0) return Promise.resolve();
        const payload = new Payload(piece);
        end += payload.length;
        return this.changes.add(end - payload.length, payload);
      };
      return Array.isArray(data) ? allOf(data.map(writePiece)) : writePiece(data as Uint8Array | string);
    } catch (error) {
      // While the file is open, EBADF means the wrong access mode, which is a mistake in the call.
      return this.closed ? rejected(error) : Promise.reject(error);
    }
  }

  sync(options?: { dataOnly?: boolean }): Promise<void> {
    return promised(() => {
      if (options !== undefined) checkKeys('options', options, ['dataOnly']);
      const dataOnly = options?.dataOnly ?? false;
      checkFlag('dataOnly', dataOnly);
      this.checkOpen('fsync');
      const wait = new Wait<void>(this, 'fsync');
      this.changes.afterEarlier((error) => (error ? wait.reject(error) : this.syncs.add(wait, dataOnly)));
      return wait.promise;
    });
  }

  async stat(): Promise<FileStat> {
    this.checkOpen('fstat');
    const wait = new Wait<FileStat>(this, 'fstat');
    this.pin();
    this.changes.afterEarlier(() =>
      this.files.stat(this.descriptor, (result) => {
        if (typeof result === 'number') wait.reject(this.errorOf(result, 'fstat'));
        else wait.resolve(result);
        this.unpin();
      }),
    );
    return await wait.promise;
  }

  async truncate(length: number): Promise<void> {
    checkInteger('length', length, 0);
    this.checkOpen('ftruncate', this.access.writable, 'writing');
    await this.changes.add(length);
  }

  close(): Promise<void> {
    if (this.closed) return this.closed;
    const wait = new Wait<void>(this, 'close');
    this.closed = new Promise((resolve) => {
      this.whenUnpinned = () =>
        this.files.close(this.descriptor, (result) => {
          const error = result < 0 ? this.errorOf(result, 'close') : undefined;
          this.unregister(error);
          if (error) wait.reject(error);
          else wait.resolve();
          resolve();
        });
    });
    this.pin();
    for (const read of this.reads.toArray()) read.reject(cancelledError('read'));
    this.changes.afterEarlier(() => this.unpin());
    return wait.promise;
  }

  /** A network file system may report lost writes only now. The loop would drop that error, so it is left unhandled. */
  override closeWithLoop(): Promise<void> {
    void this.close();
    return this.closed as Promise<void>;
  }

  override flushAtExit(): void {
    this.changes.flushAtExit();
  }

  errorOf(failure: Failure, syscall: string): Error {
    return systemError(failure, syscall, { path: this.path });
  }

  pin(): void {
    this.pins++;
  }

  unpin(): void {
    if (--this.pins === 0) this.whenUnpinned?.();
  }

  /** Systems differ in their code for the wrong access mode, so it is refused here. */
  private checkOpen(syscall: string, allowed = true, use = ''): void {
    if (this.closed) throw closedError(syscall, 'file');
    if (!allowed) throw systemError('EBADF', syscall, { path: this.path }, `the file is not open for ${use}`);
  }
}
