import type { Address } from '../api/common.js';
import { Subscription } from '../engine/interests.js';
import type { Task } from '../seam/backend.js';
import type { Channel } from '../seam/channel.js';
import { type Awaitable, type Failure, failureOf, type Result, WOULD_BLOCK } from '../seam/errno.js';
import type { AcceptChannel, AcceptEvents } from '../seam/proactor.js';
import { READABLE } from '../seam/reactor.js';
import type { Handle } from '../seam/system.js';
import type { AdapterContext } from './channel.js';

/** Failures that belong to one connection, which went away before it was accepted. */
const CONNECTION_GONE = new Set(
  'ECONNABORTED ECONNRESET EPROTO ENOPROTOOPT EHOSTDOWN ENONET ENETDOWN ENETUNREACH EHOSTUNREACH ETIMEDOUT'
    .split(' ')
    .map(failureOf),
);
const LARGEST_QUOTA = 256;

/**
 * Accepts when the reactor says that a client waits. An accept that finds nothing costs nearly as much as one that
 * succeeds, so each event allows a quota of them, which grows while it is used up and falls to what was really
 * waiting. That also keeps a flood of clients from taking the whole turn.
 */
export class AdapterAcceptChannel extends Subscription implements AcceptChannel, Task {
  events = undefined as unknown as AcceptEvents;
  scheduled = false;
  private quota = 1;
  /** What is left of the last event's quota. */
  private credit = 0;

  constructor(
    private readonly context: AdapterContext,
    handle: Handle,
    readonly address: Address,
    private readonly channelFor: (handle: Handle) => Channel,
  ) {
    super(handle);
  }

  startAccepting(): void {
    this.context.port.interests.set(this, READABLE);
    if (this.credit > 0) this.context.port.schedule(this);
  }

  stopAccepting(): void {
    this.context.port.interests.set(this, 0);
  }

  tryAccept(): Channel | Failure {
    for (let attempt = 0; attempt < LARGEST_QUOTA; attempt++) {
      const result = this.context.system.accept(this.handle);
      if (result >= 0) return this.channelFor(result);
      if (!CONNECTION_GONE.has(result)) return result;
    }
    return WOULD_BLOCK;
  }

  duplicate(): Result {
    return this.context.system.duplicate?.(this.handle) ?? failureOf('ENOTSUP');
  }

  close(): Awaitable<void> {
    this.context.port.interests.drop(this.handle);
    return this.context.system.close(this.handle);
  }

  ready(_events: number, failure?: Failure): void {
    this.credit = failure === undefined ? Math.floor(this.quota) : 0;
    if (failure === undefined) this.flush();
    else this.events.accepted(failure);
  }

  /** As a task: accepts what is left of the quota. */
  flush(): void {
    while (this.credit > 0 && this.interest !== 0) {
      const result = this.tryAccept();
      if (result === WOULD_BLOCK) this.quota = Math.max(Math.floor(this.quota) - this.credit, 1);
      if (typeof result === 'number') this.credit = 0;
      else if (--this.credit === 0) this.quota = Math.min(this.quota * 1.25, LARGEST_QUOTA);
      if (result !== WOULD_BLOCK) this.events.accepted(result);
    }
  }
}
