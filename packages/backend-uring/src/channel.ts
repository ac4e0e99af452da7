import {
  AdapterChannel,
  type AdapterContext,
  failureOf,
  type Handle,
  IN_FLIGHT,
  type Result,
  WOULD_BLOCK,
} from '@anyloop/core';
import type { Ring, RingClient } from './ring.js';
import type { RingRule } from './rule.js';

const BROKEN_PIPE = failureOf('EPIPE');
const NO_BUFFERS = failureOf('ENOBUFS');
/** The failures of a receive that say nothing about the connection. */
const PASSING_FAILURES = [failureOf('ECANCELED'), failureOf('EINTR'), NO_BUFFERS, WOULD_BLOCK];

/** From this size on, a send's own work outweighs the system call that the ring would save. */
const LARGEST_RING_SEND = 8 * 1024;

/**
 * A TCP stream that uses the ring while that pays, and is the adapter's channel otherwise.
 *
 * - `direct`: the adapter does everything. Every stream starts so.
 * - `ring`: a receive is in the ring, and small sends go there too.
 * - `leaving`: that receive is being cancelled, and may still bring bytes. `direct` follows.
 *
 * `RingRule` says when a stream enters and leaves. It also leaves whenever its owner stops receiving.
 */
export class RingChannel extends AdapterChannel implements RingClient {
  private state: 'direct' | 'ring' | 'leaving' = 'direct';
  /** Whether the owner is receiving. */
  private wanted = false;
  // The requests that are in the ring.
  private receiveInRing = false;
  private cancelInRing = false;
  private sendInRing = false;
  private ended = false;
  private closing = false;
  // These belong to `RingRule`.
  lastReadAt = 0;
  dissent = 0;
  surplus = 0;

  constructor(
    context: AdapterContext,
    handle: Handle,
    private readonly ring: Ring,
    private readonly rule: RingRule,
  ) {
    super(context, handle, 'tcp');
  }

  override startReceiving(): void {
    this.wanted = true;
    this.rule.forgetSurplus(this);
    super.startReceiving();
  }

  override stopReceiving(): boolean {
    this.wanted = false;
    this.leave();
    return this.state === 'direct' && super.stopReceiving();
  }

  override send(bytes: Uint8Array, start: number, length: number): Result {
    if (this.state !== 'ring' || length >= LARGEST_RING_SEND) return super.send(bytes, start, length);
    this.sendInRing = true;
    this.ring.send(this.handle, bytes, start, length);
    return IN_FLIGHT;
  }

  leave(): void {
    if (this.state !== 'ring') return;
    this.state = 'leaving';
    this.dissent = 0;
    this.proceed();
  }

  receiveCompleted(result: Result, payload: Uint8Array, start: number, more: boolean): void {
    // The receive counts as under way until the handler has run, so that stopping in there is answered afterwards.
    if (result > 0 && !this.closing) {
      if (!this.wanted) this.rule.addSurplus(this, result);
      else if (!this.rule.wantsRing(this, result, true)) this.leave();
      super.deliver(result, payload, start);
    }
    if (more) return;
    this.receiveInRing = false;
    // Reaping has given every buffer back, except on the basic tier, where each waiting receive keeps one.
    const mayGoOn = result > 0 || (result === NO_BUFFERS && this.ring.isMultishot);
    if (!mayGoOn && this.state === 'ring') this.state = 'leaving';
    if (result <= 0 && !PASSING_FAILURES.includes(result)) this.end(result);
    this.proceed();
  }

  sendCompleted(result: Result): void {
    this.sendInRing = false;
    if (!this.closing) this.events.sent(this.afterWrite(result));
    else if (this.state === 'direct') this.closeHandle();
  }

  cancelCompleted(): void {
    this.cancelInRing = false;
    this.proceed();
  }

  protected override deliver(result: Result, bytes: Uint8Array, start: number): void {
    if (result > 0 && this.isReceiving && this.rule.wantsRing(this, result, false)) {
      super.stopReceiving();
      this.state = 'ring';
      this.ring.join(this.handle, this);
      this.proceed();
    }
    super.deliver(result, bytes, start);
  }

  protected override unlessCauseIsComing(result: Result): Result {
    if (result !== BROKEN_PIPE || !this.receiveInRing) return super.unlessCauseIsComing(result);
    this.leave();
    return WOULD_BLOCK;
  }

  /** A request in the ring keeps the socket open, and a queued one would reach whatever took its number. */
  protected override closeHandle(): void {
    this.closing = true;
    this.leave();
    if (this.state !== 'direct' || this.sendInRing) return;
    this.rule.forgetSurplus(this);
    this.ring.forget(this.handle);
    super.closeHandle();
  }

  private end(result: Result): void {
    this.ended = true;
    if (!this.closing) this.events.receiveEnded(result);
  }

  /** Makes the next request that the state calls for, or finishes leaving once none is left. */
  private proceed(): void {
    if (this.cancelInRing || this.state === 'direct') return;
    if (this.state === 'ring') {
      this.receiveInRing = true;
      this.ring.receive(this.handle);
    } else if (this.receiveInRing) {
      // A cancellation can miss a receive that is just being woken, so this may take more than one.
      this.cancelInRing = true;
      this.ring.cancelReceive(this.handle);
    } else {
      this.state = 'direct';
      if (this.closing) this.closeHandle();
      else if (this.ended) return;
      else if (this.wanted) super.startReceiving();
      else this.events.receiveStopped();
    }
  }
}
