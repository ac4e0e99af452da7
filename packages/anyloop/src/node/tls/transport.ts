import { SocketStream, type SocketStreamOptions } from '../socket-stream.js';

type Callback = (error?: Error | null) => void;

/**
 * The stream under a `TLSSocket`, which is its only user. That socket is a stream itself, with buffers and back-pressure
 * of its own, so while nothing has to wait, records pass straight through without a second round of that bookkeeping.
 */
export class TlsTransport extends SocketStream {
  /** Told when the socket is closed by its user or its loop, rather than through this stream. */
  onCancel: (() => void) | undefined;

  constructor(options: SocketStreamOptions) {
    super({ ...options, autoDestroy: false });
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
    return true;
  }

  protected override socketClosed(): void {
    this.onCancel?.();
    super.socketClosed();
  }

  protected override offer(chunk: Buffer): boolean {
    if (!this.readableFlowing || this.readableLength > 0) return super.offer(chunk);
    this.emit('data', chunk);
    return true;
  }
}
