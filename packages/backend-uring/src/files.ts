import { constants } from 'node:fs';
import { type Done, type Handle, type LoopPort, type ReadDone, type Result, startTimeout } from '@anyloop/core';
import { PosixFiles, Waker } from '@anyloop/posix';

/** The functions and constants of native/files.cc. */
export interface FileRingCalls {
  readonly FILE_SLOTS: number;
  readonly LARGEST_FILE_TRANSFER: number;
  openFileRing(): Result;
  fileRingDescriptor(ring: number): number;
  readFile(ring: number, slot: number, file: Handle, length: number, position: number): Result;
  writeFile(ring: number, slot: number, file: Handle, bytes: Uint8Array, position: number): Result;
  syncFile(ring: number, slot: number, file: Handle, dataOnly: boolean): Result;
  submitFileRequests(ring: number): number;
  finishFileRequest(ring: number, result: Int32Array, payload: Uint8Array): Result;
  closeFileRing(ring: number): void;
}

/** A `Done` would take the second argument of a `ReadDone` for a refusal. */
function withoutBytes(done: Done): ReadDone {
  return (result) => done(result);
}

/** Hands out a file ring's slots, and their completions. A request gives `false` if there is no room for it. */
class FileRing {
  private readonly waker: Waker;
  private readonly callbacks: (ReadDone | undefined)[];
  private readonly free: number[];
  private readonly result = new Int32Array(1);
  private readonly payload: Buffer;
  private hasStaged = false;

  constructor(
    private readonly addon: FileRingCalls,
    private readonly id: number,
    private readonly port: LoopPort,
  ) {
    this.callbacks = Array.from({ length: addon.FILE_SLOTS });
    this.free = [...this.callbacks.keys()];
    this.payload = Buffer.allocUnsafeSlow(addon.LARGEST_FILE_TRANSFER);
    this.waker = new Waker('uring', addon.fileRingDescriptor(id), () => port.batch(this.deliver));
  }

  read(file: Handle, length: number, position: number, done: ReadDone): boolean {
    return this.start((slot) => this.addon.readFile(this.id, slot, file, length, position), done);
  }

  write(file: Handle, bytes: Uint8Array, position: number, done: Done): boolean {
    return this.start((slot) => this.addon.writeFile(this.id, slot, file, bytes, position), withoutBytes(done));
  }

  sync(file: Handle, dataOnly: boolean, done: Done): boolean {
    return this.start((slot) => this.addon.syncFile(this.id, slot, file, dataOnly), withoutBytes(done));
  }

  flush(): void {
    if (!this.hasStaged) return;
    this.hasStaged = this.addon.submitFileRequests(this.id) > 0;
    // The kernel is short of memory for the moment.
    if (this.hasStaged) startTimeout(1, () => this.port.requestFlush());
  }

  close(): void {
    this.waker.close();
    this.addon.closeFileRing(this.id);
  }

  /** Readies a request for the next `flush`. */
  private start(stage: (slot: number) => Result, done: ReadDone): boolean {
    const slot = this.free.at(-1);
    if (slot === undefined || stage(slot) < 0) return false;
    this.free.pop();
    this.callbacks[slot] = done;
    this.hasStaged = true;
    this.port.requestFlush();
    return true;
  }

  private readonly deliver = (): void => {
    const { callbacks, free, result, payload } = this;
    for (;;) {
      const slot = this.addon.finishFileRequest(this.id, result, payload);
      if (slot < 0) return;
      const done = callbacks[slot] as ReadDone;
      callbacks[slot] = undefined;
      free.push(slot);
      done(result[0] as Result, payload);
    }
  };
}

/** Reads, writes and syncs on a ring, which is set up with the first file. The thread pool does whatever it cannot. */
export class RingFiles extends PosixFiles {
  private ring: FileRing | undefined;
  private readonly onRing = new Set<Handle>();

  constructor(
    private readonly addon: FileRingCalls,
    private readonly port: LoopPort,
  ) {
    super('uring');
  }

  override open(path: string, flags: number, mode: number, done: Done): void {
    super.open(path, flags, mode, (file, refusal) => {
      // The ring takes O_NONBLOCK at its word, and would answer EAGAIN where the disk is needed. And it ignores
      // the position of a read or write on a FIFO, which must fail with ESPIPE.
      if (file >= 0 && (flags & constants.O_NONBLOCK) === 0 && this.hasPositions(file)) {
        this.ring ??= this.openRing();
        this.onRing.add(file);
      }
      done(file, refusal);
    });
  }

  override read(file: Handle, length: number, position: number, done: ReadDone): void {
    if (!this.ringOf(file)?.read(file, length, position, done)) super.read(file, length, position, done);
  }

  override write(file: Handle, bytes: Uint8Array, position: number, done: Done): void {
    if (!this.ringOf(file)?.write(file, bytes, position, done)) super.write(file, bytes, position, done);
  }

  override sync(file: Handle, dataOnly: boolean, done: Done): void {
    // Node's permission model has rules of its own for syncs, which it can apply only to its own calls.
    if (process.permission || !this.ringOf(file)?.sync(file, dataOnly, done)) super.sync(file, dataOnly, done);
  }

  override close(file: Handle, done: Done): void {
    this.onRing.delete(file);
    super.close(file, done);
  }

  /** Submits a round's requests together, so that the disk is started once for all. */
  flush(): void {
    this.ring?.flush();
  }

  /** Called when the driver closes. */
  closeRing(): void {
    this.ring?.close();
  }

  private ringOf(file: Handle): FileRing | undefined {
    return this.onRing.has(file) ? this.ring : undefined;
  }

  private openRing(): FileRing | undefined {
    const id = this.addon.openFileRing();
    if (id < 0) return undefined;
    try {
      return new FileRing(this.addon, id, this.port);
    } catch {
      // Descriptors or threads have run out, which is no reason for the open to fail.
      this.addon.closeFileRing(id);
      return undefined;
    }
  }
}
