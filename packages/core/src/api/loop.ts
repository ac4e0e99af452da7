import type { Capabilities } from './capabilities.js';
import type { Address, Options, Resource } from './common.js';
import type { BindOptions, DatagramSocket } from './datagram.js';
import type { File } from './file.js';
import type { InheritOptions, Listener, ListenOptions } from './listener.js';
import type { Socket, SocketOptions } from './socket.js';
import type { WatchEvent, Watcher, WatchOptions } from './watcher.js';

/** Where and how to connect. `local` is the address to connect from. */
export type ConnectOptions = Address &
  SocketOptions &
  Options & { local?: { host?: string | undefined; port?: number | undefined } | undefined };

/** A callback that runs once, later. Closing it cancels it. */
export interface Timer extends Resource {
  /** Starts the delay again from now, also after the timer has fired. */
  refresh(): this;
}

/** The kinds of resource that a loop counts. */
export type ResourceKind = 'socket' | 'listener' | 'datagram' | 'file' | 'watcher' | 'timer';

/** Totals since the loop was made. Times are in milliseconds. */
export interface Metrics {
  /** Completed operations. `writes` counts calls, and `sends` what they became after coalescing. */
  operations: Record<
    'accepts' | 'connects' | 'reads' | 'writes' | 'sends' | 'datagramsIn' | 'datagramsOut' | 'fileReads' | 'fileWrites',
    number
  >;
  bytesRead: number;
  bytesWritten: number;
  /** Wake-ups, the events that they delivered, and the most in one. */
  batches: { count: number; events: number; largest: number };
  /** What is open now. */
  open: Record<ResourceKind, number>;
  /** Time in turns: delivering events to handlers, their microtasks, and sending what they wrote. */
  handlerTime: number;
  longestTurn: number;
}

/** Something that keeps the process alive. */
export interface Hold {
  kind: ResourceKind | 'operation';
  /** Which one, such as `socket 127.0.0.1:7000`. */
  description: string;
  /** What it waits for, such as `read`. */
  operations: string[];
}

/** The way in to one backend. It runs inside Node's own loop, so there is nothing to start. */
export interface Loop extends Resource {
  /** The backend's name. */
  readonly backend: string;
  readonly capabilities: Readonly<Capabilities>;
  /** A snapshot of the loop's counters. */
  metrics(): Metrics;
  /** What keeps the process alive on this loop's account. */
  holds(): Hold[];

  /** Listens on a TCP address or a path, or takes over a descriptor that listens already. */
  listen(options: ListenOptions | InheritOptions): Promise<Listener>;
  /** Connects to a TCP address or a path. A host name is resolved, and its IPv6 and IPv4 addresses are raced. */
  connect(options: ConnectOptions): Promise<Socket>;
  /** Opens a datagram socket. */
  bind(options: BindOptions): Promise<DatagramSocket>;
  /** Takes over a stream socket, pipe, terminal or redirected file. Closing the socket closes the descriptor. */
  adopt(fd: number): Socket;
  /** Makes two sockets that are connected to each other. */
  pair(): Promise<[Socket, Socket]>;

  /** Opens a file. `flags` are those of node:fs, without the append ones. */
  open(path: string, flags: string | number, mode?: number): Promise<File>;
  /** Renames a file, replacing `to` in one step. */
  rename(from: string, to: string): Promise<void>;
  /** Removes a file. */
  remove(path: string): Promise<void>;
  /** Makes the creations, renames and removals in a directory durable. */
  syncDirectory(path: string): Promise<void>;

  /** Resolves after at least `ms` milliseconds. */
  sleep(ms: number, options?: Options): Promise<void>;
  /** Calls `callback` once, after at least `ms` milliseconds. */
  timer(ms: number, callback: () => void): Timer;
  /** `AbortSignal.timeout` on the loop's clock. It does not keep the process alive. */
  deadline(ms: number): AbortSignal;
  /** Milliseconds on a clock that never goes back. */
  now(): number;

  /** Calls `handler` when a resource or a bare descriptor is ready. Each can have one watcher. */
  watch(
    target: Socket | Listener | DatagramSocket | number,
    options: WatchOptions,
    handler: (event: WatchEvent) => void,
  ): Watcher;

  /** Closes all that the loop opened, and resolves even if some of it had failed. */
  close(): Promise<void>;
}
