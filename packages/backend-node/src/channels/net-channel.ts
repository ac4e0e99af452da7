import type { Socket } from 'node:net';
import {
  type Address,
  copyBytes,
  type Failure,
  failureOf,
  giveAway,
  type Result,
  type StreamSettings,
} from '@anyloop/core';
import { DuplexChannel, LARGEST_SEND } from './duplex-channel.js';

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
 * A channel over a `net.Socket` that lies straight on a descriptor.
 *
 * When data and a reset arrive together, libuv reads the data and then reports a clean end without asking the kernel.
 * While the write side is open, an empty write at that point finds the reset. After a shutdown nothing can be written,
 * so the socket is stepped instead: paused with a high-water mark of one byte, it stops after each read, and has to
 * ask the kernel for the next.
 */
export class NetChannel extends DuplexChannel<Socket> {
  override readonly mustShutDown = false;
  #stepping = false;

  override shutdown(): Result {
    if (this.isTcp && !this.#stepping) {
      this.#stepping = true;
      this.inner.on('readable', () => this.wake());
    }
    return super.shutdown();
  }

  /** Node notices a reset only while it reads or writes, so this writes nothing. */
  override takeFailure(): Failure | 0 {
    const socket = this.inner;
    if (this.isTcp && socket.writable && !this.writing) socket.write(NOTHING);
    if (socket.errored) this.onError(socket.errored);
    return this.failure;
  }

  override configure({ noDelay, keepAlive }: StreamSettings): Result {
    if (noDelay !== undefined) this.inner.setNoDelay(noDelay);
    // Node rounds down to seconds, and takes 0 for "as the system has it".
    if (keepAlive !== undefined) this.inner.setKeepAlive(keepAlive > 0, Math.ceil(keepAlive / 1000) * 1000);
    return 0;
  }

  /** A callback costs a tick, so it is asked for only when the kernel has left some of the bytes to Node. */
  protected override write(bytes: Uint8Array, start: number, length: number): boolean {
    const socket = this.inner;
    const staged = length >= POOLED_SIZE;
    if (staged) staging ??= Buffer.allocUnsafeSlow(LARGEST_SEND);
    const copy = staged ? (staging as Buffer).subarray(0, length) : Buffer.allocUnsafe(length);
    copyBytes(bytes, start, length, copy, 0);
    socket.write(copy);
    if (socket.writableLength === 0 || socket.errored) return true;
    if (staged) staging = undefined;
    socket.write(NOTHING, this.onWritten);
    return false;
  }

  /** Unlike other streams, a socket makes a new buffer for each chunk. That saves a copy, which counts for large ones. */
  protected override deliver(chunk: Buffer): void {
    if (chunk.length >= POOLED_SIZE) giveAway(chunk);
    super.deliver(chunk);
  }

  protected override resume(): void {
    if (this.#stepping) this.inner.read();
    else super.resume();
  }

  protected override onEnd(): void {
    super.onEnd();
    this.takeFailure();
  }

  protected override destroy(how: 'close' | 'reset'): void {
    const socket = this.inner;
    if (how === 'reset' && this.isTcp && !socket.destroyed) {
      // libuv refuses to reset while a shutdown is under way, and Node then leaks the descriptor.
      if (socket.writableEnded && !socket.writableFinished) {
        socket.once('finish', () => socket.resetAndDestroy()).once('close', () => this.events.released());
        return;
      }
      socket.resetAndDestroy();
    }
    super.destroy(how);
  }
}
