import type { Address, CodedError, Options, PathAddress } from '../api/common.js';
import { currentLength } from '../bytes.js';
import { deadline } from '../engine/deadlines.js';
import { offer } from '../engine/followers.js';
import { Subscription } from '../engine/interests.js';
import type { Task } from '../engine/turns.js';
import { handled, Wait } from '../engine/wait.js';
import { cancelledError, detachedError, systemError } from '../errors.js';
import type { OutgoingDatagram } from '../seam/datagrams.js';
import { type Failure, WOULD_BLOCK } from '../seam/errno.js';
import { WRITABLE } from '../seam/reactor.js';
import type { Endpoint } from './endpoint.js';

const LONGEST_PAUSE = 64;

/** One `send`. */
class Send extends Wait<void> implements OutgoingDatagram {
  readonly length: number;
  to: Address | undefined;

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
  private queue: Send[] = [];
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
    return this.queue.length > 0 || this.resolving.size > 0;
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
    const { interests, deadlines } = socket.engine;
    this.queue = this.transmit(this.queue.every(isSendable) ? this.queue : this.queue.filter(isSendable));
    const blocked = this.queue.length > 0;
    if (!this.waitsBlindly) {
      interests.set(this, blocked ? WRITABLE : 0);
    } else if (blocked) {
      this.pause = Math.min(this.pause * 2 || 1, LONGEST_PAUSE);
      deadlines.start(this.retry, this.pause);
    }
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
    // While the kernel has no room, trying again for each new datagram would cost a walk of the whole queue.
    if (this.queue.push(send) === 1 || this.waitsBlindly) this.socket.engine.turns.schedule(this);
  }

  private enqueueLater(send: Send, lookup: Promise<Address>): void {
    this.resolving.add(send);
    lookup
      .finally(() => this.resolving.delete(send))
      .then(
        (to) => send.settled || this.enqueue(send, to),
        (error: unknown) => {
          send.refuse(error);
          this.socket.changed();
        },
      );
  }

  /** Gives the datagrams that have to wait. */
  private transmit(sends: Send[]): Send[] {
    const { calls, engine, destinations } = this.socket;
    let waiting: Send[] = [];
    let batch = sends;
    let next = 0;
    while (next < batch.length) {
      const first = batch[next] as Send;
      const result = calls.send(this.handle, batch, next);
      if (result > 0) {
        engine.counters.datagramsOut += result;
        this.pause = 0;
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
    for (const send of [...this.queue.splice(0), ...this.resolving]) send.refuse(error());
  }
}
