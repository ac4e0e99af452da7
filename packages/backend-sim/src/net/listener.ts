import { type Address, type Failure, type ListenSettings, READABLE, type Result, WOULD_BLOCK } from '@anyloop/core';
import { Fifo } from '../engine/queues.js';
import type { Machine } from '../host/machine.js';
import { Lane, type Route } from './route.js';
import { KernelSocket } from './socket.js';
import { Stream } from './stream.js';

/** A listening socket and its queue of connections that nobody has accepted yet. */
export class Listener extends KernelSocket {
  readonly #settings: ListenSettings;
  readonly #queue = new Fifo<Stream>();

  constructor(machine: Machine, settings: ListenSettings) {
    super(machine);
    this.#settings = settings;
  }

  /** Linux, too, lets one more than the backlog wait. */
  get isFull(): boolean {
    return this.#queue.length > this.#settings.backlog;
  }

  listen(address: Address): Result {
    const { reusePort, ipv6Only } = this.#settings;
    return this.bindTo(address, this.machine.tcpPorts, { shared: reusePort, ipv6Only });
  }

  /** Queues the server's end of a new connection from `client`. */
  admit(client: Stream, local: Address, remote: Address, route?: Route): Stream {
    const stream = new Stream(this.machine, new Lane(route), this.#settings);
    stream.local = local;
    stream.remote = remote;
    stream.establish(client);
    this.#queue.push(stream);
    this.changed();
    return stream;
  }

  accept(): Stream | Failure {
    return this.#queue.shift() ?? WOULD_BLOCK;
  }

  poll(interest: number): number {
    return this.#queue.length > 0 ? interest & READABLE : 0;
  }

  close(): void {
    this.unbind();
    while (this.#queue.length > 0) this.#queue.shift()?.reset();
  }
}
