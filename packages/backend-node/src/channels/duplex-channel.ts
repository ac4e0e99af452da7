import { Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import {
  type Address,
  type Channel,
  type ChannelEvents,
  type Failure,
  failureOf,
  IN_FLIGHT,
  Queue,
  type Result,
  type StreamKind,
  type StreamSettings,
  type Task,
  WOULD_BLOCK,
} from '@anyloop/core';
import type { Dispatcher } from '../dispatcher.js';
import { failureFrom } from '../failures.js';
import { SendQueue } from './send-queue.js';

/** The most that one send hands to Node, which cannot say how much of it the kernel has room for. */
export const LARGEST_SEND = 256 * 1024;
/** The stream is paused once the chunks that the loop has not taken cost this much memory. */
const READ_AHEAD = 128 * 1024;
/** About what a chunk costs besides its bytes. It counts because the peer chooses how small chunks are. */
const CHUNK_OVERHEAD = 256;

const BROKEN_PIPE = failureOf('EPIPE');
const RESET = failureOf('ECONNRESET');
const UNNAMED: Address = { path: '' };

/** A channel over any of Node's byte streams. It notes the stream's events as they come, and reports them in `flush`. */
export class DuplexChannel<Inner extends Duplex = Duplex> implements Channel, Task {
  /** Of all kinds, TCP is the one that can half-close and be reset, as a `Duplex` can. */
  kind: StreamKind = 'tcp';
  readonly handle = -1;
  readonly mustShutDown: boolean = true;
  events!: ChannelEvents;
  scheduled = false;
  local: Address | Failure = UNNAMED;
  remote: Address | Failure = UNNAMED;
  protected readonly inner: Inner;
  protected failure: Failure | 0 = 0;
  /** Whether Node is still busy with a write, or with ending the stream. */
  protected writing = false;

  readonly #dispatcher: Dispatcher;
  #chunks = new Queue<Uint8Array>();
  #chunksCost = 0;
  #inputEnded = false;
  #receiving = false;
  /** What `events.sent` will be told once `writing` is over: a send's count, or 0 for a shutdown. */
  #answer: number | undefined;
  /** Some streams call back late for every write, so one counts as stalled only after a whole turn of Node's loop. */
  #batchesUntilStalled = 0;
  #sendQueue: SendQueue | undefined;

  constructor(dispatcher: Dispatcher, inner: Inner) {
    this.#dispatcher = dispatcher;
    this.inner = inner;
    inner.allowHalfOpen = true;
    inner.on('data', (chunk) => this.#onData(chunk));
    inner.on('end', () => this.onEnd());
    inner.on('error', (error) => this.onError(error));
    inner.on('close', () => this.#onClose());
    inner.resume();
    if (inner.errored) this.onError(inner.errored);
    else if (inner.readableEnded || (!inner.readable && !inner.destroyed)) this.#inputEnded = true;
    if (inner.destroyed) this.#onClose();
  }

  startReceiving(): void {
    this.#receiving = true;
    if (this.#chunks.length > 0 || this.#inputEnded || this.failure) this.wake();
  }

  stopReceiving(): boolean {
    this.#receiving = false;
    return true;
  }

  send(bytes: Uint8Array, start: number, length: number): Result {
    if (this.failure || !this.inner.writable) return this.failure || BROKEN_PIPE;
    const count = Math.min(length, LARGEST_SEND);
    this.writing = !this.write(bytes, start, count);
    if (this.inner.errored) this.onError(this.inner.errored);
    if (this.failure || !this.writing) return this.failure || count;
    this.#answer = count;
    this.#batchesUntilStalled = 2;
    this.wake();
    return IN_FLIGHT;
  }

  shutdown(): Result {
    const { inner } = this;
    if (this.failure || inner.writableFinished || !(inner.writable || inner.writableEnded)) return this.failure;
    this.writing = true;
    this.#answer = 0;
    inner.once('finish', this.onWritten);
    if (inner.writable) inner.end();
    return WOULD_BLOCK;
  }

  /** A send is answered only once the stream has passed its bytes on. Only a TCP socket can lose them after that. */
  unacknowledged(): Result {
    if (!(this.isTcp && this.inner instanceof Socket)) return 0;
    this.#sendQueue ??= new SendQueue(this.inner);
    return this.#sendQueue.size();
  }

  takeFailure(): Failure | 0 {
    return this.failure;
  }

  close(how: 'close' | 'reset'): void {
    this.#receiving = false;
    this.#answer = undefined;
    this.#chunks = new Queue();
    this.inner.removeAllListeners('data');
    this.destroy(how);
  }

  localAddress(): Address | Failure {
    return this.local;
  }

  remoteAddress(): Address | Failure {
    return this.remote;
  }

  configure(_settings: StreamSettings): Result {
    return 0;
  }

  flush(): void {
    // A finished send goes first, since its sender may be waiting for it before reading on. A failure goes last.
    if (!this.writing) this.#answerWith(this.#answer as number);
    else if (this.#answer) this.#lookForStall();
    this.#deliverInput();
    if (this.failure) this.#answerWith(this.failure);
  }

  protected get isTcp(): boolean {
    return typeof this.local === 'object' && 'host' in this.local;
  }

  protected wake(): void {
    this.#dispatcher.schedule(this);
  }

  /** Gives the stream a copy of the bytes, and says whether it is done with them. If not, `onWritten` must follow. */
  protected write(bytes: Uint8Array, start: number, length: number): boolean {
    this.inner.write(Buffer.from(bytes.subarray(start, start + length)), this.onWritten);
    return this.inner.writableLength === 0;
  }

  protected deliver(chunk: Uint8Array): void {
    this.events.received(chunk, 0, chunk.length);
  }

  /** Lets the stream read further. */
  protected resume(): void {
    if (this.inner.readableFlowing === false) this.inner.resume();
  }

  /** Destroys the stream, and calls `events.released`. */
  protected destroy(_how: 'close' | 'reset'): void {
    this.inner.destroy();
    this.events.released();
  }

  protected readonly onWritten = (error?: Error | null): void => {
    const { inner } = this;
    if (error) this.onError(error);
    // Node also calls back for an earlier write that finished at once, and for one that a destroyed stream dropped.
    else if (inner.writableEnded ? inner.writableFinished : inner.writableLength === 0 && !inner.destroyed) {
      this.writing = false;
    }
    if (this.#answer !== undefined) this.wake();
  };

  protected onEnd(): void {
    this.#inputEnded = true;
    this.wake();
  }

  protected onError(error: Error): void {
    const failure = failureFrom(error);
    // The BSDs fail a write with EPIPE after a reset, and Node then drops the socket before a read can find the cause.
    const hidesReset = failure === BROKEN_PIPE && this.kind === 'tcp' && !this.#inputEnded;
    this.failure ||= hidesReset ? RESET : failure;
    // What a paused stream had read before it failed is still owed to the reader.
    this.inner.read();
    this.inner.destroy(error);
    this.wake();
  }

  #onData(chunk: Uint8Array): void {
    this.#chunks.push(chunk);
    this.#chunksCost += chunk.length + CHUNK_OVERHEAD;
    if (this.#chunksCost >= READ_AHEAD) this.inner.pause();
    if (this.#receiving) this.wake();
  }

  /** The stream was destroyed. Unless both directions were over, that broke the connection. */
  #onClose(): void {
    if (this.#inputEnded && this.inner.writableFinished) this.writing = false;
    else this.failure ||= this.#inputEnded ? BROKEN_PIPE : RESET;
    if (this.#receiving || this.#answer !== undefined) this.wake();
  }

  #lookForStall(): void {
    if (--this.#batchesUntilStalled > 0) this.wake();
    else if (this.#batchesUntilStalled === 0) this.events.sendStalled();
  }

  #answerWith(result: Result): void {
    if (this.#answer === undefined) return;
    this.#answer = undefined;
    this.events.sent(result);
  }

  #deliverInput(): void {
    while (this.#receiving && this.#chunks.length > 0) {
      const chunk = this.#chunks.shift() as Uint8Array;
      this.#chunksCost -= chunk.length + CHUNK_OVERHEAD;
      this.deliver(chunk);
    }
    if (this.#chunksCost < READ_AHEAD) this.resume();
    if (!this.#receiving || this.#chunks.length > 0 || !(this.#inputEnded || this.failure)) return;
    this.#receiving = false;
    // A failed write makes Node drop the input too. Unless its end had been seen, some of it may be cut off.
    if (this.failure === BROKEN_PIPE) this.events.receiveEnded(this.#inputEnded ? 0 : RESET);
    else this.events.receiveEnded(this.failure);
  }
}
