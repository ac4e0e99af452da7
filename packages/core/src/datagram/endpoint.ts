import type { Sender } from '../api/datagram.js';
import type { Watchable } from '../readiness/readiness.js';
import type { DatagramSystem, LocalHost } from '../seam/datagrams.js';
import type { Destinations } from './addresses.js';

/** A datagram socket, as its two directions see it. */
export interface Endpoint extends Watchable {
  /** -1 once it is closed. */
  readonly handle: number;
  readonly calls: DatagramSystem;
  readonly destinations: Destinations;
  /** How many sends wait while one of an unconnected Unix socket's many receivers is full. */
  readonly sendsHeldByPeers: number;
  /** What is buffered or queued has changed, which a watcher or a `receive` may need to know. */
  changed(): void;
}

/** Its constructor gives back its argument, so a subclass's private fields are added to that object. */
class Existing {
  constructor(object: object) {
    // biome-ignore lint/correctness/noConstructorReturn: that is its whole purpose.
    return object;
  }
}

/**
 * What a datagram's `from` remembers for the sake of a reply: the socket that received it, and on which local address.
 * It is kept in private fields, so that `from` stays a plain `{ host, port }` when it is printed, copied or compared.
 */
export class Origin extends Existing {
  readonly #socket: Endpoint;
  readonly #asked: LocalHost;

  private constructor(from: Sender, socket: Endpoint, asked: LocalHost) {
    super(from);
    this.#socket = socket;
    this.#asked = asked;
  }

  static attach(from: Sender, socket: Endpoint, asked: LocalHost): Sender {
    // A driver may give the same object again.
    return new Origin(#socket in from ? { ...(from as Sender) } : from, socket, asked) as unknown as Sender;
  }

  /** Gives `to` if it is the `from` of a datagram that `socket` received. */
  static of(to: unknown, socket: Endpoint): Origin | undefined {
    return typeof to === 'object' && to !== null && #socket in to && to.#socket === socket ? to : undefined;
  }

  static askedBy(to: Origin): LocalHost {
    return to.#asked;
  }
}
