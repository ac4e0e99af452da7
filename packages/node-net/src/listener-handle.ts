import { chmodSync, statSync } from 'node:fs';
import type { Http2Session, Http2Stream } from 'node:http2';
import {
  type Listener,
  listenerDescriptor,
  type ServeOptions,
  type Socket,
  setImmediate,
  throwLater,
} from '@anyloop/core';
import type { NodeServer, Status } from './internals.js';
import { describe, statusOf } from './status.js';
import { type HandleSettings, StreamHandle } from './stream-handle.js';

/** The bits of `fchmod`'s argument. */
const READABLE = 1;
const WRITABLE = 2;

/**
 * node:http2 announces a stream in a tick, which under a `JSStream` runs only after the rest of the read. A stream that
 * those frames have reset would make `respond` throw, so the program never hears of it.
 */
function hideResetStreams(session: Http2Session): void {
  const { emit } = session;
  session.emit = (event: string, ...args: unknown[]) => {
    const stream = args[0] as Http2Stream;
    if (event !== 'stream' || !(stream.destroyed || stream.closed))
      return Reflect.apply(emit, session, [event, ...args]);
    stream.on('error', () => {}).resume();
    return false;
  };
}

/** Takes the place of libuv's listening handle under a real `net.Server`, and gives it `StreamHandle`s. */
export class ListenerHandle {
  readonly listener: Listener;
  /** A pipe has none, which is how `server.address()` knows to give the path. */
  readonly getsockname: ((out: object) => Status) | undefined;
  /** Whether a handle of libuv's may take its place. */
  isMovable: boolean;
  /** Set by the server. */
  onconnection!: (status: Status, handle?: StreamHandle) => void;
  readonly #settings: HandleSettings;
  #referenced = true;

  /** Makes itself the handle of `server`, which starts to listen when its `_listen2` is called. */
  constructor(server: NodeServer, listener: Listener, settings: Omit<HandleSettings, 'isPath'>, isMovable = false) {
    this.isMovable = isMovable;
    const { address } = listener;
    this.listener = listener;
    this.#settings = { ...settings, isPath: 'path' in address };
    if ('path' in address) server._pipeName = address.path;
    else this.getsockname = (out) => describe(address, out);
    server._handle = this;
    if ('updateSettings' in server)
      server.off('session', hideResetStreams).prependListener('session', hideResetStreams);
  }

  /** Feeds the server, and resolves once the listener is closed and the connections have ended. */
  serve(options: ServeOptions): Promise<void> {
    return this.listener.serve(this.#accept, options);
  }

  get fd(): number {
    return listenerDescriptor(this.listener);
  }

  listen(): Status {
    return 0;
  }

  hasRef(): boolean {
    return this.#referenced;
  }

  ref(): void {
    this.#referenced = true;
    this.listener.ref();
  }

  unref(): void {
    this.#referenced = false;
    this.listener.unref();
  }

  fchmod(mode: number): Status {
    const { path } = this.listener.address as { path: string };
    try {
      chmodSync(path, statSync(path).mode | (mode & READABLE ? 0o444 : 0) | (mode & WRITABLE ? 0o222 : 0));
      return 0;
    } catch (error) {
      return statusOf(error);
    }
  }

  close(callback?: () => void): void {
    this.isMovable = false;
    void this.listener.close();
    if (callback) setImmediate(callback);
  }

  readonly #accept = (socket: Socket): Promise<void> =>
    new Promise((resolve) => {
      const handle = new StreamHandle(this.#settings, socket);
      handle.onRelease = resolve;
      try {
        this.onconnection(0, handle);
      } catch (error) {
        throwLater(error);
      }
    });
}
