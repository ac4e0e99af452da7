import type { Duplex } from 'node:stream';
import type { Result, Socket, StreamSettings } from '@anyloop/core';
import type { Dispatcher } from '../dispatcher.js';
import { attempt } from '../failures.js';
import { DuplexChannel } from './duplex-channel.js';

/** A protocol such as TLS over another socket, the carrier, whose addresses and settings it shares. */
export class LayeredChannel extends DuplexChannel {
  protected override readonly otherErrors = 'EPROTO';
  readonly #carrier: Socket;
  /** Taken at the start, because the carrier's own `reset` is later pointed at the socket above this channel. */
  readonly #resetCarrier: Socket['reset'];

  constructor(dispatcher: Dispatcher, inner: Duplex, carrier: Socket) {
    super(dispatcher, inner);
    // The protocol always reads from the carrier. Only what waits on the upper socket should hold the process.
    this.#carrier = carrier.unref();
    this.#resetCarrier = carrier.reset.bind(carrier);
    this.local = carrier.localAddress;
    this.remote = carrier.remoteAddress;
  }

  override configure(settings: StreamSettings): Result {
    return this.inner.destroyed ? 0 : attempt(() => this.#carrier.setOptions(settings));
  }

  /** The carrier lingers for its own bytes. */
  override unacknowledged(): Result {
    return 0;
  }

  protected override destroy(how: 'close' | 'reset'): void {
    if (how === 'reset') void this.#resetCarrier();
    else this.#carrier.ref();
    this.inner.destroy();
    void this.#carrier.closed.then(() => this.events.released());
  }
}
