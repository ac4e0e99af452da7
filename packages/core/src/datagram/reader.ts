import type { Options } from '../api/common.js';
import type { DatagramRead, DatagramReceiveOptions, Sender } from '../api/datagram.js';
import { copyBytes, currentLength, toChunk } from '../bytes.js';
import { Context } from '../engine/context.js';
import { type Follower, followResult } from '../engine/followers.js';
import { Subscription } from '../engine/interests.js';
import { Wait } from '../engine/wait.js';
import { cancelledError, detachedError, systemError } from '../errors.js';
import { Queue } from '../queue.js';
import { isCausedByClosing, isCausedByPeer, printUnlessCausedByPeer, reportTo } from '../reporting.js';
import { Scratch } from '../scratch.js';
import type { Task } from '../seam/backend.js';
import type { DatagramSink } from '../seam/datagrams.js';
import { type Failure, WOULD_BLOCK } from '../seam/errno.js';
import { READABLE } from '../seam/reactor.js';
import { type Endpoint, Origin } from './endpoint.js';

/** How many datagrams one socket gets before the others have their turn. */
const BATCH = 64;
const DEFAULT_CONCURRENCY = 1024;

const scratch = new Scratch();

/** A datagram that the kernel has delivered and nobody has taken yet. */
interface Arrival {
  readonly data: Buffer;
  readonly length: number;
  /** `data` is a chunk that a handler may keep if it came for one. For a `read` it is scratch memory, which is cheaper. */
  readonly isChunk: boolean;
  readonly from: Sender;
}

/** The receiving half of a datagram socket. It reads a batch at a time, and only once the last is used up. */
export class DatagramReader extends Subscription implements Task {
  scheduled = false;
  consumer: Read | Receive | undefined = undefined;
  readonly arrivals = new Queue<Arrival>();

  constructor(readonly socket: Endpoint) {
    super(socket.handle);
  }

  /** Makes `consumer` the one that gets the next datagrams, or with `undefined` leaves them in the kernel. */
  setConsumer(consumer: Read | Receive | undefined): void {
    this.consumer = consumer;
    this.socket.changed();
  }

  /** Asks for datagrams if the consumer has room for one, and otherwise stops asking. */
  refresh(): void {
    const { engine } = this.socket;
    const wanted = this.consumer?.hasRoom === true;
    if (wanted && this.arrivals.length > 0) engine.turns.schedule(this);
    engine.interests.set(this, wanted ? READABLE : 0);
  }

  ready(_events: number, failure?: Failure): void {
    this.socket.engine.counters.events++;
    const error = failure === undefined ? this.fill() : systemError(failure, 'recvmsg');
    if (error) this.consumer?.reject(error);
    else this.flush();
  }

  flush(): void {
    this.consumer?.consume();
    this.socket.changed();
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
    const { data, length, from } = arrival;
    const bytes = Math.min(length, buffer.length);
    copyBytes(data, 0, bytes, buffer, 0);
    if (!arrival.isChunk) scratch.give(data);
    this.socket.changed();
    return { bytes, from, truncated: bytes < length };
  }

  close(): void {
    const { consumer } = this;
    this.socket.engine.interests.remove(this);
    while (this.arrivals.shift());
    if (consumer instanceof Receive) consumer.resolve();
    else consumer?.reject(cancelledError('read'));
  }

  private readonly sink: DatagramSink = (bytes, start, length, from, asked) => {
    const isChunk = this.consumer instanceof Receive;
    const data = isChunk ? toChunk(bytes, start, length) : scratch.take(length);
    if (!isChunk) copyBytes(bytes, start, length, data, 0);
    this.arrivals.push({ data, length, isChunk, from: Origin.attach(from, this.socket, asked) });
  };
}

/** `socket.read`. */
export class Read extends Wait<DatagramRead> {
  readonly hasRoom = true;
  private readonly length: number;

  constructor(
    private readonly reader: DatagramReader,
    private readonly buffer: Uint8Array,
    options: Options | undefined,
  ) {
    super(reader.socket, 'read', options);
    this.length = buffer.length;
    reader.setConsumer(this);
  }

  consume(): void {
    if (currentLength(this.buffer) < this.length) this.reject(detachedError('read'));
    const read = !this.settled && this.reader.takeInto(this.buffer);
    if (read) this.resolve(read);
  }

  protected override finish(): void {
    super.finish();
    this.reader.setConsumer(undefined);
  }
}

/** `socket.receive`. Unlike a stream's, its handlers overlap, and one that fails ends nothing. */
export class Receive extends Wait<void> implements Follower {
  private readonly context = new Context();
  private readonly concurrency: number | undefined;
  private readonly onError: (error: unknown) => void;
  /** How many handlers have not finished. */
  private running = 0;

  constructor(
    private readonly reader: DatagramReader,
    private readonly handler: (data: Buffer, from: Sender) => unknown,
    options: DatagramReceiveOptions | undefined,
  ) {
    super(reader.socket, 'receive', options);
    this.concurrency = options?.concurrency;
    this.onError = options?.onError ?? ((error) => this.printUnlessExpected(error));
    reader.setConsumer(this);
  }

  get hasRoom(): boolean {
    // Otherwise one peer that never reads its answers would use up the room, and no other would be heard.
    return this.running < (this.concurrency ?? DEFAULT_CONCURRENCY + this.reader.socket.sendsHeldByPeers);
  }

  consume(): void {
    this.context.runInAsyncScope(this.runHandlers, this);
  }

  succeeded(): void {
    this.running--;
    if (this.settled) this.destroyWhenIdle();
    else if (this.reader.interest === 0) this.reader.refresh();
  }

  failed(error: unknown): void {
    // A send tells of its failure from the middle of a batch, where `onError` must not get to close the socket.
    Promise.resolve().then(() => {
      this.context.runInAsyncScope(() => reportTo(this.onError, error));
      this.succeeded();
    });
  }

  protected override finish(): void {
    super.finish();
    this.reader.setConsumer(undefined);
    this.destroyWhenIdle();
  }

  private runHandlers(): void {
    const { handler } = this;
    const { arrivals } = this.reader;
    for (let next = arrivals.first; next && this.hasRoom && !this.settled; next = arrivals.first) {
      arrivals.shift();
      const data = next.isChunk ? next.data : toChunk(next.data, 0, next.length);
      this.running++;
      try {
        if (followResult(handler(data, next.from), this)) continue;
      } catch (error) {
        reportTo(this.onError, error);
      }
      this.succeeded();
    }
  }

  private destroyWhenIdle(): void {
    if (this.running === 0) this.context.emitDestroy();
  }

  private printUnlessExpected(error: unknown): void {
    if (!this.settled || !isCausedByClosing(error)) printUnlessCausedByPeer(error, this.owner);
  }
}
