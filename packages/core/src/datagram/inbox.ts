import type { DatagramRead, Sender } from '../api/datagram.js';
import { copyBytes, toChunk } from '../bytes.js';
import { Subscription } from '../engine/interests.js';
import { systemError } from '../errors.js';
import { Queue } from '../queue.js';
import { isCausedByPeer } from '../reporting.js';
import type { Task } from '../seam/backend.js';
import type { DatagramSink } from '../seam/datagrams.js';
import { type Failure, WOULD_BLOCK } from '../seam/errno.js';
import { READABLE } from '../seam/reactor.js';
import type { Endpoint } from './endpoint.js';

/** How many datagrams one socket gets before the others have their turn. */
const BATCH = 64;

/** A datagram that the kernel has delivered and nobody has taken yet. */
export interface Arrival {
  readonly data: Buffer;
  readonly from: Sender;
}

/** The `read` or `receive` that is waiting. */
export interface Consumer {
  readonly syscall: string;
  /** Whether it would take a datagram now. */
  readonly hungry: boolean;
  /** Takes what it can from the inbox. */
  consume(): void;
  reject(error: unknown): void;
  socketClosed(): void;
}

/** The receiving half of a datagram socket. It reads a batch at a time, and only once the last is used up. */
export class Inbox extends Subscription implements Task {
  scheduled = false;
  consumer: Consumer | undefined = undefined;
  readonly arrivals = new Queue<Arrival>();

  constructor(readonly socket: Endpoint) {
    super(socket.handle);
  }

  /** Call this when the consumer has come, gone or become hungry. */
  refresh(): void {
    const { socket } = this;
    if (socket.handle < 0) return;
    const hungry = this.consumer?.hungry === true;
    if (hungry && this.arrivals.length > 0) socket.engine.turns.schedule(this);
    socket.engine.interests.set(this, hungry ? READABLE : 0);
    socket.changed();
  }

  ready(_events: number, failure?: Failure): void {
    const error = failure === undefined ? this.fill() : systemError(failure, 'recvmsg');
    if (error) this.consumer?.reject(error);
    else this.flush();
  }

  flush(): void {
    this.consumer?.consume();
    this.refresh();
  }

  /** Asks the kernel for more, unless something is left. Gives the error that a reader should get, if any. */
  fill(): Error | undefined {
    if (this.arrivals.length > 0) return undefined;
    const { calls, engine, destinations } = this.socket;
    const result = calls.receive(this.handle, BATCH, this.sink);
    if (result > 0) engine.counters.datagramsIn += result;
    if (result >= 0 || result === WOULD_BLOCK) return undefined;
    const error = systemError(result, 'recvmsg', destinations.remote);
    // On an unconnected socket that is about some earlier datagram to one peer among many.
    return destinations.remote === undefined && isCausedByPeer(error) ? undefined : error;
  }

  /** Moves the next datagram into `buffer`, if there is one. */
  takeInto(buffer: Uint8Array): DatagramRead | null {
    const arrival = this.arrivals.shift();
    if (arrival === undefined) return null;
    const { data, from } = arrival;
    const bytes = Math.min(data.length, buffer.length);
    copyBytes(data, 0, bytes, buffer, 0);
    this.socket.changed();
    return { bytes, from, truncated: bytes < data.length };
  }

  close(): void {
    while (this.arrivals.shift());
    this.consumer?.socketClosed();
  }

  private readonly sink: DatagramSink = (bytes, start, length, from) => {
    this.arrivals.push({ data: toChunk(bytes, start, length), from });
  };
}
