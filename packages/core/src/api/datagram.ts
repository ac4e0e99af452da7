import type { Address, Options, Resource } from './common.js';

/** Settings of a datagram socket. */
export interface DatagramOptions {
  /** Allows sending to a broadcast address. */
  broadcast?: boolean | undefined;
  /** The hop limit of unicast datagrams, 1 to 255. */
  ttl?: number | undefined;
  /** The hop limit of multicast datagrams, 0 to 255. */
  multicastTtl?: number | undefined;
  /** Whether this host hears its own multicast. */
  multicastLoopback?: boolean | undefined;
  /** The interface that multicast leaves by: its IPv4 address, or `::%name` for IPv6. */
  multicastInterface?: string | undefined;
  /** The ECN mark of outgoing datagrams, 0 to 3. Setting it also turns on `from.ecn`. */
  ecn?: number | undefined;
  sendBufferSize?: number | undefined;
  receiveBufferSize?: number | undefined;
}

/** Where and how to bind. With `remote`, the socket is connected and talks to that peer alone. */
export type BindOptions = Address &
  DatagramOptions & {
    remote?: Address | undefined;
    reusePort?: boolean | undefined;
    reuseAddress?: boolean | undefined;
    ipv6Only?: boolean | undefined;
  };

/** Where a datagram came from, and its ECN mark if the socket has the `ecn` option. */
export type Sender = Readonly<Address & { ecn?: number }>;

/** A datagram read into a buffer. `truncated` says that it was longer, and the rest is gone. */
export interface DatagramRead {
  bytes: number;
  from: Sender;
  truncated: boolean;
}

/** How `receive` runs its handlers. */
export interface DatagramReceiveOptions extends Options {
  /** How many handlers' promises may be pending; 1,024 by default. */
  concurrency?: number | undefined;
  /** Gets what handlers throw. By default, it is printed, unless a reply could not reach its sender. */
  onError?: ((error: unknown) => void) | undefined;
}

/** A UDP or Unix datagram socket. Datagrams keep their bounds and order, and may be empty. */
export interface DatagramSocket extends Resource {
  /** The bound address, with the real port. */
  readonly address: Address;
  /** Sends one datagram. Leave a buffer of more than 16 KiB unchanged until the promise settles. */
  send(data: Uint8Array | string, to?: Address, options?: Options): Promise<void>;
  /** Gives each datagram to `handler`, whose to keep it is. Resolves when the socket is closed. */
  receive(handler: (data: Buffer, from: Sender) => unknown, options?: DatagramReceiveOptions): Promise<void>;
  /** Reads one datagram into `buffer`. */
  read(buffer: Uint8Array, options?: Options): Promise<DatagramRead>;
  /** Reads one datagram without waiting, or gives `null`. */
  tryRead(buffer: Uint8Array): DatagramRead | null;
  /** Sends without waiting: the length, or `null` when there is no room or sends are queued. */
  trySend(data: Uint8Array, to?: Address): number | null;
  /** Changes the given settings and leaves the others. */
  setOptions(options: DatagramOptions): void;
  /** Joins a multicast group, on an interface named as for `multicastInterface`. */
  join(group: string, networkInterface?: string): void;
  /** Leaves a multicast group. */
  leave(group: string, networkInterface?: string): void;
}
