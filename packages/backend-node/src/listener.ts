import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { type AddressInfo, createServer, type Server, type Socket } from 'node:net';
import { dirname } from 'node:path';
import {
  type Address,
  errorCode,
  type Failure,
  failureOf,
  type ListenSettings,
  READABLE,
  type Result,
  WOULD_BLOCK,
} from '@anyloop/core';
import { type Dispatcher, Source } from './dispatcher.js';
import { failureFrom } from './failures.js';
import { asPipeName, closeSparingOthers, identify, isTooLong } from './socket-file.js';
import { inetAddress, NetStream } from './streams/net-stream.js';

/** Node accepts whether or not it is asked to, so connections wait here. Beyond this many, or the backlog, they are reset. */
const LEAST_BACKLOG = 4096;
const WILDCARDS = new Set(['0.0.0.0', '::']);

/** A connection that reads nothing until it is opened, so that its input waits in the kernel. */
type Arrival = () => NetStream;

/** A `net.Server`, and the connections that it has accepted but the loop has not. */
export class Listener extends Source {
  readonly local: Address;
  readonly #server: Server;
  readonly #settings: ListenSettings;
  readonly #fileIdentity: string | undefined;
  readonly #waiting: Arrival[] = [];
  #failure: Failure | 0 = 0;

  /** As `System.listen`. */
  static async open(dispatcher: Dispatcher, address: Address, settings: ListenSettings): Promise<Listener | Failure> {
    if ('path' in address && isTooLong(address.path)) return failureOf('ENAMETOOLONG');
    const { backlog, ipv6Only, reusePort } = settings;
    const where = 'path' in address ? { path: asPipeName(address.path) } : { ...address, ipv6Only, reusePort };
    const server = createServer({ allowHalfOpen: true, highWaterMark: 1, pauseOnConnect: true }).unref();
    try {
      // Without `exclusive`, a cluster worker would share its primary's socket.
      await once(server.listen({ ...where, backlog, exclusive: true }), 'listening');
    } catch (error) {
      // libuv turns the ENOENT of a missing directory into EACCES.
      const missing = 'path' in address && errorCode(error) === 'EACCES' && !existsSync(dirname(address.path));
      return missing ? failureOf('ENOENT') : failureFrom(error, 'EINVAL');
    }
    return new Listener(dispatcher, server, address, settings);
  }

  private constructor(dispatcher: Dispatcher, server: Server, address: Address, settings: ListenSettings) {
    super(dispatcher);
    this.#server = server;
    this.#settings = settings;
    if ('path' in address) {
      this.local = address;
      this.#fileIdentity = identify(address.path);
    } else {
      const bound = server.address() as AddressInfo;
      this.local = { host: bound.address, port: bound.port };
    }
    server.on('connection', (socket) => this.#arrived(socket.unref()));
    server.on('error', (error) => {
      this.#failure = failureFrom(error);
      this.wake();
    });
  }

  readiness(): number {
    return this.#waiting.length > 0 || this.#failure ? READABLE : 0;
  }

  /** As `System.accept`. */
  accept(): Result {
    const open = this.#waiting.shift();
    if (open) return open().handle;
    const result = this.#failure || WOULD_BLOCK;
    this.#failure = 0;
    return result;
  }

  async release(): Promise<void> {
    const close = () => void this.#server.close();
    if ('path' in this.local) closeSparingOthers(this.local.path, this.#fileIdentity, close);
    else close();
    this.dispatcher.remove(this);
    await Promise.all(this.#waiting.splice(0).map(refuse));
  }

  #arrived(socket: Socket): void {
    const { local } = this;
    // Asked now, because a socket that has been reset no longer answers.
    const remote = 'host' in local ? inetAddress(socket.remoteAddress, socket.remotePort) : undefined;
    const isWildcard = 'host' in local && WILDCARDS.has(local.host);
    const ownAddress = isWildcard ? inetAddress(socket.localAddress, socket.localPort) : local;
    const open: Arrival = () => {
      const stream = new NetStream(this.dispatcher, socket);
      stream.local = ownAddress;
      if (remote !== undefined) {
        stream.remote = remote;
        stream.configure(this.#settings);
      }
      return stream;
    };
    if (this.#waiting.length >= Math.max(this.#settings.backlog, LEAST_BACKLOG)) return void refuse(open);
    this.#waiting.push(open);
    this.wake();
  }
}

/** Resets a connection that nobody accepted, as the kernel would. */
function refuse(open: Arrival): Promise<void> {
  const stream = open();
  stream.abortive = true;
  return stream.release();
}
