import { Duplex } from 'node:stream';
import { checkSocket, nextTick, type Socket } from '@anyloop/core';
import { type BufferedWrite, callerFile, Link, type WriteCallback } from '@anyloop/node-net';

/** How a stream treats its socket. */
export interface StreamOptions {
  /** Leaves the write side open when the peer has ended its own. Off by default, as for a `net.Socket`. */
  allowHalfOpen?: boolean | undefined;
  /** How many bytes each direction buffers before it pushes back. */
  highWaterMark?: number | undefined;
  /** `false` leaves destroying the stream to its user when both directions are done. */
  autoDestroy?: boolean | undefined;
}

const NODE_WRAPPER = 'node:internal/js_stream_socket';

/** The bytes and the lifetime of a `Socket`, as a Node stream. */
export class LoopStream extends Duplex {
  protected transport: Socket | undefined;
  #link: Link | undefined;
  #wantsData = false;
  #referenced = true;
  /** The write or the end that came before the socket did. */
  #early: { writes: BufferedWrite[]; resume(error?: Error): void } | undefined;

  constructor({ allowHalfOpen = false, highWaterMark, autoDestroy }: StreamOptions) {
    super({ allowHalfOpen, highWaterMark, autoDestroy, decodeStrings: false, emitClose: false });
  }

  /** Bytes written, whether or not they have left the stream's buffer. */
  get bytesWritten(): number {
    const { writableBuffer } = this as unknown as { writableBuffer: BufferedWrite[] };
    return [...writableBuffer, ...(this.#early?.writes ?? [])].reduce(
      (sum, { chunk, encoding }) => sum + Buffer.byteLength(chunk, encoding),
      this.#link?.output.bytesWritten ?? 0,
    );
  }

  ref(): this {
    this.#referenced = true;
    this.#link?.setReferenced(true);
    return this;
  }

  unref(): this {
    this.#referenced = false;
    this.#link?.setReferenced(false);
    return this;
  }

  /** Destroys the stream, and resets the connection. A TCP peer gets `ECONNRESET`. */
  resetAndDestroy(): this {
    if (!this.destroyed) this.#link?.reset();
    return this.destroy();
  }

  /**
   * Notices node:tls wrapping the stream, which pauses it and then waits for 'close'. A `TLSSocket` drops its unread
   * data when the stream under it closes, so from then on ending and destroying are left to that socket.
   */
  override once(event: string | symbol, listener: Parameters<Duplex['once']>[1]): this {
    if (event === 'close' && this.isPaused() && callerFile(LoopStream.prototype.once, 1) === NODE_WRAPPER) {
      for (const side of ['_readableState', '_writableState'])
        Object.assign(Reflect.get(this, side) as object, { autoDestroy: false });
      // The `TLSSocket` first copies the setting.
      nextTick(() => Object.assign(this, { allowHalfOpen: true }));
    }
    return super.once(event, listener);
  }

  /** Starts to use `socket`. */
  protected bind(socket: Socket): void {
    checkSocket(socket);
    this.transport = socket;
    this.#link = new Link(socket, {
      received: (chunk) => {
        this.#wantsData = false;
        if (!this.push(chunk) && !this.#wantsData) this.#link?.stopReading();
        return undefined;
      },
      inputEnded: () => {
        this.push(null);
        this.read(0);
      },
      lost: (error) => this.destroy(error),
    });
    this.#link.watchForClosing();
    this.#link.setReferenced(this.#referenced);
    if (this.#wantsData) this.#link.startReading();
    this.#releaseEarly();
  }

  override _read(): void {
    this.#wantsData = true;
    this.#link?.startReading();
  }

  override _write(chunk: Buffer | string, encoding: BufferEncoding, callback: WriteCallback): void {
    if (!this.#link) return void this._writev([{ chunk, encoding }], callback);
    this.#link.output.write(chunk, encoding);
    this.#finishWrite(this.#link, callback);
  }

  override _writev(writes: BufferedWrite[], callback: WriteCallback): void {
    if (!this.#link) return void this.#wait(writes, () => this._writev(writes, callback), callback);
    for (const { chunk, encoding } of writes) this.#link.output.write(chunk, encoding);
    this.#finishWrite(this.#link, callback);
  }

  override _final(callback: WriteCallback): void {
    if (this.#link) this.#link.output.shutdown(callback);
    else this.#wait([], () => this._final(callback), callback);
  }

  override _destroy(error: Error | null, callback: WriteCallback): void {
    this.#link?.close();
    this.#releaseEarly(error ?? undefined);
    callback(error);
    nextTick(() => this.emit('close', error !== null));
  }

  #finishWrite(link: Link, callback: WriteCallback): void {
    if (link.output.isWriteDone) callback();
    else link.output.whenWritten(callback);
  }

  #wait(writes: BufferedWrite[], retry: () => void, callback: WriteCallback): void {
    this.#early = {
      writes,
      resume: (error) => (this.destroyed ? callback(error ?? closedBeforeConnection()) : retry()),
    };
  }

  #releaseEarly(error?: Error): void {
    const early = this.#early;
    this.#early = undefined;
    early?.resume(error);
  }
}

function closedBeforeConnection(): Error {
  const error = new Error('The stream was destroyed before it had connected');
  return Object.assign(error, { code: 'ERR_SOCKET_CLOSED_BEFORE_CONNECTION' });
}
