import {
  AdapterChannel,
  type AdapterContext,
  failureOf,
  type Handle,
  IN_FLIGHT,
  type Result,
  WOULD_BLOCK,
} from '@anyloop/core';
import type { RingClient } from './ring.js';
import type { RingRule, RuledStream } from './rule.js';

const BROKEN_PIPE = failureOf('EPIPE');
const NO_BUFFERS = failureOf('ENOBUFS');
/** The failures of a receive that say nothing about the connection. */
const PASSING_FAILURES = [failureOf('ECANCELED'), failureOf('EINTR'), NO_BUFFERS, WOULD_BLOCK];

// The bits for a stream's requests. It has at most one of each kind in the ring.
const RECEIVE = 1;
const CANCEL = 2;
const SEND = 4;

/**
 * A TCP stream that uses the ring while that pays, and is the adapter's channel otherwise.
 *
 * - `direct`: the adapter receives. Every stream starts so.
 * - `ring`: a receive is in the ring.
 * - `leaving`: that receive is being cancelled, and may still bring bytes. `direct` follows.
 *
 * `RingRule` says when a stream enters and leaves, and which sends go through the ring. A stream also leaves whenever its
 * owner stops receiving.
 */
export class RingChannel extends AdapterChannel implements RingClient, RuledStream {
  private state: 'direct' | 'ring' | 'leaving' = 'direct';
  /** What is to follow once the stream is `direct` again. */
  private afterwards: 'receive' | 'report stop' | 'nothing' | 'close' = 'receive';
  private requests = 0;
  lastReadAt = 0;
  dissent = 0;
  surplus = 0;

  constructor(
    context: AdapterContext,
    handle: Handle,
    private readonly rule: RingRule,
  ) {
    super(context, handle, 'tcp');
  }

  override startReceiving(): void {
    this.rule.forgetSurplus(this);
    super.startReceiving();
  }

  override stopReceiving(): boolean {
    if (this.state === 'direct') return super.stopReceiving();
    if (this.afterwards === 'receive') this.afterwards = 'report stop';
    this.leave();
    return false;
  }

  override send(bytes: Uint8Array, start: number, length: number): Result {
    if (!this.rule.sendsOnRing(length, this.state === 'ring')) return super.send(bytes, start, length);
    this.requests |= SEND;
    this.rule.ring.join(this.handle, this);
    this.rule.ring.send(this.handle, bytes, start, length);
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
    if (result > 0 && this.afterwards !== 'close') {
      if (this.afterwards !== 'receive') this.rule.addSurplus(this, result);
      else if (!this.rule.wantsRing(this, result, true)) this.leave();
      super.deliver(result, payload, start);
    }
    if (more) return;
    // Reaping has given every buffer back, except on the basic tier, where each waiting receive keeps one.
    const mayGoOn = result > 0 || (result === NO_BUFFERS && this.rule.ring.isMultishot);
    if (!mayGoOn) this.state = 'leaving';
    this.requests &= ~RECEIVE;
    if (result <= 0 && !PASSING_FAILURES.includes(result) && this.afterwards !== 'close') {
      this.afterwards = 'nothing';
      this.events.receiveEnded(result);
    }
    this.proceed();
  }

  sendCompleted(result: Result): void {
    this.requests &= ~SEND;
    if (this.afterwards !== 'close') this.events.sent(this.afterWrite(result));
    else this.closeHandle();
  }

  cancelCompleted(): void {
    this.requests &= ~CANCEL;
    this.proceed();
  }

  protected override deliver(result: Result, bytes: Uint8Array, start: number): void {
    // The readiness style makes its own calls, which the ring could only add to.
    if (result > 0 && this.isReceiving && this.watched === 0 && this.rule.wantsRing(this, result, false)) {
      super.stopReceiving();
      this.state = 'ring';
      this.afterwards = 'receive';
      this.rule.ring.join(this.handle, this);
      this.proceed();
    }
    super.deliver(result, bytes, start);
  }

  protected override unlessCauseIsComing(result: Result): Result {
    if (result !== BROKEN_PIPE || !(this.requests & RECEIVE)) return super.unlessCauseIsComing(result);
    this.leave();
    return WOULD_BLOCK;
  }

  protected override unlessSendKnowsBetter(result: Result): Result {
    return result === 0 && this.requests & SEND ? WOULD_BLOCK : result;
  }

  /** A request in the ring keeps the socket open, and a queued one would reach whatever took its number. */
  protected override closeHandle(): void {
    this.afterwards = 'close';
    this.leave();
    if (this.state !== 'direct' || this.requests !== 0) return;
    this.rule.forgetSurplus(this);
    this.rule.ring.forget(this.handle);
    super.closeHandle();
  }

  /** Makes the next request that the state calls for, or finishes leaving once none is left. */
  private proceed(): void {
    if (this.requests & CANCEL || this.state === 'direct') return;
    if (this.state === 'ring') {
      this.requests |= RECEIVE;
      this.rule.ring.receive(this.handle);
    } else if (this.requests & RECEIVE) {
      // A cancellation can miss a receive that is just being woken, so this may take more than one.
      this.requests |= CANCEL;
      this.rule.ring.cancelReceive(this.handle);
    } else {
      this.state = 'direct';
      if (this.afterwards === 'close') this.closeHandle();
      else if (this.afterwards === 'receive') super.startReceiving();
      else if (this.afterwards === 'report stop') this.events.receiveStopped();
    }
  }
}
