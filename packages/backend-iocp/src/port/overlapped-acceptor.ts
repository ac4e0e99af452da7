import type { AcceptChannel, AcceptEvents, Address, Channel, Failure, Handle, Result } from '@anyloop/core';
import type { Win32Result } from '../addon.js';
import type { CompletionPort } from './completion-port.js';
import { Operations } from './operations.js';

export const MOST_PENDING_ACCEPTS = 16;

/**
 * What the listeners of TCP ports and of pipes share. Windows accepts into a handle that was made beforehand, and a
 * listener keeps a few such accepts pending.
 */
export abstract class OverlappedAcceptor implements AcceptChannel {
  events!: AcceptEvents;
  private readonly operations: Operations;
  /** The handles that pending accepts will fill. */
  private readonly pending = new Set<Handle>();
  private accepting = false;
  /** Bounds the connections that are accepted while the loop does not ask for any. */
  private mostUnasked: number;
  private acceptedUnasked = 0;

  constructor(
    protected readonly completionPort: CompletionPort,
    readonly handle: Handle,
    readonly address: Address,
    mostUnasked: number,
  ) {
    this.operations = new Operations(completionPort);
    this.mostUnasked = Math.max(mostUnasked, 1);
  }

  startAccepting(): void {
    this.accepting = true;
    this.acceptedUnasked = 0;
    this.replenish();
  }

  stopAccepting(): void {
    this.accepting = false;
  }

  close(): Promise<void> {
    this.accepting = false;
    this.mostUnasked = 0;
    return new Promise((resolve) =>
      this.operations.drain(() => {
        for (const prepared of this.pending) this.discard(prepared);
        this.completionPort.release(this.handle);
        resolve();
      }),
    );
  }

  /** Makes a handle to accept into. */
  protected abstract prepare(): Result;
  protected abstract issueAccept(portId: number, id: number, prepared: Handle): Win32Result;
  /** The connection, or why there is none, or `undefined` if its client has left already. */
  protected abstract conclude(prepared: Handle, result: Win32Result, id: number): Channel | Failure | undefined;

  /** Closes a prepared handle, which may have a client by now. */
  protected discard(prepared: Handle): void {
    this.completionPort.release(prepared);
  }

  protected acceptInto(prepared: Handle): void {
    this.pending.add(prepared);
    this.operations.start(
      (portId, id) => this.issueAccept(portId, id, prepared),
      (result, id) => {
        this.pending.delete(prepared);
        const outcome = this.conclude(prepared, result, id);
        if (typeof outcome !== 'object') this.discard(prepared);
        this.deliver(outcome);
      },
    );
  }

  protected replenish(): void {
    while (this.pending.size < Math.min(MOST_PENDING_ACCEPTS, this.mostUnasked - this.acceptedUnasked)) {
      const prepared = this.prepare();
      if (prepared < 0) {
        // While other accepts are pending, the next of them to end will try again.
        if (this.pending.size === 0) this.completionPort.inNextBatch(() => this.accepting && this.deliver(prepared));
        return;
      }
      this.acceptInto(prepared);
    }
  }

  private deliver(outcome: Channel | Failure | undefined): void {
    if (!this.accepting) this.acceptedUnasked += outcome === undefined ? 0 : 1;
    if (outcome !== undefined) this.events.accepted(outcome);
    this.replenish();
  }
}
