import type { Duplex } from 'node:stream';
import {
  type Address,
  type Channel,
  type ChannelEvents,
  ERROR,
  type Failure,
  failureOf,
  HANGUP,
  IN_FLIGHT,
  READABLE,
  type Result,
  type StreamSettings,
  WOULD_BLOCK,
  WRITABLE,
} from '@anyloop/core';
import { type Dispatcher, Source } from '../dispatcher.js';
import { failureFrom } from '../failures.js';
import { ReadAhead } from './read-ahead.js';

/** The most that one write hands to Node, which cannot say how much of it the kernel has room for. */
export const WRITE_LIMIT = 256 * 1024;

/** How many milliseconds a close waits for the end of the stream to go out. */
const PATIENCE = 30_000;

const BROKEN_PIPE = failureOf('EPIPE');
const RESET = failureOf('ECONNRESET');
const UNNAMED: Address = { path: '' };

/** Any of Node's byte streams, as both a non-blocking handle and a completion channel. */
export class Stream<Inner extends Duplex = Duplex> extends Source implements Channel {
  local: Address | Failure = UNNAMED;
  remote: Address | Failure = UNNAMED;
  /** Whether the coming close drops what Node still holds. */
  abortive = false;
  protected readonly inner: Inner;
  /** The code for an error that no system call caused. */
  protected readonly otherErrors: string = 'EIO';
  protected failure: Failure | 0 = 0;
  /** Whether Node has a write that it has not finished. There is one at most. */
  protected writing = false;

  readonly #input = new ReadAhead();
  #ended = false;
  #events: ChannelEvents | undefined;
  #receiving = false;
  /** What the answer to a `send` will say, once `writing` is over. */
  #owed: number | undefined;
  #released = false;

  constructor(dispatcher: Dispatcher, inner: Inner) {
    super(dispatcher);
    this.inner = inner;
    inner.allowHalfOpen = true;
    inner.on('data', (chunk) => this.#arrived(chunk));
    inner.on('end', () => this.ended());
    inner.on('error', (error) => this.failed(error));
    inner.on('close', () => this.#vanished());
    inner.resume();
    if (inner.errored) this.failed(inner.errored);
    else if (inner.readableEnded || (!inner.readable && !inner.destroyed)) this.#ended = true;
    if (inner.destroyed) this.#vanished();
  }

  readiness(): number {
    if (this.failure) return READABLE | WRITABLE | HANGUP | ERROR;
    const input = this.#ended ? READABLE | HANGUP : this.#input.isEmpty ? 0 : READABLE;
    return this.writing ? input : input | WRITABLE;
  }

  read(bytes: Uint8Array, start: number, length: number): Result {
    if (this.#input.isEmpty) return this.#ending() ?? WOULD_BLOCK;
    let count = 0;
    while (count < length && !this.#input.isEmpty) {
      const chunk = this.#input.take(length - count);
      bytes.set(chunk, start + count);
      count += chunk.length;
    }
    if (this.wantsInput) this.readOn();
    return count;
  }

  write(bytes: Uint8Array, start: number, length: number): Result {
    if (this.failure) return this.failure;
    if (this.writing) return WOULD_BLOCK;
    if (!this.inner.writable) return BROKEN_PIPE;
    const count = Math.min(length, WRITE_LIMIT);
    this.transmit(start === 0 && count === bytes.length ? bytes : bytes.subarray(start, start + count));
    return this.failure || count;
  }

  shutdown(): Result {
    if (this.failure) return this.failure;
    if (this.inner.writable) this.inner.end();
    return 0;
  }

  /** What has been written, and would be lost if the stream were destroyed now. */
  unacknowledged(): Result {
    return this.failure ? 0 : this.inner.writableLength;
  }

  configure(_settings: StreamSettings): Result {
    return 0;
  }

  /** Makes this stream the channel for `events`. */
  open(events: ChannelEvents): Channel {
    this.#events = events;
    return this;
  }

  startReceiving(): void {
    this.#receiving = true;
    if (this.readiness() & READABLE) this.wake();
  }

  stopReceiving(): boolean {
    this.#receiving = false;
    return true;
  }

  send(bytes: Uint8Array, start: number, length: number): Result {
    const result = this.write(bytes, start, length);
    if (this.failure || !this.writing) return result;
    this.#owed = Math.max(result, 0);
    return result === WOULD_BLOCK ? WOULD_BLOCK : IN_FLIGHT;
  }

  close(): void {
    if (this.#owed !== undefined) this.abortive = true;
    this.#receiving = false;
    this.#owed = undefined;
    void this.release().then(() => {
      this.#released = true;
      this.wake();
    });
  }

  override complete(): void {
    const events = this.#events;
    if (!events) return;
    if (this.#released) {
      this.#events = undefined;
      events.released();
      return;
    }
    // A reader that waits for its reply to go is then ready for the input. A failure comes after what was read.
    if (!this.writing) this.#answer(events, this.#owed);
    if (this.#receiving) this.#handOver(events);
    if (this.failure) this.#answer(events, this.failure);
  }

  async release(): Promise<void> {
    this.interest = 0;
    this.#input.clear();
    // Input is dropped from here on, since the stream may not be able to finish until it has been read.
    this.inner.removeAllListeners('data').resume();
    await this.dispose();
    this.dispatcher.remove(this);
  }

  /** Gives Node a copy of `bytes`, which it may keep for as long as it likes. */
  protected transmit(bytes: Uint8Array): void {
    this.writing = true;
    this.inner.write(Buffer.from(bytes), this.written);
  }

  protected readonly written = (error?: Error | null): void => {
    // Node also calls back without an error for a write that it dropped when the stream was destroyed.
    if (error) this.failed(error);
    else if (!this.inner.destroyed) this.writing = false;
    this.wake();
  };

  /** Lets Node read further. */
  protected readOn(): void {
    if (this.inner.readableFlowing === false) this.inner.resume();
  }

  protected get wantsInput(): boolean {
    return this.#input.hasRoom;
  }

  protected ended(): void {
    this.#ended = true;
    this.wake();
  }

  protected failed(error: Error): void {
    this.failure ||= failureFrom(error, this.otherErrors);
    // What a paused stream had read before it failed is still owed to the reader.
    this.inner.read();
    this.inner.destroy(error);
    this.wake();
  }

  /** Ends the stream, unless the close is abortive, and destroys it. */
  protected async dispose(): Promise<void> {
    const { inner } = this;
    if (!this.abortive) await this.flushed();
    inner.destroy();
  }

  /** Resolves once the end of the stream has gone out after all that was written, or never will. */
  protected flushed(): Promise<void> {
    const { inner } = this;
    if (this.failure || inner.writableFinished || !(inner.writable || inner.writableEnded)) return Promise.resolve();
    return new Promise((resolve) => {
      const done = () => resolve(clearTimeout(timer));
      const timer = setTimeout(done, PATIENCE).unref();
      inner.on('finish', done).on('error', done).on('close', done);
      this.shutdown();
    });
  }

  #answer(events: ChannelEvents, result: Result | undefined): void {
    if (this.#owed === undefined) return;
    this.#owed = undefined;
    events.sent(result as Result);
  }

  #arrived(chunk: Uint8Array): void {
    this.#input.push(chunk);
    if (!this.wantsInput) this.inner.pause();
    this.wake();
  }

  /** The stream was destroyed. Unless both directions were over, that broke the connection. */
  #vanished(): void {
    if (this.#ended && this.inner.writableFinished) this.writing = false;
    else this.failure ||= this.#ended ? BROKEN_PIPE : RESET;
    this.wake();
  }

  /** How the input ends once the chunks are taken, if that is known. */
  #ending(): Failure | 0 | undefined {
    // A failed write makes Node drop the input too. That cuts nothing off only if its end had been seen.
    if (this.failure === BROKEN_PIPE) return this.#ended ? 0 : RESET;
    return this.failure || (this.#ended ? 0 : undefined);
  }

  #handOver(events: ChannelEvents): void {
    while (this.#receiving && !this.#input.isEmpty) {
      const chunk = this.#input.take();
      events.received(chunk, 0, chunk.length);
    }
    if (this.wantsInput) this.readOn();
    const ending = this.#ending();
    if (!this.#receiving || ending === undefined) return;
    this.#receiving = false;
    events.receiveEnded(ending);
  }
}
