import { type Socket, throwLater } from '@anyloop/core';
import { SocketStream, type SocketStreamOptions } from '../socket-stream.js';
import { havePassed, markImmediates, nextImmediates } from './immediates.js';

type Callback = (error?: Error | null) => void;

/**
 * The stream under a `TLSSocket`, which is its only user. That socket is a stream itself, with buffers and back-pressure
 * of its own, so while nothing has to wait, records pass straight through without a second round of that bookkeeping.
 */
export class TlsTransport extends SocketStream {
  /** Told when the socket is closed by its user or its loop, rather than through this stream. */
  onCancel: (() => void) | undefined;
  #lastWrite = -1;
  #held: Buffer | undefined;

  constructor(options: SocketStreamOptions) {
    super({ ...options, autoDestroy: false });
  }

  get plain(): Socket {
    return this.transport as Socket;
  }

  /** Call it once the `TLSSocket` has copied `allowHalfOpen`. It then ends this stream when its own writes are out. */
  leaveEndingToTls(): void {
    this.allowHalfOpen = true;
  }

  /** The loop gathers a turn's writes anyway. */
  override cork(): void {}

  override write(chunk: unknown, second?: BufferEncoding | Callback, third?: Callback): boolean {
    if (typeof second !== 'function' || !(chunk instanceof Buffer) || !this.sendAtOnce(chunk)) {
      return super.write(chunk, second as BufferEncoding, third);
    }
    second();
    this.#lastWrite = markImmediates();
    return true;
  }

  protected override socketClosed(): void {
    this.onCancel?.();
    super.socketClosed();
  }

  /**
   * node:tls finishes a write in an immediate. To node:http, a request that comes in before then looks pipelined, which
   * costs it a fifth more, and a proactor can bring one within the same turn. So one chunk may wait for that immediate.
   */
  protected override offer(chunk: Buffer): boolean {
    this.releaseInput();
    if (!this.readableFlowing || havePassed(this.#lastWrite)) return this.#pass(chunk);
    this.#held = chunk;
    void nextImmediates().then(() => this.releaseInput());
    return true;
  }

  protected override releaseInput(): void {
    const chunk = this.#held;
    this.#held = undefined;
    try {
      if (chunk) this.#pass(chunk);
    } catch (error) {
      throwLater(error);
    }
  }

  #pass(chunk: Buffer): boolean {
    if (this.destroyed) return true;
    if (!this.readableFlowing || this.readableLength > 0) return super.offer(chunk);
    this.emit('data', chunk);
    return true;
  }
}
