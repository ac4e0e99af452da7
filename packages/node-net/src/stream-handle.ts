import { AsyncResource } from 'node:async_hooks';
import {
  duplicateDescriptor,
  failureOf,
  type InetAddress,
  type Loop,
  nextTick,
  type Socket,
  type SocketOptions,
  setImmediate,
} from '@anyloop/core';
import {
  type BufferedWrite,
  type ConnectRequest,
  JSStream,
  keepRequestBody,
  type NativeHandle,
  type NodeSocket,
  OWNER,
  openNativeHandle,
  REINITIALIZE,
  type ReadCallback,
  replaceHandle,
  type Status,
  socketPrototype,
  type WriteCallback,
} from './internals.js';
import { Link, type LinkOwner } from './link.js';
import { asNodeError, describe, statusOf } from './status.js';

/** The most that libuv reads at a time. Node's HTTP parser counts on being able to pause after that much. */
const READ_SIZE = 64 * 1024;
/** When most systems start to probe a silent peer, if they are not told. */
const SYSTEM_KEEP_ALIVE = 2 * 60 * 60 * 1000;

/** Where a handle's connection comes from, and what is known about it. */
export interface HandleSettings {
  /** The loop to connect on. An accepted connection needs none. */
  loop?: Loop;
  isPath: boolean;
  /** What the connection starts with, if that is known. */
  noDelay?: boolean;
  /** Whether anybody but the handle can close the socket, as the owner of its loop can. */
  isShared: boolean;
  /** Told of a connection that has long been the only busy one. */
  onAlone?: ((handle: StreamHandle) => void) | undefined;
}

/**
 * Takes the place of libuv's TCP or pipe handle under a real `net.Socket`, so that all else stays Node's: validation,
 * name lookup, timeouts, TLS and HTTP. The methods without a comment are the ones that Node calls on any handle.
 */
export class StreamHandle extends JSStream implements LinkOwner {
  readonly settings: HandleSettings;
  link: Link | undefined;
  /** Called once, when the handle is done with its socket. */
  onRelease: (() => void) | undefined;
  #owner!: NodeSocket;
  #isClosed = false;
  #referenced = true;
  #wantsInput = false;
  #noDelay: boolean | undefined;
  #local: InetAddress | undefined;
  #dialing: AbortController | undefined;
  /** Options that came before the connection did. */
  #earlyOptions: SocketOptions | undefined;
  #bytesRead = 0;
  /** Whether native code may be taking the input. Otherwise a chunk goes straight to the socket, which saves a copy. */
  #mayBeConsumed = true;
  /** Whether native code has asked for the input, and none has reached the socket since. */
  isConsumed = false;
  /** The size of the socket's own buffer, if it was given one. */
  #userBufferSize: number | undefined;
  #onread: ReadCallback | undefined;
  /** The callback that pushes input to the socket. An agent puts a guard in its place while a connection is idle. */
  #pushingCallback: ReadCallback | undefined;
  /** A write of native code's that is done, and has not been reported yet. */
  #doneWrite: object | undefined;
  #progress: number | undefined;
  #typeOfService = 0;
  /** The context of the request that an agent has reused the connection for. */
  #context: AsyncResource | undefined;

  constructor(settings: HandleSettings, socket?: Socket) {
    super();
    this.settings = settings;
    this.#noDelay = settings.noDelay;
    if (socket) this.#adopt(socket);
  }

  get [OWNER](): NodeSocket {
    return this.#owner;
  }

  /** The few methods that must differ go on the socket itself, which leaves every other `net.Socket` untouched. */
  set [OWNER](owner: NodeSocket) {
    this.#owner = owner;
    owner._writeGeneric = writeDirectly;
    owner._onTimeout = timeOutUnlessMoving;
    owner.resetAndDestroy = resetAndDestroy;
    if (!this.link) Reflect.set(owner, REINITIALIZE, tryNextAddress);
  }

  get isStreamBase(): boolean {
    this.#mayBeConsumed = this.isConsumed = true;
    return true;
  }

  override get onread(): ReadCallback | undefined {
    return this.#onread;
  }

  /** Input that reaches the socket's callback shows that nothing else consumes it. */
  override set onread(callback: ReadCallback | undefined) {
    this.#onread = callback;
    this.#pushingCallback ??= callback;
    this.#mayBeConsumed = true;
    Reflect.set(JSStream.prototype, 'onread', this.#passToSocket, this);
  }

  get fd(): number {
    return this.link?.socket.fd ?? -1;
  }

  get bytesRead(): number {
    return this.#bytesRead;
  }

  get bytesWritten(): number {
    return this.link?.output.bytesWritten ?? 0;
  }

  get writeQueueSize(): number {
    return this.link?.output.unsentBytes ?? 0;
  }

  /** Whether a write that waits has got on since this was last asked, which then does not count as silence. */
  hasMoved(): boolean {
    const before = this.#progress;
    this.#progress = this.link?.output.progress;
    return this.#progress !== undefined && this.#progress !== before;
  }

  override useUserBuffer(buffer: Uint8Array): void {
    this.#userBufferSize = buffer.length;
    super.useUserBuffer(buffer);
  }

  override asyncReset(resource: object): void {
    super.asyncReset(resource);
    this.#context = new AsyncResource('anyloop');
  }

  isClosing(): boolean {
    return this.#isClosed;
  }

  hasRef(): boolean {
    return this.#referenced;
  }

  ref(): void {
    this.#referenced = true;
    this.link?.setReferenced(true);
  }

  unref(): void {
    this.#referenced = false;
    this.link?.setReferenced(false);
  }

  getsockname(out: object): Status {
    return describe(this.link?.socket.localAddress ?? this.#local, out);
  }

  getpeername(out: object): Status {
    return describe(this.link?.socket.remoteAddress, out);
  }

  setNoDelay(noDelay: boolean): Status {
    if (noDelay === this.#noDelay) return 0;
    this.#noDelay = noDelay;
    return this.#configure({ noDelay });
  }

  setKeepAlive(enable: boolean, seconds: number, interval?: number, count?: number): Status {
    const status = this.#configure({ keepAlive: enable && (seconds > 0 ? seconds * 1000 : SYSTEM_KEEP_ALIVE) });
    if (interval === undefined && count === undefined) return status;
    return this.#askNode((native) => native.setKeepAlive?.(enable, seconds, interval, count));
  }

  setTypeOfService(type: number): Status {
    if (type === 0 && this.#typeOfService === 0) return 0;
    this.#typeOfService = type;
    return this.#askNode((native) => native.setTypeOfService?.(type));
  }

  getTypeOfService(): number {
    return this.#typeOfService;
  }

  bind(host: string, port = 0): Status {
    this.#local = { host, port };
    return 0;
  }

  bind6(host: string, port?: number): Status {
    return this.bind(host, port);
  }

  connect(request: ConnectRequest, host: string, port: number): Status {
    if (this.#dialing) return failureOf('EALREADY');
    const { loop, isPath } = this.settings;
    if (this.link || !loop) return failureOf('EISCONN');
    this.#dialing = new AbortController();
    const { signal } = this.#dialing;
    const complete = (status: Status) => {
      if (!signal.aborted) this.#dialing = undefined;
      request.oncomplete?.(signal.aborted ? failureOf('ECANCELED') : status, this, request, true, true);
    };
    const target = isPath ? { path: host, signal } : { host, port, local: this.#local, noDelay: false, signal };
    loop.connect(target).then(
      (socket) => {
        if (signal.aborted) socket.close().catch(() => {});
        else this.#adopt(socket);
        // As in libuv a poll comes first, in which a server of this process accepts the connection.
        setImmediate(() => setImmediate(() => complete(0)));
      },
      // The loop refuses port 0 as an argument, where Node lets the kernel refuse the connection.
      (error) => setImmediate(() => complete(port === 0 ? failureOf('ECONNREFUSED') : statusOf(error))),
    );
    return 0;
  }

  connect6(request: ConnectRequest, host: string, port: number): Status {
    return this.connect(request, host, port);
  }

  /** Makes the handle as new, for the next address of a name. */
  reopen(): void {
    this.#stopDialing();
    this.#isClosed = false;
  }

  onreadstart(): Status {
    if (this.#isClosed) return failureOf('EINVAL');
    this.#wantsInput = true;
    this.link?.startReading();
    return 0;
  }

  onreadstop(): Status {
    this.#wantsInput = false;
    this.link?.stopReading();
    return 0;
  }

  /** A write of TLS or HTTP/2, which must not hear of its end during the call. */
  onwrite(request: object, buffers: Buffer[]): Status {
    const { link } = this;
    if (!link || this.#isClosed) return failureOf('EBADF');
    for (const buffer of buffers) link.output.write(buffer);
    if (!link.output.isWriteDone) link.output.whenWritten((error) => this.finishWrite(request, statusOf(error)));
    else {
      this.#doneWrite = request;
      // Not an immediate, since HTTP/2 sends nothing while a write is under way, not even the GOAWAY of `destroy`.
      nextTick(() => this.#reportDoneWrite());
    }
    return 0;
  }

  onshutdown(request: object): Status {
    if (!this.link || this.#isClosed) return failureOf('ENOTCONN');
    this.link.output.shutdown((error) => this.finishShutdown(request, statusOf(error)));
    return 0;
  }

  close(callback?: () => void): void {
    if (this.#isClosed) return;
    this.link?.close();
    this.release(callback);
  }

  reset(callback: () => void): Status {
    this.link?.reset();
    this.release(callback);
    return 0;
  }

  /** Marks the handle as closed. In libuv, `callback` comes after the caller's own immediates and the last write's end. */
  release(callback?: () => void): void {
    this.#isClosed = true;
    this.#stopDialing();
    this.onRelease?.();
    if (callback) nextTick(() => setImmediate(callback));
  }

  get copiesInput(): boolean {
    return this.#mayBeConsumed;
  }

  foundAlone(): void {
    this.settings.onAlone?.(this);
  }

  received(chunk: Buffer): Buffer | undefined {
    if (this.#mayBeConsumed) return this.#giveToNative(chunk);
    if (this.#context) this.#context.runInAsyncScope(this.#push, this, chunk);
    else this.#push(chunk);
    return undefined;
  }

  inputEnded(): void {
    this.#reportDoneWrite();
    this.emitEOF();
  }

  /** A `JSStream` has no way to report an error. node:tls and node:http2 listen for the socket's. */
  lost(error?: Error): void {
    const destroy = () => this.#owner.destroy(error && asNodeError(error));
    if (this.#context) this.#context.runInAsyncScope(destroy);
    else destroy();
  }

  #adopt(socket: Socket): void {
    this.link = new Link(socket, this);
    if (this.settings.isShared) this.link.watchForClosing();
    if (this.#earlyOptions) this.#configure(this.#earlyOptions);
    if (!this.#referenced) this.link.setReferenced(false);
    if (this.#wantsInput) this.link.startReading();
  }

  #stopDialing(): void {
    this.#dialing?.abort();
    this.#dialing = undefined;
  }

  #configure(options: SocketOptions): Status {
    if (this.settings.isPath) return 0;
    try {
      if (this.link) this.link.socket.setOptions(options);
      else this.#earlyOptions = { ...this.#earlyOptions, ...options };
      return 0;
    } catch (error) {
      return statusOf(error);
    }
  }

  /** Lets libuv set an option that a loop has no name for. Node sets it again once a socket has connected. */
  #askNode(set: (native: NativeHandle) => Status | undefined): Status {
    if (!this.link || this.fd < 0 || process.platform === 'win32') return 0;
    const native = openNativeHandle(duplicateDescriptor(this.link.socket));
    const status = set(native) ?? 0;
    native.close();
    return status;
  }

  #passToSocket(bytes: ArrayBuffer | undefined): unknown {
    this.#mayBeConsumed = this.#userBufferSize !== undefined || this.#onread !== this.#pushingCallback;
    this.isConsumed = false;
    return this.#onread?.call(this, bytes);
  }

  #push(chunk: Buffer): void {
    const owner = this.#owner;
    this.#bytesRead += chunk.length;
    owner._unrefTimer();
    if (owner.destroyed || owner.push(chunk)) return;
    this.reading = false;
    this.onreadstop();
  }

  #giveToNative(chunk: Buffer): Buffer | undefined {
    // The answer to a write can arrive before the tick that reports the write, which node:tls does not expect.
    this.#reportDoneWrite();
    let rest: Buffer | undefined = chunk;
    while (rest && this.link?.isReading) {
      const size = this.#userBufferSize ?? READ_SIZE;
      const piece: Buffer = rest.length > size ? rest.subarray(0, size) : rest;
      rest = piece === rest ? undefined : rest.subarray(size);
      this.#bytesRead += piece.length;
      this.readBuffer(piece);
      keepRequestBody(this.#owner);
      // HTTP/2 has just answered, and has queued ticks whose listeners may want to write more.
      this.#reportDoneWrite();
    }
    return rest;
  }

  #reportDoneWrite(): void {
    const request = this.#doneWrite;
    this.#doneWrite = undefined;
    if (request) this.finishWrite(request, 0);
  }
}

/** A socket's own writes. Through the `JSStream` each would be copied, and none could finish at once. */
function writeDirectly(this: NodeSocket, many: boolean, data: unknown, encoding: BufferEncoding, done: WriteCallback) {
  const handle = this._handle;
  const link = handle instanceof StreamHandle && !this.connecting && !handle.isClosing() && handle.link;
  if (!link) return socketPrototype._writeGeneric.call(this, many, data, encoding, done);
  this._pendingData = null;
  this._pendingEncoding = '';
  this._unrefTimer();
  if (many) for (const each of data as BufferedWrite[]) link.output.write(each.chunk, each.encoding);
  else link.output.write(data as Uint8Array | string, encoding);
  if (link.output.isWriteDone) return done();
  handle.hasMoved();
  link.output.whenWritten((error) => {
    if (!error) this._unrefTimer();
    done(error && asNodeError(error, 'write'));
  });
}

function timeOutUnlessMoving(this: NodeSocket): void {
  if (this._handle instanceof StreamHandle && this._handle.hasMoved()) this._unrefTimer();
  else socketPrototype._onTimeout.call(this);
}

/** Node's own insists on a handle of libuv's. */
function resetAndDestroy(this: NodeSocket): NodeSocket {
  const handle = this._handle;
  if (!(handle instanceof StreamHandle) || handle.settings.isPath) socketPrototype.resetAndDestroy.call(this);
  else if (this.connecting) this.once('connect', () => this._reset());
  else this._reset();
  return this;
}

/** Node makes a handle of its own for each further address of a name. */
function tryNextAddress(this: NodeSocket, native: NativeHandle): void {
  const handle = this._handle;
  // The same handle goes on, because a `TLSSocket` may have wrapped it already.
  if (handle instanceof StreamHandle) {
    native.close();
    handle.reopen();
  } else replaceHandle(this, native);
}
