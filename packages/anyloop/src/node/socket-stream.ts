import type { AddressInfo } from 'node:net';
import {
  type Address,
  argumentError,
  checkSocket,
  type InetAddress,
  type Loop,
  nextTick,
  type Socket,
  type SocketOptions,
  systemError,
  throwLater,
  watchIdle,
} from '@anyloop/core';
import { toAddressInfo } from '@anyloop/node-net';
import { defaultLoop } from 'anyloop';
import { type DialOptions, dial } from './dial.js';
import { LoopStream, type StreamOptions } from './loop-stream.js';

/** What `new SocketStream` takes. */
export interface SocketStreamOptions extends StreamOptions {
  /** The loop that `connect` uses; the default one otherwise. */
  loop?: Loop | undefined;
  /** A connected socket to take over, instead of calling `connect`. */
  socket?: Socket | undefined;
  /** Reads nothing until the stream is resumed or read. */
  paused?: boolean | undefined;
}

const inet = (address: Address | undefined): InetAddress | undefined =>
  address && 'host' in address ? address : undefined;
const familyOf = (host: string | undefined) => host && (host.includes(':') ? 'IPv6' : 'IPv4');

/** A `Duplex` over an anyloop socket, with the members that libraries expect of a `net.Socket`. */
export class SocketStream extends LoopStream {
  /** Whether `connect` is under way. */
  connecting = false;
  /** What `setTimeout` was last given. */
  timeout: number | undefined;
  readonly #loop: Loop | undefined;
  #dialing: AbortController | undefined;
  #stopTimeout: (() => void) | undefined;
  /** Settings that came before the socket did. */
  #earlySettings: SocketOptions | undefined;

  constructor(options: SocketStreamOptions = {}) {
    super(options);
    this.#loop = options.loop;
    if (options.socket) this.bind(options.socket);
    if (options.paused) this.pause();
    else this.read(0);
  }

  /** Connects as a `net.Socket` does, for libraries that want to make that call themselves. Writes wait meanwhile. */
  connect(options: DialOptions, listener?: () => void): this;
  connect(port: number, host?: string, listener?: () => void): this;
  connect(portOrPath: number | string, listener?: () => void): this;
  connect(target: DialOptions | number | string, second?: string | (() => void), third?: () => void): this {
    const listener = typeof second === 'function' ? second : third;
    const host = typeof second === 'string' ? second : undefined;
    const options =
      typeof target === 'object' ? target : Number(target) >= 0 ? { host, port: target } : { path: `${target}` };
    if (this.transport || this.connecting || this.destroyed) {
      throw systemError('EISCONN', 'connect', undefined, 'a SocketStream connects only once');
    }
    if (listener) this.once('connect', listener);
    this.connecting = true;
    this.#dialing = new AbortController();
    dial(this.#loop ?? defaultLoop(), options, this.#dialing.signal).then(
      (socket) => nextTick(() => this.#connected(socket)),
      (error) => this.destroy(error),
    );
    return this;
  }

  /** Whether there is no connection yet. */
  get pending(): boolean {
    return !this.transport;
  }

  get readyState(): 'opening' | 'open' | 'readOnly' | 'writeOnly' | 'closed' {
    if (this.connecting) return 'opening';
    if (this.readable) return this.writable ? 'open' : 'readOnly';
    return this.writable ? 'writeOnly' : 'closed';
  }

  get remoteAddress(): string | undefined {
    return inet(this.transport?.remoteAddress)?.host;
  }

  get remotePort(): number | undefined {
    return inet(this.transport?.remoteAddress)?.port;
  }

  get remoteFamily(): string | undefined {
    return familyOf(this.remoteAddress);
  }

  get localAddress(): string | undefined {
    return inet(this.transport?.localAddress)?.host;
  }

  get localPort(): number | undefined {
    return inet(this.transport?.localAddress)?.port;
  }

  get localFamily(): string | undefined {
    return familyOf(this.localAddress);
  }

  get bytesRead(): number {
    return this.transport?.bytesRead ?? 0;
  }

  /** This end's address, which is empty for a Unix socket. */
  address(): AddressInfo | Record<string, never> {
    const local = inet(this.transport?.localAddress);
    return local ? toAddressInfo(local) : {};
  }

  /** Emits `'timeout'` after `ms` milliseconds in which no byte has moved, and leaves the stream open. 0 is never. */
  setTimeout(ms: number, listener?: () => void): this {
    if (typeof ms !== 'number') throw argumentError('ERR_INVALID_ARG_TYPE', 'ms', 'a number', ms);
    if (!(ms >= 0 && ms < Infinity)) throw argumentError('ERR_OUT_OF_RANGE', 'ms', 'finite and at least 0', ms);
    if (this.destroyed) return this;
    this.timeout = ms;
    this.#startTimeout();
    if (listener) this[ms === 0 ? 'removeListener' : 'once']('timeout', listener);
    return this;
  }

  setNoDelay(noDelay = true): this {
    return this.#configure({ noDelay: Boolean(noDelay) });
  }

  /** Turns TCP keep-alive on or off. Without a `delay`, probing starts after a minute. */
  setKeepAlive(enable = false, delay = 0): this {
    return this.#configure({ keepAlive: enable && delay > 0 ? Math.ceil(delay) : Boolean(enable) });
  }

  /** Ends the stream, and destroys it once all is sent. */
  destroySoon(): void {
    if (this.writable) this.end();
    if (this.writableFinished) this.destroy();
    else this.once('finish', () => this.destroy());
  }

  override _destroy(error: Error | null, callback: (error?: Error | null) => void): void {
    this.connecting = false;
    this.#dialing?.abort();
    this.#stopTimeout?.();
    super._destroy(error, callback);
  }

  #connected(socket: Socket): void {
    if (this.destroyed) return void socket.close();
    this.connecting = false;
    this.#dialing = undefined;
    this.bind(socket);
    if (this.#earlySettings) this.#configure(this.#earlySettings);
    this.#startTimeout();
    this.emit('connect');
    this.emit('ready');
  }

  /** As in node:net, these settings are wishes: a connection that is gone ignores them. */
  #configure(settings: SocketOptions): this {
    if (!this.transport) this.#earlySettings = { ...this.#earlySettings, ...settings };
    else {
      try {
        this.transport.setOptions(settings);
      } catch {}
    }
    return this;
  }

  #startTimeout(): void {
    this.#stopTimeout?.();
    this.#stopTimeout = undefined;
    if (!this.timeout) return;
    const ring = () => {
      try {
        this.emit('timeout');
      } catch (error) {
        throwLater(error);
      }
    };
    if (this.transport) this.#stopTimeout = watchIdle(this.transport, this.timeout, ring);
    else {
      const timer = (this.#loop ?? defaultLoop()).timer(this.timeout, ring).unref();
      this.#stopTimeout = () => timer.close();
    }
  }
}

/** Takes over `socket` as a `Duplex` that can stand in for a `net.Socket`. Destroying the stream closes the socket. */
export function toDuplex(socket: Socket, options: StreamOptions = {}): SocketStream {
  checkSocket(socket);
  return new SocketStream({ ...options, socket });
}
