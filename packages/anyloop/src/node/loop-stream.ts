import { Duplex } from 'node:stream';
import { type CodedError, type Socket, throwLater } from '@anyloop/core';

/** How a stream treats its socket. */
export interface StreamOptions {
  /** Leaves the write side open when the peer has ended its own. Off by default, as for a `net.Socket`. */
  allowHalfOpen?: boolean;
  /** How many bytes each direction buffers before it pushes back. */
  highWaterMark?: number;
  /**
   * `false` leaves destroying the stream to its user when both directions are done. Pass it if node:tls is to wrap the
   * stream, because a `TLSSocket` drops what it has decrypted but not yet delivered when its transport closes.
   */
  autoDestroy?: boolean;
}

type Callback = (error?: Error | null) => void;
type Write = { chunk: Buffer | string; encoding: BufferEncoding };

/** How long `destroy()` lets a write go on that the peer is holding up. */
const DESTROY_GRACE = 1000;

/**
 * The bytes and the lifetime of a `Socket`, as a Node stream.
 *
 * A write counts as done at once while little is queued, much as it does for node:net while the kernel has room.
 * Waiting for the loop's flush would cost a turn per write, and keep a turn's writes from leaving together.
 */
export abstract class LoopStream extends Duplex {
  protected transport: Socket | undefined;
  /** Whether a write waits for the peer. */
  protected blocked = false;
  #wantsData = false;
  #receiving = false;
  #resume: (() => void) | undefined;
  /** The write or the end that came before the socket did. */
  #early: ((error?: Error) => void) | undefined;
  /** Taken at the start, because `startTls` later points the socket's own `close` at the layer above this stream. */
  #closeSocket: Socket['close'] | undefined;
  #lastWrite: Promise<void> | undefined;
  readonly #queueLimit: number;

  constructor({ allowHalfOpen = false, highWaterMark, autoDestroy }: StreamOptions) {
    super({ allowHalfOpen, highWaterMark, autoDestroy, decodeStrings: false, emitClose: false });
    this.#queueLimit = this.writableHighWaterMark;
  }

  /** Bytes have moved. */
  protected abstract active(): void;

  /** Starts to use `socket`. */
  protected bind(socket: Socket): void {
    this.transport = socket;
    this.#closeSocket = socket.close.bind(socket);
    void socket.closed.then((error) => {
      if (!error) this.#ended('closed');
      else if (!isGonePeer(error)) this.#fail(error);
    });
    if (this.#wantsData) this._read();
    this.#releaseEarly();
  }

  override _read(): void {
    this.#wantsData = true;
    if (this.#resume) {
      this.#resume();
      this.#resume = undefined;
    } else if (!this.#receiving && this.transport) {
      this.#receiving = true;
      this.transport.receive(this.#deliver).then((how) => process.nextTick(() => this.#ended(how)), this.#fail);
    }
  }

  override _write(chunk: Buffer | string, encoding: BufferEncoding, callback: Callback): void {
    if (!this.transport) this.#wait(() => this._write(chunk, encoding, callback), callback);
    else this.#acknowledge(this.#send(this.transport, chunk, encoding), callback);
  }

  override _writev(writes: Write[], callback: Callback): void {
    if (!this.transport) {
      this.#wait(() => this._writev(writes, callback), callback);
      return;
    }
    let borrowed = false;
    for (const { chunk, encoding } of writes) borrowed = this.#send(this.transport, chunk, encoding) || borrowed;
    this.#acknowledge(borrowed, callback);
  }

  override _final(callback: Callback): void {
    if (!this.transport) this.#wait(() => this._final(callback), callback);
    else this.#whenDone(this.transport.shutdown().catch(ignoreGonePeer), callback);
  }

  /** Sends what has been written, as node:net would have by now: node:http destroys right after an error response. */
  override _destroy(error: Error | null, callback: Callback): void {
    if (this.blocked) this.#sendHeldBack();
    void this.#closeSocket?.(this.blocked ? { timeout: DESTROY_GRACE } : undefined);
    this.#resume?.();
    this.#releaseEarly(error ?? undefined);
    callback(error);
    process.nextTick(() => this.emit('close', error !== null));
  }

  /** Someone else has closed the socket. */
  protected socketClosed(): void {
    this.destroy();
  }

  /** Hands on a chunk that has arrived, and says whether more is welcome. */
  protected offer(chunk: Buffer): boolean {
    return this.push(chunk);
  }

  /** Hands on whatever `offer` has held back. It comes before the end of the stream, and before a failure. */
  protected releaseInput(): void {}

  /** Sends `chunk` if it is small and no write is waiting, and says whether it did. */
  protected sendAtOnce(chunk: Buffer): boolean {
    const socket = this.transport;
    if (!socket || this.writableLength > 0 || !this.writable) return false;
    if (socket.queuedBytes + chunk.length >= this.#queueLimit) return false;
    this.#send(socket, chunk, 'binary');
    this.active();
    return true;
  }

  readonly #deliver = (chunk: Buffer): Promise<void> | undefined => {
    if (this.destroyed) return undefined;
    this.active();
    this.#wantsData = false;
    try {
      if (this.offer(chunk) || this.#wantsData) return undefined;
    } catch (error) {
      // As in node:net, a listener's exception is the program's fault and not the connection's.
      throwLater(error);
      return undefined;
    }
    return new Promise((resolve) => {
      this.#resume = resolve;
    });
  };

  #ended(how: 'end' | 'closed'): void {
    this.releaseInput();
    if (this.destroyed) return;
    if (how === 'closed') return void this.socketClosed();
    this.push(null);
    this.read(0);
  }

  readonly #fail = (error: Error): void => {
    this.releaseInput();
    this.destroy(error);
  };

  /** Queues a chunk, and says whether the socket has borrowed the caller's buffer for that. */
  #send(socket: Socket, chunk: Buffer | string, encoding: BufferEncoding): boolean {
    if (chunk.length === 0) return false;
    const text = typeof chunk === 'string';
    const borrowed = !text && chunk.length >= this.#queueLimit;
    const data = text
      ? encoding === 'utf8'
        ? chunk
        : Buffer.from(chunk, encoding)
      : borrowed
        ? chunk
        : Buffer.from(chunk);
    const write = socket.write(data);
    if (write !== this.#lastWrite) {
      this.#lastWrite = write;
      write.catch(this.#fail);
    }
    return borrowed;
  }

  /** Queues the writes that wait behind a blocked one. They are copied, since their callbacks will not wait for them. */
  #sendHeldBack(): void {
    for (const { chunk, encoding } of (this as unknown as { writableBuffer: Write[] }).writableBuffer) {
      this.#send(this.transport as Socket, typeof chunk === 'string' ? chunk : Buffer.from(chunk), encoding);
    }
  }

  #acknowledge(borrowed: boolean, callback: Callback): void {
    this.active();
    if (!this.#lastWrite || (!borrowed && (this.transport as Socket).queuedBytes < this.#queueLimit)) {
      callback();
      return;
    }
    this.blocked = true;
    this.#whenDone(this.#lastWrite, (error) => {
      this.blocked = false;
      this.active();
      callback(error);
    });
  }

  /** Calls back outside the promise, so that what the callback throws is an uncaught exception. */
  #whenDone(operation: Promise<void>, callback: Callback): void {
    const done = (error: unknown) => process.nextTick(callback, error);
    operation.then(done, done);
  }

  #wait(retry: () => void, callback: Callback): void {
    this.#early = (error) => (this.destroyed ? callback(error ?? closedBeforeConnection()) : retry());
  }

  #releaseEarly(error?: Error): void {
    const early = this.#early;
    this.#early = undefined;
    early?.(error);
  }
}

/** node:net does not count it as an error that nobody is left to hear of the end. */
function isGonePeer(error: Error): boolean {
  return (error as CodedError).syscall === 'shutdown';
}

function ignoreGonePeer(error: Error): void {
  if (!isGonePeer(error)) throw error;
}

function closedBeforeConnection(): Error {
  const error = new Error('The stream was destroyed before it had connected');
  return Object.assign(error, { code: 'ERR_SOCKET_CLOSED_BEFORE_CONNECTION' });
}
