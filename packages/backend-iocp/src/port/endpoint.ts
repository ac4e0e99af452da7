import { type Address, type Awaitable, ERROR, type Failure, HANGUP, type Handle } from '@anyloop/core';
import type { Armable, Completion, CompletionPort, Issue } from './completion-port.js';

/** What a handle stands for: the reactor's interest in it, and the operations that must end before it may close. */
export abstract class Endpoint implements Armable {
  protected interest = 0;
  protected closing = false;
  private readonly operations: number[] = [];
  private onDrained: (() => void) | undefined;

  constructor(
    protected readonly port: CompletionPort,
    readonly handle: Handle,
  ) {}

  abstract localAddress(): Address | Failure;

  setInterest(interest: number): void {
    this.interest = interest;
    if (interest !== 0) this.port.armLater(this);
  }

  arm(): void {
    if (this.closing) return;
    if (this.reportable(this.knownEvents())) this.port.inNextBatch(() => this.report(this.knownEvents()));
    this.startWaiting();
  }

  /** Closing a socket under an operation would reset the connection, so the operations are cancelled first. */
  close(): Awaitable<void> {
    this.closing = true;
    this.interest = 0;
    this.port.endpoints.delete(this.handle);
    if (this.operations.length === 0) return this.release();
    this.cancelAll();
    return new Promise((resolve) => {
      this.onDrained = () => resolve(this.release());
    });
  }

  /** The events that hold without asking the kernel. */
  protected abstract knownEvents(): number;

  /** Starts the operations that would bring what is wanted now, unless they are under way. */
  protected abstract startWaiting(): void;

  protected release(): void {
    this.port.release(this.handle);
  }

  /** `done` is not called once the endpoint is closing. */
  protected start(issue: Issue, done: Completion): number {
    const started = this.port.start(issue, (result, id) => {
      this.operations.splice(this.operations.indexOf(id), 1);
      if (!this.closing) done(result, id);
      else if (this.operations.length === 0) this.onDrained?.();
    });
    this.operations.push(started);
    return started;
  }

  protected cancelAll(): void {
    for (const id of this.operations) this.port.cancel(id);
  }

  /** Tells the loop, from a batch, and arms again, which is what makes the report repeat while it holds. */
  protected report(events: number): void {
    if (this.interest === 0) return;
    this.port.armLater(this);
    const reportable = this.reportable(events);
    if (reportable) this.port.loop.ready(this.handle, reportable);
  }

  private reportable(events: number): number {
    return this.interest === 0 ? 0 : events & (this.interest | HANGUP | ERROR);
  }
}
