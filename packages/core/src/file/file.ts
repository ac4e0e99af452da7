import type { Options } from '../api/common.js';
import type { File, FileStat } from '../api/file.js';
import type { Engine } from '../engine/engine.js';
import { LoopResource } from '../engine/resource.js';
import { admit, handled, rejected, Wait, type WaitGroup } from '../engine/wait.js';
import { argumentError, cancelledError, closedError, systemError } from '../errors.js';
import { List } from '../list.js';
import type { Failure } from '../seam/errno.js';
import type { FileSystem } from '../seam/files.js';
import type { Handle } from '../seam/system.js';
import { checkBytes, checkFlag, checkInteger, checkObject, checkReadBuffer, isBytes } from '../validate.js';
import { Changes } from './changes.js';
import { filesOf } from './file-system.js';
import { Reader, type ReadSource } from './reads.js';
import { Syncs } from './syncs.js';

function checkPieces(data: readonly Uint8Array[]): void {
  if (!Array.isArray(data)) {
    throw argumentError('ERR_INVALID_ARG_TYPE', 'data', 'a string, a Uint8Array or an array of Uint8Arrays', data);
  }
  for (const [index, piece] of data.entries()) checkBytes(`data[${index}]`, piece);
}

/** As `Promise.all`, but it waits for the rest after a failure too, since they still use the caller's data. */
async function allOf(writes: Promise<void>[]): Promise<void> {
  for (const outcome of await Promise.allSettled(writes)) if (outcome.status === 'rejected') throw outcome.reason;
}

/** What `loop.open` gives. */
export class OpenFile extends LoopResource implements File, ReadSource {
  readonly reads: WaitGroup<number> = new List();
  misses = 0;
  private readonly files: FileSystem;
  private readonly reader: Reader;
  private readonly changes: Changes;
  private readonly syncs: Syncs;
  private pins = 0;
  private whenUnpinned: (() => void) | undefined;
  private closing: Promise<void> | undefined = undefined;

  constructor(
    engine: Engine,
    /** -1 from the moment that `close` is called. */
    public handle: Handle,
    private readonly path: string,
    private readonly access: { readable: boolean; writable: boolean },
  ) {
    super(engine);
    this.files = filesOf(engine);
    this.reader = Reader.of(engine);
    this.changes = new Changes(this, this.files, handle);
    this.syncs = new Syncs(this, this.files, handle);
    this.register();
  }

  get kind(): 'file' {
    return 'file';
  }

  get mayChange(): boolean {
    return this.access.writable;
  }

  describe(): string {
    return this.path;
  }

  waitingFor(): string[] {
    const waits = { read: this.reads.size > 0, write: this.changes.busy, sync: this.syncs.busy, close: this.closing };
    return Object.entries(waits).flatMap(([name, waiting]) => (waiting ? [name] : []));
  }

  read(buffer: Uint8Array, position: number, options?: Options): Promise<number> {
    try {
      checkReadBuffer(buffer);
      checkInteger('position', position, 0, Number.MAX_SAFE_INTEGER - buffer.length);
      admit(options);
      this.checkOpen('read', this.access.readable, 'reading');
      return this.reader.read(this, buffer, position, options);
    } catch (error) {
      return Promise.reject(error);
    }
  }

  write(data: Uint8Array | string | readonly Uint8Array[], position: number): Promise<void> {
    try {
      const bytes = typeof data === 'string' ? Buffer.from(data) : data;
      if (!isBytes(bytes)) return this.writePieces(bytes, position);
      this.checkWritable(position, bytes.length);
      return this.changes.write(bytes, position);
    } catch (error) {
      // While the file is open, EBADF means the wrong access mode, which is a mistake in the call.
      return this.handle < 0 ? rejected(error) : Promise.reject(error);
    }
  }

  sync(options?: { dataOnly?: boolean }): Promise<void> {
    try {
      if (options !== undefined) checkObject('options', options);
      const dataOnly = options?.dataOnly ?? false;
      checkFlag('dataOnly', dataOnly);
      this.checkOpen('fsync');
      const wait = new Wait<void>(this, 'fsync');
      this.changes.afterEarlier((error) => (error ? wait.reject(error) : this.syncs.add(wait, dataOnly)));
      return wait.promise;
    } catch (error) {
      return Promise.reject(error);
    }
  }

  async stat(): Promise<FileStat> {
    this.checkOpen('fstat');
    const { handle } = this;
    const wait = new Wait<FileStat>(this, 'fstat');
    this.pin();
    this.changes.afterEarlier(() =>
      this.files.stat(handle, (result) => {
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
    await this.changes.truncate(length);
  }

  close(): Promise<void> {
    if (this.closing) return this.closing.catch(() => {});
    const { handle } = this;
    const wait = new Wait<void>(this, 'close');
    this.handle = -1;
    this.closing = handled(wait.promise);
    for (const read of this.reads.toArray()) read.reject(cancelledError('read'));
    this.whenUnpinned = () =>
      this.files.close(handle, (result) => {
        const error = result < 0 ? this.errorOf(result, 'close') : undefined;
        this.unregister(error);
        if (error) wait.reject(error);
        else wait.resolve();
      });
    this.pin();
    this.changes.afterEarlier(() => this.unpin());
    return this.closing;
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

  private writePieces(pieces: readonly Uint8Array[], position: number): Promise<void> {
    checkPieces(pieces);
    const length = pieces.reduce((sum, piece) => sum + piece.length, 0);
    this.checkWritable(position, length);
    let end = position;
    const writes = pieces.map((piece) => {
      end += piece.length;
      return this.changes.write(piece, end - piece.length, true);
    });
    return allOf(writes);
  }

  private checkWritable(position: number, length: number): void {
    checkInteger('position', position, 0, Number.MAX_SAFE_INTEGER - length);
    this.checkOpen('write', this.access.writable, 'writing');
  }

  /** Systems differ in their code for the wrong access mode, so it is refused here. */
  private checkOpen(syscall: string, allowed = true, use = ''): void {
    if (this.handle < 0) throw closedError(syscall, 'file');
    if (!allowed) throw systemError('EBADF', syscall, { path: this.path }, `the file is not open for ${use}`);
  }
}
