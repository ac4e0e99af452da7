import type { Duplex } from 'node:stream';
import type { Result, Socket, StreamSettings } from '@anyloop/core';
import type { Dispatcher } from '../dispatcher.js';
import { attempt } from '../failures.js';
import { Stream } from './stream.js';

/** A protocol such as TLS over another socket, the carrier, whose addresses and settings it shares. */
export class LayeredStream extends Stream {
  protected override readonly otherErrors = 'EPROTO';
  readonly #carrier: Socket;
  /** Taken at the start, because the carrier's own `reset` is later pointed at the socket above this stream. */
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

  /** The carrier lingers for its own bytes, and `dispose` waits for those on their way to it. */
  override unacknowledged(): Result {
    return 0;
  }

  protected override async dispose(): Promise<void> {
    if (this.abortive) void this.#resetCarrier();
    else this.#carrier.ref();
    await super.dispose();
    await this.#carrier.closed;
  }
}
