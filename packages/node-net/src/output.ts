import {
  cancelledError,
  errorCode,
  LARGEST_COPIED,
  nextTick,
  type Socket,
  sendNow,
  setImmediate,
  undeliveredBytes,
} from '@anyloop/core';
import type { WriteCallback } from './internals.js';

/** A write counts as done while no more than this is queued, as it does for node:net while the kernel has room. */
const QUEUE_LIMIT = 128 * 1024;

const NO_BYTES = new Uint8Array();

/** What an output needs of its link. */
export interface OutputHost {
  /** `holdsProcess` may have changed. */
  updateHold(): void;
  /** A write has failed after it was reported as done. */
  lose(error: Error): void;
}

/**
 * The write side of a `Link`. As in libuv, a write is done at once if there is room, and never keeps the caller's buffer
 * after it is done or given up.
 */
export class Output {
  /** Bytes given to `write`, whether or not they have left. */
  bytesWritten = 0;
  /** Counts writes, for the link to read and reset. */
  recentWrites = 0;
  readonly #host: OutputHost;
  #isAbandoned = false;
  #lastWrite: Promise<void> | undefined;
  /** What there was no room for yet, last part first once sending has begun. */
  #unsent: Uint8Array[] | undefined;
  #onWritten: WriteCallback | undefined;
  /** How many waits for the socket are under way. */
  #waits = 0;
  #writeFailure: Error | undefined;

  constructor(
    private readonly socket: Socket,
    host: OutputHost,
  ) {
    this.#host = host;
  }

  /** Bytes that the kernel has not taken yet. */
  get unsentBytes(): number {
    return this.bytesWritten - this.socket.bytesWritten;
  }

  /** A number that changes whenever the peer takes bytes, while a write waits for it. */
  get progress(): number | undefined {
    return this.#unsent && this.socket.bytesWritten - undeliveredBytes(this.socket);
  }

  /** Adds one part of a write. After the last part, call `whenWritten` unless `isWriteDone`. */
  write(chunk: Uint8Array | string, encoding?: BufferEncoding): void {
    if (chunk.length === 0 || this.#writeFailure) return;
    this.recentWrites++;
    const isText = typeof chunk === 'string';
    // Text that has as many bytes as characters is ASCII, which is the same in Latin-1, as HTTP's headers are written.
    const isUtf8 =
      isText && (encoding === 'utf8' || (encoding === 'latin1' && Buffer.byteLength(chunk) === chunk.length));
    if (isUtf8 && !this.#unsent && this.#hasRoomFor(chunk.length)) {
      // The socket has to measure the text anyway.
      const before = this.socket.queuedBytes;
      this.#queue(chunk);
      this.bytesWritten += this.socket.queuedBytes - before;
      return;
    }
    const bytes = isText ? Buffer.from(chunk, encoding) : chunk;
    this.bytesWritten += bytes.length;
    const rest = this.#unsent ? bytes : this.#offer(bytes);
    if (!rest) return;
    this.#unsent ??= [];
    this.#unsent.push(rest);
  }

  get isWriteDone(): boolean {
    return !this.#unsent && !this.#writeFailure;
  }

  /** Goes on with a write that is not done. `callback` is called when it is, or has failed, but never at once. */
  whenWritten(callback: WriteCallback): void {
    this.#onWritten = callback;
    void this.#sendRest();
  }

  /** Sends the end of the stream after what is queued. */
  shutdown(callback: WriteCallback): void {
    this.#holdUntil(this.socket.shutdown()).then(
      () => nextTick(callback),
      (error) => nextTick(() => callback(isGonePeer(error) ? null : error)),
    );
  }

  /** Drops the write that is not done. Its callback gets an error. */
  abandon(): void {
    this.#isAbandoned = true;
    if (this.#onWritten) setImmediate(() => this.#written(cancelledError('write')));
  }

  /** Whether there are bytes to send. If so, the host is told when they have gone. */
  holdsProcess(): boolean {
    if (this.#waits === 0 && this.#lastWrite && this.socket.queuedBytes > 0)
      this.#holdUntil(this.#lastWrite).catch(() => {});
    return this.#waits > 0;
  }

  async #holdUntil(operation: Promise<void>): Promise<void> {
    this.#waits++;
    this.#host.updateHold();
    try {
      await operation;
    } finally {
      if (this.#lastWrite === operation) this.#lastWrite = undefined;
      this.#waits--;
      this.#host.updateHold();
    }
  }

  #queue(data: Uint8Array | string): void {
    const write = this.socket.write(data);
    if (write === this.#lastWrite) return;
    this.#lastWrite = write;
    write.catch(this.#queuedWriteFailed);
    this.#host.updateHold();
  }

  readonly #queuedWriteFailed = (error: Error): void => {
    this.#writeFailure ??= error;
    // A reset is the reader's to report, after the bytes that came before it, so the reader goes first.
    setImmediate(() => this.#onWritten ?? this.#host.lose(error));
  };

  /** Sends or queues as much as there is room for, and gives the rest. */
  #offer(bytes: Uint8Array): Uint8Array | undefined {
    const { socket } = this;
    // Bytes that can join what is queued, typically the header that belongs to them, leave together with it.
    const joinsQueue = bytes.length <= LARGEST_COPIED || socket.queuedBytes > 0;
    const rest = joinsQueue && this.#hasRoomFor(bytes.length) ? bytes : this.#sendAtOnce(bytes);
    if (!this.#hasRoomFor(rest.length) && rest.length > 0) return rest;
    // In pieces that the socket copies, so that the caller may have its buffer back.
    for (let at = 0; at < rest.length; at += LARGEST_COPIED) {
      this.#queue(rest.length > LARGEST_COPIED ? rest.subarray(at, at + LARGEST_COPIED) : rest);
    }
    return undefined;
  }

  #hasRoomFor(length: number): boolean {
    return this.socket.queuedBytes + length <= QUEUE_LIMIT;
  }

  /** Gives what the kernel has not taken. */
  #sendAtOnce(bytes: Uint8Array): Uint8Array {
    try {
      sendNow(this.socket);
      const count = this.socket.tryWrite(bytes) ?? 0;
      return count < bytes.length ? bytes.subarray(count) : NO_BYTES;
    } catch (error) {
      this.#writeFailure ??= error as Error;
      return NO_BYTES;
    }
  }

  async #sendRest(): Promise<void> {
    const { socket } = this;
    const parts = this.#unsent?.reverse() ?? [];
    try {
      while (parts.length > 0 && !this.#writeFailure) {
        await this.#holdUntil((socket.queuedBytes > 0 && this.#lastWrite) || socket.writable());
        if (this.#isAbandoned) return;
        let rest: Uint8Array | undefined;
        while (parts.length > 0 && !rest) rest = this.#offer(parts.pop() as Uint8Array);
        if (rest) parts.push(rest);
      }
    } catch (error) {
      this.#writeFailure ??= error as Error;
    }
    // Outside the promise, so that what the callback throws is an uncaught exception.
    nextTick(() => this.#written(this.#writeFailure));
  }

  #written(error: Error | undefined): void {
    const callback = this.#onWritten;
    this.#onWritten = this.#unsent = undefined;
    callback?.(error);
  }
}

/** node:net does not count it as an error that nobody is left to hear of the end. */
export function isGonePeer(error: Error | undefined): boolean {
  return ['ECONNRESET', 'EPIPE', 'ENOTCONN'].includes(errorCode(error) ?? '');
}
