import { currentLength, landingBuffer } from '../bytes.js';
import type { Engine } from '../engine/engine.js';
import { Subscription } from '../engine/interests.js';
import type { Task } from '../engine/turns.js';
import { type Failure, type Result, WOULD_BLOCK } from '../seam/errno.js';
import { type Channel, type ChannelEvents, IN_FLIGHT } from '../seam/proactor.js';
import { READABLE, WRITABLE } from '../seam/reactor.js';
import type { Handle } from '../seam/system.js';
import { type Batches, LARGEST_BATCHED, type Member } from './batches.js';

/** A smaller buffer is filled from the landing one, so that small reads of a fast stream do not each cost a turn. */
const SMALLEST_DIRECT_READ = 32 * 1024;

/** Completions on a readiness backend: does the read or the write when the reactor says that it will not block. */
export class AdapterChannel extends Subscription implements Channel, Task, Member {
  scheduled = false;
  /** How much the last read gave; -1 before the first. */
  private lastRead = -1;
  /** A batch has read for it, and has not delivered yet. */
  private expecting = false;
  /** The size of its send that waits in a batch. */
  private sending = 0;
  /** The last write was short, so the next would only say `EAGAIN`. */
  private full = false;

  constructor(
    private readonly engine: Engine,
    handle: Handle,
    private readonly events: ChannelEvents,
  ) {
    super(handle);
  }

  get wantsBytes(): boolean {
    return (this.interest & READABLE) !== 0;
  }

  startReceiving(): void {
    this.engine.interests.set(this, this.interest | READABLE);
    // A new connection's request is usually there already, and a short one is then over before it is registered.
    if (this.lastRead < 0) this.engine.turns.schedule(this);
  }

  stopReceiving(): boolean {
    this.engine.interests.set(this, this.interest & ~READABLE);
    return !this.expecting;
  }

  send(bytes: Uint8Array, start: number, length: number): Result {
    const { engine } = this;
    const batches = this.full ? undefined : this.batchesFor(length);
    if (batches !== undefined) {
      batches.addSend(this, bytes, start, length);
      this.sending = length;
      return IN_FLIGHT;
    }
    const result = this.full && !engine.exiting ? WOULD_BLOCK : engine.system.write(this.handle, bytes, start, length);
    if (result === WOULD_BLOCK) engine.interests.set(this, this.interest | WRITABLE);
    else this.full = result >= 0 && result < length;
    return result;
  }

  close(): void {
    if (this.sending > 0) this.engine.batches?.withdrawSend(this);
    this.sending = 0;
    this.expecting = false;
    this.engine.closeHandle(this.handle, this.events);
  }

  flush(): void {
    this.receive();
  }

  ready(events: number, failure?: Failure): void {
    if (events & READABLE) {
      const batches = this.batchesFor(this.lastRead);
      if (failure !== undefined) this.deliver(failure, landingBuffer(), 0);
      else if (batches !== undefined) batches.addRead(this);
      else this.receive();
    }
    if (events & this.interest & WRITABLE) {
      this.full = false;
      this.engine.interests.set(this, this.interest & ~WRITABLE);
      this.events.sent(failure ?? 0);
    }
  }

  /** Reads once. The reactor will say if there is more, which is fair to other sockets and saves the read that fails. */
  receive(): void {
    if (!this.wantsBytes) return;
    const waiting = this.events.waitingBuffer();
    const target = waiting !== undefined && currentLength(waiting) >= SMALLEST_DIRECT_READ ? waiting : landingBuffer();
    this.deliver(this.engine.system.read(this.handle, target, 0, target.length), target, 0);
  }

  expectBytes(): void {
    this.expecting = true;
  }

  finishRead(result: Result, bytes: Uint8Array, start: number): void {
    if (!this.expecting) return;
    const wasStopped = !this.wantsBytes;
    this.expecting = false;
    this.deliver(result, bytes, start);
    if (wasStopped && this.linked && (result > 0 || result === WOULD_BLOCK)) this.events.receiveStopped();
  }

  finishSend(result: Result): void {
    if (this.sending === 0) return;
    this.full = result < this.sending;
    this.sending = 0;
    this.events.sent(result === WOULD_BLOCK ? 0 : result);
  }

  private batchesFor(size: number): Batches | undefined {
    const { batches } = this.engine;
    return size < LARGEST_BATCHED && batches?.calls.accepts(this.handle) ? batches : undefined;
  }

  private deliver(result: Result, bytes: Uint8Array, start: number): void {
    this.lastRead = Math.max(result, 0);
    if (result > 0) {
      this.events.received(bytes, start, result);
    } else if (result !== WOULD_BLOCK) {
      this.stopReceiving();
      this.events.receiveEnded(result);
    }
  }
}
