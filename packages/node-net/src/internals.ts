// All that this package assumes about the private parts of node:net and node:tls, and the check that they are there.
import type { IncomingMessage } from 'node:http';
import net from 'node:net';
import { Duplex } from 'node:stream';
import { TLSSocket } from 'node:tls';
import { orThrow } from '@anyloop/core';

/** 0, or a negative error number. */
export type Status = number;
export type ReadCallback = (bytes: ArrayBuffer | undefined) => unknown;
export type WriteCallback = (error?: Error | null) => void;

/** One of the writes that a `Writable` has gathered. */
export interface BufferedWrite {
  chunk: Uint8Array | string;
  encoding: BufferEncoding;
}

/** What Node passes to a handle's `connect`. It removes `oncomplete` when it gives up on an address. */
export interface ConnectRequest {
  oncomplete?(status: Status, handle: object, request: ConnectRequest, readable: boolean, writable: boolean): void;
}

/**
 * Node's `JSStream`: a native stream that calls the `on…` methods of a subclass to do its I/O. TLS, the HTTP parser and
 * HTTP/2 can consume it as they do a TCP handle, and each asks for `isStreamBase` before it does.
 */
interface JSStream {
  /** Belongs to the socket, which does not start a handle again while this is set. */
  reading: boolean;
  get onread(): ReadCallback | undefined;
  set onread(callback: ReadCallback | undefined);
  readBuffer(bytes: Uint8Array): void;
  emitEOF(): void;
  finishWrite(request: object, status: Status): void;
  finishShutdown(request: object, status: Status): void;
  useUserBuffer(buffer: Uint8Array): void;
  asyncReset(resource: object): void;
}

/** One of libuv's own TCP or pipe handles. */
export interface NativeHandle {
  reading: boolean;
  onread: unknown;
  onconnection: unknown;
  setKeepAlive?(enable: boolean, seconds: number, interval?: number, count?: number): Status;
  setTypeOfService?(type: number): Status;
  readStart(): Status;
  listen(backlog: number): Status;
  unref(): void;
  close(callback?: () => void): void;
}

interface HttpParser {
  incoming: (IncomingMessage & { _consuming: boolean }) | null;
  /** Whether it takes the handle's input natively, as a server's does. */
  _consumed: boolean;
  consume(handle: object): void;
  unconsume(): void;
}

export interface NodeSocket extends net.Socket {
  _handle: object | null;
  /** The socket under a `TLSSocket`. */
  _parent: NodeSocket | null;
  /** Set while node:http reads from it. */
  parser?: HttpParser | null;
  _peername: object | null;
  _pendingData: unknown;
  _pendingEncoding: string;
  /** Restarts the timer of `setTimeout`. */
  _unrefTimer(): void;
  _onTimeout(): void;
  _reset(): void;
  _writeGeneric(many: boolean, data: unknown, encoding: BufferEncoding, callback: WriteCallback): void;
}

export interface NodeTlsSocket extends NodeSocket {
  /** `receive` gives TLS input that was read before it took over. */
  ssl: { receive(bytes: Uint8Array): void } | null;
  _tlsOptions: { pipe?: boolean };
  _wrapHandle(below: NodeSocket | null, handle: object | undefined, ...rest: unknown[]): object;
}

export interface NodeServer extends net.Server {
  _handle: object | null;
  _pipeName?: string;
  noDelay?: boolean;
  /** Listens on `_handle`, which it first opens if there is none. A `family` of -1 means a path. */
  _listen2(address: string | null, port: number, family: number, backlog?: number, fd?: number, flags?: number): void;
}

/** The bits of `_listen2`'s flags. */
export const IPV6_ONLY = 1;
export const REUSE_PORT = 2;

export const socketPrototype = net.Socket.prototype as NodeSocket;
export const serverPrototype = net.Server.prototype as NodeServer;
export const tlsPrototype = TLSSocket.prototype as unknown as NodeTlsSocket;

const privateExports = net as unknown as {
  _normalizeArgs(args: unknown[]): [Record<string, unknown>];
  _createServerHandle(address: null, port: null, family: null, fd: number): NativeHandle | Status;
};

/** The options object that the arguments of `connect` or `listen` stand for. */
export function optionsOf(args: unknown[]): Record<string, unknown> {
  return (Array.isArray(args[0]) ? args[0] : privateExports._normalizeArgs(args))[0] ?? {};
}

/** Makes a handle of libuv's that owns the socket `fd`, which may be a connection or a listener. */
export function openNativeHandle(fd: number): NativeHandle {
  return orThrow<NativeHandle>(privateExports._createServerHandle(null, null, null, fd), 'open');
}

/**
 * When a response ends, node:http throws away the body of a request that nobody has begun to read. A listener begins in a
 * tick, which under libuv runs before the parser reaches the end of the body, and under a `JSStream` only afterwards.
 */
export function keepRequestBody({ parser }: NodeSocket): void {
  const request = parser?.incoming;
  if (!request?.readableLength) return;
  request._consuming ||= request.readableFlowing || request.listenerCount('readable') > 0;
}

/** Finds one of Node's private symbols on an object that has it. */
export function symbolOf(object: object, description: string): symbol | undefined {
  return Object.getOwnPropertySymbols(object).find((symbol) => symbol.description === description);
}

/** node:tls wraps any Duplex in a `JSStream`, and shows that to `_wrapHandle` before it has done any other work. */
function findSampleHandle(): object {
  let sample: object = {};
  class Probe extends TLSSocket {
    _wrapHandle(_below: unknown, handle?: object): never {
      sample = handle ?? sample;
      throw sample;
    }
  }
  try {
    new Probe(new Duplex({ read() {} }) as net.Socket);
  } catch {}
  return sample;
}

const sample = findSampleHandle();
const owner = symbolOf(sample, 'owner_symbol');
const reinitialize = symbolOf(socketPrototype, 'kReinitializeHandle');

const lacking = (name: string, object: object, members: string[]) =>
  members.filter((member) => !(member in object)).map((member) => `${name}.${member}`);

/** The first private part that this runtime lacks. If there is one, no handle of this package may be made. */
export const missingInternal: string | undefined = [
  ...(owner ? [] : ['JSStream']),
  ...(reinitialize ? [] : ['kReinitializeHandle']),
  ...lacking('JSStream', sample, ['readBuffer', 'emitEOF', 'finishWrite', 'finishShutdown', 'isStreamBase']),
  ...lacking('net.Socket', socketPrototype, ['_writeGeneric', '_unrefTimer', '_onTimeout', '_reset']),
  ...lacking('net.Server', serverPrototype, ['_listen2']),
  ...lacking('net', net, ['_normalizeArgs', '_createServerHandle']),
][0];

export const JSStream = sample.constructor as new () => JSStream;
/** The property under which Node tells a handle which socket or server it belongs to. */
export const OWNER: unique symbol = (owner ?? Symbol()) as never;
/** The method by which a socket takes a new handle, for each further address of a name. It closes the old one. */
export const REINITIALIZE: unique symbol = (reinitialize ?? Symbol()) as never;

/** What a socket or a server calls before it is posted to a worker thread, from Node 26 on. */
export const TRANSFER_LIST = symbolOf(socketPrototype, 'messaging_transfer_list_symbol');

/** A process that has an IPC channel. `send` ends up in `_send`, which is each object's own. */
export interface Messenger {
  _send?(message: unknown, handle: unknown, ...rest: unknown[]): boolean;
}

/** Gives `socket` another handle, as Node itself would. */
export function replaceHandle(socket: NodeSocket, handle: object): void {
  Reflect.get(Object.getPrototypeOf(socket), REINITIALIZE).call(socket, handle);
}
