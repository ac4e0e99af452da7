import type { Address } from '../api/common.js';
import type { Channel, ChannelEvents } from '../seam/channel.js';
import { type Awaitable, failureOf, type Result, WOULD_BLOCK } from '../seam/errno.js';
import { CURRENT_POSITION, type FileSystem } from '../seam/files.js';
import type { Handle } from '../seam/system.js';

const READ_SIZE = 64 * 1024;

/** The blocking calls on an adopted file's descriptor. */
export interface AdoptedFileCalls {
  read?(bytes: Uint8Array): Result;
  write(bytes: Uint8Array, start: number, length: number): Result;
  duplicate?(): Result;
  close(): Awaitable<void>;
}

/**
 * Completions on an adopted file, which no reactor can watch. Reads go through the file system, since they may wait for
 * a disk. Writes are made at once, as Node's are to a redirected standard output: they only fill the page cache, and
 * one that was still on a thread at `process.exit()` would cost all the writes behind it.
 */
export class FileChannel implements Channel {
  readonly kind = 'file';
  readonly duplicate: Channel['duplicate'];
  events = undefined as unknown as ChannelEvents;
  private receiving = false;
  private reading = false;
  private closing = false;

  constructor(
    private readonly files: Pick<FileSystem, 'read'>,
    readonly handle: Handle,
    private readonly calls: AdoptedFileCalls,
  ) {
    this.duplicate = calls.duplicate;
  }

  startReceiving(): void {
    this.receiving = this.reading = true;
    this.files.read(this.handle, READ_SIZE, CURRENT_POSITION, (result, bytes) => {
      if (result > 0 && !this.closing) this.events.received(bytes, 0, result);
      this.reading = false;
      if (this.closing) this.close();
      else if (result <= 0) this.events.receiveEnded(result);
      else if (this.receiving) this.startReceiving();
      else this.events.receiveStopped();
    });
  }

  stopReceiving(): boolean {
    this.receiving = false;
    return false;
  }

  tryReceive(buffer: Uint8Array): Result {
    return this.calls.read?.(buffer) ?? WOULD_BLOCK;
  }

  send(bytes: Uint8Array, start: number, length: number): Result {
    return this.calls.write(bytes, start, length);
  }

  trySend(bytes: Uint8Array, length: number): Result {
    return this.calls.write(bytes, 0, length);
  }

  shutdown(): Result {
    return failureOf('ENOTSUP');
  }

  unacknowledged(): Result {
    return 0;
  }

  close(): void {
    this.closing = true;
    if (!this.reading) Promise.resolve(this.calls.close()).then(() => this.events.released());
  }

  localAddress(): Address {
    return { path: '' };
  }

  remoteAddress(): Address {
    return { path: '' };
  }

  configure(): Result {
    return 0;
  }
}
