import {
  cancelledError,
  closeNow,
  errorCode,
  handOverNow,
  LARGEST_COPIED,
  lendChunks,
  nextTick,
  type Socket,
  sendNow,
  setImmediate,
  throwLater,
  undeliveredBytes,
} from '@anyloop/core';
import type { WriteCallback } from './internals.js';

/** The Node stream or handle that a link serves. */
export interface LinkOwner {
  /** Whether `received` copies its next chunk, and so needs none of its own. It may turn false only in that call. */
  readonly copiesInput?: boolean;
  /** Takes a chunk, and gives back the part of it that it is not ready for. */
  received(chunk: Buffer): Buffer | undefined;
  /** The connection has long been the only busy one, with no more than one write for each read. */
  foundAlone?(): void;
  /** The peer has ended its side. */
  inputEnded(): void;
  /** The connection is over: lost with `error`, or without one closed by its loop or by a server's grace. */
  lost(error?: Error): void;
}

/** A write counts as done while no more than this is queued, as it does for node:net while the kernel has room. */
const QUEUE_LIMIT = 128 * 1024;

/** After this many reads in a row, with none of another connection between them, a connection counts as alone. */
const LONE_READS = 1000;

const NO_BYTES = new Uint8Array();
const resolved = Promise.resolve();

/** Goes up once the ticks of a batch of events have started to run. */
let batch = 0;
let isCounting = false;
/** Input that arrives within a call of the program's has to wait for that call to end. */
let isHandingOver = false;

let links = 0;
/** The link that had the last read, and how many it has had in a row. */
let loner = 0;
let loneReads = 0;

function countBatch(): void {
  batch++;
  isCounting = false;
}

/**
 * A `Socket` with the manners of a libuv stream, which is what Node's streams expect under them.
 *
 * - Reading starts and stops on demand, and ticks and promises run between any two events of one socket.
 * - It holds the process while it reads, unless unreferenced, and always while it has bytes to send.
 * - A write is done at once if there is room, and never keeps the caller's buffer after it is done or given up.
 */
export class Link {
  readonly socket: Socket;
  /** Bytes given to `write`, whether or not they have left. */
  bytesWritten = 0;
  readonly #owner: LinkOwner;
  readonly #id = ++links;
  #writesSinceRead = 0;
  #isClosed = false;
  #referenced = true;

  #reading = false;
  #receiving = false;
  #lastBatch = -1;
  #isLent = false;
  /** A chunk that arrived when it was not wanted. The socket's `receive` is paused until `#resume` is called. */
  #held: Buffer | undefined;
  #resume: (() => void) | undefined;
  /** How the input ended, until the owner has been told. */
  #outcome: 'end' | Error | undefined;
  #hasEnded = false;

  #lastWrite: Promise<void> | undefined;
  /** What there was no room for yet, last part first once sending has begun. */
  #unsent: Uint8Array[] | undefined;
  #onWritten: WriteCallback | undefined;
  /** How many waits for the output are under way. */
  #outputWaits = 0;
  #writeFailure: Error | undefined;

  constructor(socket: Socket, owner: LinkOwner) {
    this.socket = socket;
    this.#owner = owner;
  }

  get isReading(): boolean {
    return this.#reading;
  }

  /** Bytes that the kernel has not taken yet. */
  get unsentBytes(): number {
    return this.bytesWritten - this.socket.bytesWritten;
  }

  /** A number that changes whenever the peer takes bytes, while a write waits for it. */
  get progress(): number | undefined {
    return this.#unsent && this.socket.bytesWritten - undeliveredBytes(this.socket);
  }

  /** For a socket that others can close, through its loop or its server. A reset is the reader's to report, if any. */
  watchForClosing(): void {
    void this.socket.closed.then((error) => {
      if (!error || !this.#receiving || this.#hasEnded) this.#lose(this.#hasEnded && isGonePeer(error) ? null : error);
    });
  }

  setReferenced(referenced: boolean): void {
    this.#referenced = referenced;
    this.#updateHold();
  }

  startReading(): void {
    if (this.#reading || this.#isClosed || this.#hasEnded) return;
    this.#reading = true;
    this.#updateHold();
    if (!this.#receiving) {
      this.#receiving = true;
      this.#updateLending();
      this.socket.receive(this.#take).then(this.#conclude, this.#conclude);
    } else if (this.#held || this.#outcome) setImmediate(this.#catchUp);
  }

  stopReading(): void {
    if (!this.#reading) return;
    this.#reading = false;
    this.#updateHold();
  }

  /** Adds one part of a write. After the last part, call `whenWritten` unless `isWriteDone`. */
  write(chunk: Uint8Array | string, encoding?: BufferEncoding): void {
    if (chunk.length === 0 || this.#writeFailure) return;
    this.#writesSinceRead++;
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

  /** Sends the writes that were reported as done, and drops the one that was not. Its callback gets an error. */
  close(): void {
    if (this.#isClosed) return;
    this.#abandon();
    closeNow(this.socket);
    // Node would not wait for the peer to acknowledge what the kernel has, but only the kernel has Node's bytes.
    if (this.socket.queuedBytes === 0) this.socket.unref();
    else this.socket.ref();
  }

  /** Resets the connection, after what the kernel would have had by now under libuv. */
  reset(): void {
    this.#abandon();
    sendNow(this.socket);
    void this.socket.reset();
  }

  /** Gives up the socket for a descriptor and the input that the owner has not had, unless bytes are under way. */
  handOver(): { fd: number; unread: Buffer } | undefined {
    if (this.#unsent || this.#isClosed) return undefined;
    isHandingOver = true;
    try {
      const handed = handOverNow(this.socket);
      if (!handed) return undefined;
      const unread = Buffer.concat(this.#held ? [this.#held, handed.unread] : [handed.unread]);
      this.#abandon();
      return { fd: handed.fd, unread };
    } finally {
      isHandingOver = false;
    }
  }

  #abandon(): void {
    this.#isClosed = true;
    this.#reading = false;
    this.#held = undefined;
    this.#resume?.();
    if (this.#onWritten) setImmediate(() => this.#written(cancelledError('write')));
  }

  #updateHold(): void {
    if (this.#isClosed) return;
    const isWanted = this.#referenced && this.#reading;
    if (!isWanted && this.#outputWaits === 0 && this.#lastWrite && this.socket.queuedBytes > 0) {
      this.#holdUntil(this.#lastWrite).catch(ignore);
    } else if (isWanted || this.#outputWaits > 0) this.socket.ref();
    else this.socket.unref();
  }

  async #holdUntil(operation: Promise<void>): Promise<void> {
    this.#outputWaits++;
    this.socket.ref();
    try {
      await operation;
    } catch (error) {
      this.#lastWrite = undefined;
      throw error;
    } finally {
      if (this.#lastWrite === operation) this.#lastWrite = undefined;
      this.#outputWaits--;
      this.#updateHold();
    }
  }

  readonly #take = (chunk: Buffer): Promise<void> | undefined => {
    if (this.#isClosed) return undefined;
    const isLent = this.#isLent;
    const rest = this.#reading && this.#lastBatch !== batch && !isHandingOver ? this.#deliver(chunk) : chunk;
    if (!rest) return undefined;
    this.#held = isLent ? Buffer.copyBytesFrom(rest) : rest;
    if (this.#reading) setImmediate(this.#catchUp);
    return new Promise((resolve) => {
      this.#resume = resolve;
    });
  };

  #deliver(chunk: Buffer): Buffer | undefined {
    this.#lastBatch = batch;
    if (!isCounting) {
      isCounting = true;
      nextTick(countBatch);
    }
    loneReads = loner === this.#id && this.#writesSinceRead <= 1 ? loneReads + 1 : 0;
    loner = this.#id;
    this.#writesSinceRead = 0;
    if (loneReads % LONE_READS === LONE_READS - 1) this.#owner.foundAlone?.();
    try {
      const rest = this.#owner.received(chunk);
      return this.#isClosed ? undefined : rest;
    } catch (error) {
      // As in node:net, a listener's exception is the program's fault and not the connection's.
      throwLater(error);
      return undefined;
    } finally {
      this.#updateLending();
    }
  }

  #updateLending(): void {
    if (this.#isLent === Boolean(this.#owner.copiesInput)) return;
    this.#isLent = !this.#isLent;
    lendChunks(this.socket, this.#isLent);
  }

  readonly #conclude = (outcome: 'end' | 'closed' | Error): void => {
    if (this.#isClosed) return;
    if (outcome === 'closed' || errorCode(outcome) === 'ECANCELED') return void this.#lose(undefined);
    this.#outcome = outcome;
    // This is a microtask, so the tick comes after all that the last chunk has set off. A held chunk has its own turn.
    if (!this.#held) nextTick(this.#catchUp);
  };

  readonly #catchUp = (): void => {
    if (!this.#reading) return;
    const held = this.#held;
    const outcome = this.#outcome;
    if (held) {
      this.#held = undefined;
      this.#held = this.#deliver(held);
      const resume = this.#resume as () => void;
      // The next chunk must wait for the promises that this one has set off.
      if (!this.#held) void resolved.then(() => nextTick(resume));
      if (outcome && !this.#held) setImmediate(this.#catchUp);
    } else if (outcome) {
      this.#outcome = undefined;
      this.#hasEnded = true;
      this.stopReading();
      if (outcome === 'end') this.#owner.inputEnded();
      else this.#owner.lost(outcome);
    }
  };

  /** `null` stands for a peer that left after it had finished, which only a later write would notice. */
  #lose(error: Error | undefined | null): void {
    if (this.#isClosed || error === null) return;
    setImmediate(() => {
      if (!this.#isClosed) this.#owner.lost(errorCode(error) === 'ECANCELED' ? undefined : error);
    });
  }

  #queue(data: Uint8Array | string): void {
    const write = this.socket.write(data);
    if (write === this.#lastWrite) return;
    this.#lastWrite = write;
    write.catch(this.#queuedWriteFailed);
    if (!this.#reading || !this.#referenced) this.#updateHold();
  }

  readonly #queuedWriteFailed = (error: Error): void => {
    this.#writeFailure ??= error;
    // A reset is the reader's to report, after the bytes that came before it, so the reader goes first.
    setImmediate(() => this.#onWritten ?? this.#lose(error));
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
        if (this.#isClosed) return;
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

function ignore(): void {}

/** node:net does not count it as an error that nobody is left to hear of the end. */
function isGonePeer(error: Error | undefined): boolean {
  return ['ECONNRESET', 'EPIPE', 'ENOTCONN'].includes(errorCode(error) ?? '');
}
