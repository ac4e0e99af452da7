import type { Socket } from 'node:net';
import { type Address, type Failure, failureOf, type Result, type StreamSettings } from '@anyloop/core';
import { Stream, WRITE_LIMIT } from './stream.js';

const NOTHING = Buffer.alloc(0);
/** Below this size a copy comes from Node's pool, and costs less than a view of the staging buffer saves. */
const POOLED_SIZE = Buffer.poolSize >>> 1;

/** Large writes are copied here. Most leave within the call; one that does not takes the buffer with it. */
let staging: Buffer | undefined;

/** An address as a `net.Socket` reports it. It has none once the peer has reset. */
export function inetAddress(host: string | undefined, port: number | undefined): Address | Failure {
  return host === undefined || port === undefined ? failureOf('ENOTCONN') : { host, port };
}

/**
 * A `net.Socket` straight over a descriptor.
 *
 * When data and a reset arrive together, libuv reads the data and then reports a clean end without asking the kernel.
 * While the write side is open, an empty write at that point asks. After a shutdown nothing can be written, so the
 * socket is paused instead: with a high-water mark of one byte it stops after each read, and the next is a real one.
 */
export class NetStream extends Stream<Socket> {
  #stepping = false;

  get #tcp(): boolean {
    return typeof this.local === 'object' && 'host' in this.local;
  }

  /** Node can tell what it holds itself, but not what the kernel does. */
  override unacknowledged(): Result {
    return super.unacknowledged() || (this.#tcp ? failureOf('ENOTSUP') : 0);
  }

  override shutdown(): Result {
    if (this.#tcp && !this.#stepping) {
      this.#stepping = true;
      this.inner.on('readable', () => this.wake());
    }
    return super.shutdown();
  }

  override configure({ noDelay, keepAlive }: StreamSettings): Result {
    if (noDelay !== undefined) this.inner.setNoDelay(noDelay);
    // Node rounds down to seconds, and takes 0 for "as the system has it".
    if (keepAlive !== undefined) this.inner.setKeepAlive(keepAlive > 0, Math.ceil(keepAlive / 1000) * 1000);
    return 0;
  }

  override complete(): void {
    if (this.#stepping && this.wantsInput) this.inner.read();
    super.complete();
  }

  /** Goes without a callback, which would cost a tick, unless the kernel has left some of the bytes to Node. */
  protected override transmit(bytes: Uint8Array): void {
    const socket = this.inner;
    const staged = bytes.length >= POOLED_SIZE;
    if (staged) staging ??= Buffer.allocUnsafeSlow(WRITE_LIMIT);
    const copy = staged ? (staging as Buffer).subarray(0, bytes.length) : Buffer.allocUnsafe(bytes.length);
    copy.set(bytes);
    socket.write(copy);
    if (socket.errored) this.failed(socket.errored);
    if (this.failure || socket.writableLength === 0) return;
    if (staged) staging = undefined;
    this.writing = true;
    socket.write(NOTHING, this.written);
  }

  protected override readOn(): void {
    if (!this.#stepping) super.readOn();
    else if (this.inner.readableLength > 0) this.wake();
  }

  protected override ended(): void {
    super.ended();
    if (this.#tcp && this.inner.writable && !this.writing) this.transmit(NOTHING);
  }

  protected override async dispose(): Promise<void> {
    const socket = this.inner;
    if (socket.destroyed) return;
    const resets = this.abortive && this.#tcp;
    // libuv refuses to reset while a shutdown is under way, and Node then leaks the descriptor.
    const shuttingDown = socket.writableEnded && !this.writing;
    if (this.abortive ? resets && shuttingDown : this.writing) await this.flushed();
    if (resets && !socket.destroyed) socket.resetAndDestroy();
    else socket.destroy();
  }
}
