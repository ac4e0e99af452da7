import { randomUUID } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type {
  Address,
  Capabilities,
  InetAddress,
  Listener,
  ListenOptions,
  Loop,
  Socket,
  SocketOptions,
} from '@anyloop/core';
import { type Guest, type Program, type SpawnOptions, startProcess, startThread } from './guests.js';

/** The only host that cases talk to. */
export const LOOPBACK = '127.0.0.1';

/** Long enough for an event that should not come to have come. */
const QUIET_MS = 25;

/** A listener on an IP address. */
export type TcpListener = Listener & { readonly address: InetAddress };

/** Both ends of a connection: the one that connected, and the one that was accepted. */
export type Ends = [client: Socket, server: Socket];

/** Puts a protocol such as TLS on one end of a new connection, and gives the socket above it. */
export type Layering = (socket: Socket, side: 'client' | 'server') => Socket | Promise<Socket>;

/** What a context must know of where its backend came from. */
export interface Origin {
  /** How another process or thread loads it. A backend given as an object has none. */
  specifier?: string;
  /** It lives in a scope of its own, where files need not be on this host's disk. */
  scoped?: boolean;
  /** Applied to both ends of each connection that the context makes. */
  layer?: Layering;
}

/** What a case works with. All that it opens through here is closed when the case ends. */
export class Context {
  /** A fresh loop on the backend under test. */
  readonly loop: Loop;
  readonly capabilities: Readonly<Capabilities>;
  /** For an end that a case has made by itself. Without a layer under test, it gives the same socket back. */
  readonly layer: Layering;
  readonly #openLoop: () => Loop;
  readonly #specifier: string | undefined;
  readonly #hasOwnDisk: boolean;
  readonly #cleanups: (() => unknown)[] = [];
  #directory: string | undefined;
  #ended = false;

  constructor(openLoop: () => Loop, { specifier, scoped = false, layer = (socket) => socket }: Origin) {
    this.layer = layer;
    this.#openLoop = openLoop;
    this.#specifier = specifier;
    this.loop = this.newLoop();
    this.capabilities = this.loop.capabilities;
    this.#hasOwnDisk = scoped && !this.capabilities.realHost;
  }

  /** Another loop on the same host. */
  newLoop(): Loop {
    const loop = this.#openLoop();
    this.defer(() => loop.close());
    return loop;
  }

  /** Runs `cleanup` when the case ends, latest first. */
  defer(cleanup: () => unknown): void {
    this.#cleanups.push(cleanup);
  }

  /** A listener on a free loopback port. */
  listen(options: Partial<ListenOptions> = {}): Promise<TcpListener> {
    return this.loop.listen({ host: LOOPBACK, port: 0, ...options }) as Promise<TcpListener>;
  }

  /** Connects, and adds the layer under test. Its handshake may need the other end to be in `accept`. */
  async connect(options: Address & SocketOptions, loop = this.loop): Promise<Socket> {
    return this.layer(await loop.connect(options), 'client');
  }

  /** Accepts, and adds the layer under test. */
  async accept(listener: Listener): Promise<Socket> {
    return this.layer(await listener.accept(), 'server');
  }

  /** Both ends of a new pair. */
  async pair(): Promise<Ends> {
    const [first, second] = await this.loop.pair();
    return Promise.all([this.layer(first, 'client'), this.layer(second, 'server')]);
  }

  /** Both ends of a new TCP connection. */
  async tcp(options: SocketOptions = {}): Promise<Ends> {
    const listener = await this.listen(options);
    const ends = await Promise.all([this.connect({ ...listener.address, ...options }), this.accept(listener)]);
    await listener.close();
    return ends;
  }

  /** As `tcp`, with small kernel buffers where the backend can set them, so that writes block early. */
  narrowTcp(): Promise<Ends> {
    return this.tcp(this.capabilities.bufferSizes ? { sendBufferSize: 65536, receiveBufferSize: 65536 } : {});
  }

  /** A directory of this case's own, in which `loop.open` can make files. */
  get directory(): string {
    if (this.#hasOwnDisk) return '/';
    if (this.#directory === undefined) {
      const directory = mkdtempSync(join(tmpdir(), 'anyloop-'));
      // Removed last, because Windows cannot remove a file that is open.
      this.#cleanups.unshift(() => rmSync(directory, { recursive: true, force: true }));
      this.#directory = directory;
    }
    return this.#directory;
  }

  /** A path in `directory`. */
  path(name: string): string {
    return this.#hasOwnDisk ? `/${name}` : join(this.directory, name);
  }

  /** A `{ path }` to listen on: a socket file, or a named pipe on Windows. */
  socketPath(name = 'socket'): string {
    const namedPipe = this.capabilities.realHost && process.platform === 'win32';
    return namedPipe ? `\\\\.\\pipe\\anyloop-${randomUUID()}-${name}` : this.path(name);
  }

  /** Waits long enough to show that something does not happen. For something that should, wait for the event. */
  quiet(): Promise<void> {
    return this.loop.sleep(QUIET_MS);
  }

  /** Waits for a state that has no event of its own. The case's time limit is the only limit. */
  async until(condition: () => boolean): Promise<void> {
    while (!condition()) await this.loop.sleep(1);
  }

  /** Runs a program in a child process, on the same backend. The case must declare `guests`. */
  spawn<Input>(program: Program<Input>, input: Input, options: SpawnOptions = {}): Guest {
    return this.#own(startProcess({ backend: this.#loadable(), program: program.name, input }, options));
  }

  /** Runs a program in a worker thread, on the same backend. The case must declare `guests`. */
  thread<Input>(program: Program<Input>, input: Input): Guest {
    return this.#own(startThread({ backend: this.#loadable(), program: program.name, input }));
  }

  /** Runs every cleanup, and throws the first failure among them. */
  async end(): Promise<void> {
    if (this.#ended) return;
    this.#ended = true;
    const failures: unknown[] = [];
    for (let cleanup = this.#cleanups.pop(); cleanup; cleanup = this.#cleanups.pop()) {
      try {
        await cleanup();
      } catch (error) {
        failures.push(error);
      }
    }
    if (failures.length > 0) throw failures[0];
  }

  #loadable(): string {
    if (this.#specifier === undefined) throw new Error('A case that starts a guest must declare `guests: true`');
    return this.#specifier;
  }

  #own(guest: Guest): Guest {
    this.defer(() => guest.kill());
    return guest;
  }
}
