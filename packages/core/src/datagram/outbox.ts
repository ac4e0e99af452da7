import type { Address, CodedError, Options, PathAddress } from '../api/common.js';
import { currentLength } from '../bytes.js';
import { deadline } from '../engine/deadlines.js';
import { offer } from '../engine/followers.js';
import { Subscription } from '../engine/interests.js';
import { handled, Wait } from '../engine/wait.js';
import { cancelledError, detachedError, systemError } from '../errors.js';
import { Queue } from '../queue.js';
import type { Task } from '../seam/backend.js';
import type { OutgoingDatagram } from '../seam/datagrams.js';
import { type Failure, type Result, WOULD_BLOCK } from '../seam/errno.js';
import { WRITABLE } from '../seam/reactor.js';
import type { Endpoint } from './endpoint.js';

const LONGEST_PAUSE = 64;
/** How much of the queue one try looks at, so that a try costs the same however long the queue is. */
const WINDOW = 256;

/** One `send`. */
class Send extends Wait<void> implements OutgoingDatagram {
  readonly length: number;
  to: Address | undefined = undefined;

  constructor(
    private readonly outbox: Outbox,
    readonly bytes: Uint8Array,
    options: Options | undefined,
  ) {
    super(outbox.socket, 'send', options);
    this.length = bytes.length;
  }

  /** A peer can make a send fail in many ways, so no such failure may end the process. */
  refuse(error: unknown): void {
    handled(this.promise);
    this.reject(error);
  }

  override abandon(error: CodedError): void {
    this.refuse(error);
    this.outbox.socket.engine.turns.schedule(this.outbox);
  }
}

function isSendable(send: Send): boolean {
  if (currentLength(send.bytes) !== send.length) send.reject(detachedError('send'));
  return !send.settled;
}

/** The sending half of a datagram socket. A turn's datagrams leave together, and each succeeds or fails alone. */
export class Outbox extends Subscription implements Task {
  scheduled = false;
  private readonly queue = new Queue<Send>();
  /** Those that the kernel had no room for, which come before the queue. */
  private held: Send[] = [];
  private readonly resolving = new Set<Send>();
  /** A Unix socket waits for room at its receiver, and if it has many of those, nothing says when one has some. */
  private readonly waitsBlindly: boolean;
  private readonly retry = deadline(() => this.flush());
  private pause = 0;

  constructor(readonly socket: Endpoint) {
    super(socket.handle);
    this.waitsBlindly = socket.family === 'path' && socket.destinations.remote === undefined;
  }

  get busy(): boolean {
    return this.queue.length > 0 || this.held.length > 0 || this.resolving.size > 0;
  }

  /** Whether the kernel's word that the socket is writable is worth nothing for now. */
  get blocked(): boolean {
    return this.busy || this.retry.isRunning;
  }

  /** Sends at once, unless that would overtake another datagram. */
  trySend(bytes: Uint8Array, to: Address | undefined): Result {
    if (this.busy) return WOULD_BLOCK;
    const result = this.socket.calls.send(this.handle, [{ bytes, to }], 0);
    if (result > 0) this.countSent(result);
    else if (result === WOULD_BLOCK && this.waitsBlindly) this.retryLater();
    return result;
  }

  send(bytes: Uint8Array, to: Address | undefined | Promise<Address>, options: Options | undefined): Promise<void> {
    const send = new Send(this, bytes, options);
    if (to instanceof Promise) this.enqueueLater(send, to);
    else this.enqueue(send, to);
    // An 'exit' listener's turn has no end.
    if (this.socket.engine.exiting) this.flush();
    return offer(send);
  }

  ready(_events: number, failure?: Failure): void {
    if (failure !== undefined) this.refuseAll(() => systemError(failure, 'send'));
    this.flush();
  }

  flush(): void {
    const { socket } = this;
    if (socket.handle < 0) return;
    do this.held = this.transmit(this.takeWindow());
    while (this.held.length === 0 && this.queue.length > 0);
    const isHeldUp = this.held.length > 0;
    if (!this.waitsBlindly) socket.engine.interests.set(this, isHeldUp ? WRITABLE : 0);
    else if (isHeldUp) this.retryLater();
    else socket.engine.deadlines.stop(this.retry);
    socket.changed();
  }

  /** Sends what the kernel has room for, and cancels the rest. */
  close(): void {
    this.flush();
    this.socket.engine.deadlines.stop(this.retry);
    this.refuseAll(() => cancelledError('send'));
  }

  private enqueue(send: Send, to: Address | undefined): void {
    send.to = to;
    this.queue.push(send);
    if (this.held.length === 0 || this.waitsBlindly) this.socket.engine.turns.schedule(this);
  }

  private enqueueLater(send: Send, lookup: Promise<Address>): void {
    this.resolving.add(send);
    const resolved = (proceed: () => void): void => {
      this.resolving.delete(send);
      if (!send.settled) proceed();
      this.socket.changed();
    };
    lookup.then(
      (to) => resolved(() => this.enqueue(send, to)),
      (error: unknown) => resolved(() => send.refuse(error)),
    );
  }

  private takeWindow(): Send[] {
    const { queue } = this;
    const window = this.held.filter(isSendable);
    // With many receivers, what is held says nothing about the rest.
    while (queue.length > 0 && (window.length < WINDOW || this.waitsBlindly)) {
      const send = queue.shift() as Send;
      if (isSendable(send)) window.push(send);
    }
    return window;
  }

  private retryLater(): void {
    this.pause = Math.min(this.pause * 2 || 1, LONGEST_PAUSE);
    this.socket.engine.deadlines.start(this.retry, this.pause);
  }

  private countSent(count: number): void {
    this.socket.engine.counters.datagramsOut += count;
    this.pause = 0;
  }

  /** Gives the datagrams that have to wait. */
  private transmit(sends: Send[]): Send[] {
    const { calls, destinations } = this.socket;
    let waiting: Send[] = [];
    let batch = sends;
    let next = 0;
    while (next < batch.length) {
      const first = batch[next] as Send;
      const result = calls.send(this.handle, batch, next);
      if (result > 0) {
        this.countSent(result);
        for (const end = next + result; next < end; next++) (batch[next] as Send).resolve();
      } else if (result !== WOULD_BLOCK) {
        first.refuse(systemError(result, 'send', first.to ?? destinations.remote));
        next++;
      } else if (this.waitsBlindly) {
        // One receiver that does not read must not hold up the others.
        const isHeld = ({ to }: Send): boolean => (to as PathAddress).path === (first.to as PathAddress).path;
        const rest = batch.slice(next);
        waiting = waiting.concat(rest.filter(isHeld));
        batch = rest.filter((send) => !isHeld(send));
        next = 0;
      } else {
        return batch.slice(next);
      }
    }
    return waiting;
  }

  private refuseAll(error: () => Error): void {
    for (const send of [...this.held.splice(0), ...this.resolving]) send.refuse(error());
    while (this.queue.length > 0) this.queue.shift()?.refuse(error());
  }
}
