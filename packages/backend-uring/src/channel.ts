import {
  type Channel,
  type ChannelEvents,
  type Failure,
  failureOf,
  type Handle,
  IN_FLIGHT,
  type LoopPort,
  type Result,
  WOULD_BLOCK,
} from '@anyloop/core';
import type { PosixSystem } from '@anyloop/posix';
import type { Client, Ring } from './ring.js';

const CANCELLED = failureOf('ECANCELED');
const NO_BUFFERS = failureOf('ENOBUFS');
const INTERRUPTED = failureOf('EINTR');

/** From this size on, the ring's copies cost more than the system call that they save. */
const LARGEST_RING_SEND = 8 * 1024;
/** A stream returns to the ring after this many small reads in a row. */
const SMALL_READS_TO_RETURN = 16;
/** A lone one returns after this many reads and sends, to see whether it has company by now. */
const LONE_CALLS_TO_RETURN = 4096;

/** What the channels of one ring share. */
export interface RingContext {
  readonly ring: Ring;
  readonly port: LoopPort;
  readonly system: PosixSystem;
  readonly multishot: boolean;
  /** A delivery of this size marks a stream as bulk. */
  readonly bulkSize: number;
}

/**
 * One stream on the ring. Small messages, where the system call is the cost, are received into provided buffers and
 * sent in batches. Bulk and congested streams, where copying is the cost, go through the adapter for as long as they are,
 * and so does a lone one, for which there is no batch.
 */
export class RingChannel implements Channel, Client, ChannelEvents {
  private wanted = false;
  private receiving = false;
  private cancelling = false;
  /** The size of the send in the ring, if there is one. */
  private sending = 0;
  private congested = false;
  private closing = false;
  /** While this is positive, the adapter does the receiving. */
  private directReads = 0;
  /** While this is positive, it does the sending too. */
  private loneCalls = 0;
  private adapter: Channel | undefined;

  constructor(
    private readonly context: RingContext,
    private readonly fd: Handle,
    private readonly events: ChannelEvents,
  ) {
    const { clients } = context.ring;
    while (clients.length <= fd) clients.push(undefined);
    clients[fd] = this;
  }

  startReceiving(): void {
    this.wanted = true;
    this.proceed();
  }

  stopReceiving(): boolean {
    this.wanted = false;
    this.adapter?.stopReceiving();
    this.cancel();
    return !this.receiving && !this.cancelling;
  }

  send(bytes: Uint8Array, start: number, length: number): Result {
    const suitsRing = !this.staysLone() && !this.congested && length < LARGEST_RING_SEND;
    if (suitsRing && this.context.ring.send(this.fd, bytes, start, length)) {
      this.sending = length;
      return IN_FLIGHT;
    }
    const result = this.emulated().send(bytes, start, length);
    this.congested = result < length;
    return result;
  }

  close(): void {
    this.closing = true;
    this.stopReceiving();
    this.releaseIfIdle();
  }

  receiveCompleted(result: Result, payload: Uint8Array, start: number, more: boolean): void {
    if (result >= this.context.bulkSize) {
      this.directReads = SMALL_READS_TO_RETURN;
      if (more) this.cancel();
    }
    // The receive counts as under way until the handler has run, so that stopping in there is answered afterwards.
    if (result > 0 && !this.closing) this.events.received(payload, start, result);
    if (more) return;
    this.receiving = false;
    if (result > 0 || result === CANCELLED || result === INTERRUPTED) this.proceed();
    else if (result === NO_BUFFERS || result === WOULD_BLOCK) this.retry(result);
    else this.receiveEnded(result);
  }

  sendCompleted(result: Result): void {
    this.congested = result < this.sending;
    this.sending = 0;
    if (this.closing) this.releaseIfIdle();
    else this.events.sent(result === WOULD_BLOCK ? 0 : result);
  }

  cancelCompleted(): void {
    this.cancelling = false;
    // It can miss a receive that is just being woken.
    if (this.receiving) this.cancel();
    else this.proceed();
  }

  becameLone(): void {
    this.loneCalls = LONE_CALLS_TO_RETURN;
    this.directReads = SMALL_READS_TO_RETURN;
    this.cancel();
  }

  waitingBuffer(): Uint8Array | undefined {
    return this.events.waitingBuffer();
  }

  received(bytes: Uint8Array, start: number, length: number): void {
    const staysDirect = this.staysLone() || length >= this.context.bulkSize;
    this.directReads = staysDirect ? SMALL_READS_TO_RETURN : this.directReads - 1;
    if (this.directReads <= 0) {
      this.adapter?.stopReceiving();
      this.proceed();
    }
    this.events.received(bytes, start, length);
  }

  receiveEnded(result: Failure | 0): void {
    this.wanted = false;
    if (this.closing) this.releaseIfIdle();
    else this.events.receiveEnded(result);
  }

  receiveStopped(): void {
    this.events.receiveStopped();
  }

  sent(result: Result): void {
    this.events.sent(result);
  }

  released(): void {
    this.events.released();
  }

  /** Takes the next step, once the ring has no receive left. A late cancellation would hit a new one. */
  private proceed(): void {
    if (this.receiving || this.cancelling) return;
    if (this.closing) this.releaseIfIdle();
    else if (!this.wanted) this.receiveStopped();
    else if (this.directReads > 0 || !this.context.system.isPlainSocket(this.fd)) this.emulated().startReceiving();
    else {
      this.receiving = true;
      this.context.ring.receive(this.fd);
    }
  }

  private staysLone(): boolean {
    return this.loneCalls > 0 && --this.loneCalls > 0;
  }

  private retry(result: Failure): void {
    // Reaping has given every buffer back, except on older kernels, where each waiting receive keeps one.
    if (result === WOULD_BLOCK || !this.context.multishot) this.directReads = SMALL_READS_TO_RETURN;
    this.proceed();
  }

  private cancel(): void {
    if (!this.receiving || this.cancelling) return;
    this.cancelling = true;
    this.context.ring.cancelReceive(this.fd);
  }

  private emulated(): Channel {
    this.adapter ??= this.context.port.emulate(this.fd, this);
    return this.adapter;
  }

  /** A request in the ring keeps the socket open, and a queued one would reach whatever took its number. */
  private releaseIfIdle(): void {
    if (this.receiving || this.cancelling || this.sending > 0) return;
    this.context.ring.clients[this.fd] = undefined;
    this.context.system.close(this.fd);
    this.released();
  }
}
