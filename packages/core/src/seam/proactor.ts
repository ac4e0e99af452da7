import type { Address, InetAddress } from '../api/common.js';
import type { Channel } from './channel.js';
import type { Awaitable, Failure, Result } from './errno.js';
import type { Handle, ListenSettings, StreamSettings } from './system.js';

/** Where a listener's completions go, under the same rule as `ChannelEvents`. */
export interface AcceptEvents {
  /** A new connection, or why accepting failed. A client that left before it was accepted is no failure. */
  accepted(result: Channel | Failure): void;
}

/** One listening socket, in completion style. */
export interface AcceptChannel {
  /** As `Channel.handle`. */
  readonly handle: Handle;
  /** The bound address, with the real port. */
  readonly address: Address;
  /** Set by the channel's owner before it calls anything. */
  events: AcceptEvents;
  /** Accepts until it is stopped. */
  startAccepting(): void;
  /** Leaves further clients in the backlog. Accepts that are under way may still complete, and core keeps those. */
  stopAccepting(): void;
  /** Takes a connection that is waiting, or gives `WOULD_BLOCK`. Without it, core accepts one ahead. */
  tryAccept?(): Channel | Failure;
  /** As `Channel.duplicate`. */
  duplicate?(): Result;
  /** Resets the connections that it has not delivered, and removes its own socket file. No event follows. */
  close(): Awaitable<void>;
}

/** Gets a connect's outcome, under the same rule as `ChannelEvents`. `WOULD_BLOCK` says that a path's backlog is full. */
export type Connected = (result: Channel | Failure) => void;

/**
 * Opens channels. It is all that core knows of streams: a backend either is one, or has one built for it by the
 * adapter. Nothing throws. Hosts are IP literals. Nothing that it opens is inherited by child processes.
 */
export interface Proactor {
  listen(address: Address, settings: ListenSettings): Awaitable<AcceptChannel | Failure>;
  /** Starts to connect, and gives a failure or a function that gives up. After that function, `done` is not called. */
  connect(
    address: Address,
    settings: StreamSettings,
    local: InetAddress | undefined,
    done: Connected,
  ): (() => void) | Failure;
  /** Two connected streams of kind `path`. */
  pair(): Awaitable<[Channel, Channel] | Failure>;
  /** Gives the `adopt` capability. The channel owns the descriptor from here on. */
  adopt?: ((fd: number) => Channel | Failure) | undefined;
  /** The same for a listening socket, whose file it must never remove. `EINVAL` says that `fd` is something else. */
  adoptListener?: ((fd: number) => Awaitable<AcceptChannel | Failure>) | undefined;
}
