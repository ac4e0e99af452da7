import type { Address } from '../api/common.js';
import type { DatagramOptions, Sender } from '../api/datagram.js';
import type { Awaitable, Result } from './errno.js';
import type { Handle } from './system.js';

/** How to bind. */
export interface BindSettings {
  reusePort: boolean;
  reuseAddress: boolean;
  ipv6Only: boolean;
}

/**
 * Which of the host's addresses a datagram was sent to, in any form that suits the driver. The loop only hands it back
 * with a reply, and sees that it is the same as another by `===`.
 */
export type LocalHost = unknown;

/** One datagram to send. `to` is missing on a connected socket. */
export interface OutgoingDatagram {
  readonly bytes: Uint8Array;
  readonly to: Address | undefined;
  /** The address to send it from, if that is still possible. */
  readonly source?: LocalHost;
}

/**
 * Takes one whole datagram, whose bytes are lent only for the call. It runs no user code. A driver that has the
 * `replySource` capability gives `asked` for a socket that is bound to every address.
 */
export type DatagramSink = (bytes: Uint8Array, start: number, length: number, from: Sender, asked?: LocalHost) => void;

/**
 * Non-blocking calls on datagram sockets, which the reactor watches. Each moves a batch, by whatever means the system
 * has. `System.localAddress` and `System.close` take these handles too. Hosts are IP literals.
 */
export interface DatagramSystem {
  bind(address: Address, settings: BindSettings): Awaitable<Result>;
  connect(handle: Handle, remote: Address): Awaitable<Result>;
  configure(handle: Handle, options: DatagramOptions): Result;
  /** Joins or leaves a multicast group. */
  setMembership(handle: Handle, member: boolean, group: string, networkInterface: string | undefined): Result;
  /** Gives waiting datagrams to `sink`, about `limit` at most. Returns how many, or `WOULD_BLOCK` or a failure. */
  receive(handle: Handle, limit: number, sink: DatagramSink): Result;
  /** Sends `datagrams` from index `first` on. Returns how many went, at least one, or why the first did not. */
  send(handle: Handle, datagrams: readonly OutgoingDatagram[], first: number): Result;
}
