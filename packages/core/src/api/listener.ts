import type { Address, Options, Resource } from './common.js';
import type { Socket, SocketOptions } from './socket.js';

/** Where and how to listen. `host` has no default, so that nothing is exposed by accident. Port 0 picks a free one. */
export type ListenOptions = Address &
  SocketOptions & {
    /** How many connections may wait to be accepted; 4,096 by default, within the system's limit. */
    backlog?: number | undefined;
    /** Shares the port with other listeners that also ask for it. */
    reusePort?: boolean | undefined;
    /** Keeps IPv4 clients away from a listener on `::`. */
    ipv6Only?: boolean | undefined;
  };

/** A listening socket that the process has inherited. Closing the listener closes `fd`, and removes no socket file. */
export interface InheritOptions extends SocketOptions {
  fd: number;
}

/** Serves one connection. `signal` fires when the server is asked to stop. */
export type ConnectionHandler = (socket: Socket, signal: AbortSignal) => unknown;

/** How `serve` handles errors, load and shutdown. */
export interface ServeOptions {
  /** Gets what handlers throw and what accepting fails with. By default, all that the client did not cause is printed. */
  onError?: ((error: unknown, socket?: Socket) => void) | undefined;
  /** Closes the listener, and reaches the handlers. */
  signal?: AbortSignal | undefined;
  /** Milliseconds from the signal until the remaining sockets are reset; 30,000 by default. */
  grace?: number | undefined;
  /** Accepting pauses while this many connections are open. Unlimited by default. */
  maxConnections?: number | undefined;
}

/** A listening socket. Iterating it ends when it is closed. */
export interface Listener extends Resource, AsyncIterable<Socket> {
  /** The descriptor, for another process to inherit, or -1 when the listener is closed or the backend has none. */
  readonly fd: number;
  /** The bound address, with the real port. */
  readonly address: Address;
  /** Resolves once the listener is closed. The handlers of `serve` may still be running. */
  readonly closed: Promise<void>;
  /** Waits for the next connection. Several calls may wait, and are served in order. */
  accept(options?: Options): Promise<Socket>;
  /** Takes a connection that is already waiting, or gives `null`. */
  tryAccept(): Socket | null;
  /**
   * Runs `handler` for each connection, closes the socket when it resolves and resets it when it throws.
   * Resolves once the listener is closed and the handlers are done.
   */
  serve(handler: ConnectionHandler, options?: ServeOptions): Promise<void>;
}
