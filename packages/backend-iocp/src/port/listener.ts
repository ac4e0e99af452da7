import { type Failure, type Handle, READABLE, type Result, WOULD_BLOCK } from '@anyloop/core';
import type { Win32Result } from '../addon.js';
import type { CompletionPort } from './completion-port.js';
import { Endpoint } from './endpoint.js';

const MOST_PENDING_ACCEPTS = 16;

/**
 * Windows accepts into a handle that was made beforehand. A listener keeps a few such accepts pending, and is readable
 * while a finished one waits to be taken.
 */
export abstract class Listener<Stream extends Endpoint = Endpoint> extends Endpoint {
  private readonly pending = new Set<Handle>();
  private readonly accepted: Stream[] = [];
  private failure: Failure | 0 = 0;

  /** `capacity` bounds the connections that are pending or accepted, and not yet taken. */
  constructor(
    port: CompletionPort,
    handle: Handle,
    private readonly capacity: number,
  ) {
    super(port, handle);
  }

  accept(): Stream | Failure {
    const stream = this.accepted.shift();
    const { failure } = this;
    if (stream === undefined) this.failure = 0;
    this.startWaiting();
    if (this.failure) this.port.armLater(this);
    return stream ?? (failure || WOULD_BLOCK);
  }

  /** Makes a handle to accept into. */
  protected abstract prepare(): Result;
  protected abstract issueAccept(port: number, id: number, prepared: Handle): Win32Result;
  /** The connection, or why there is none. `WOULD_BLOCK` says that the client has left, which is no news. */
  protected abstract conclude(prepared: Handle, result: Win32Result, id: number): Stream | Failure;

  protected knownEvents(): number {
    return this.accepted.length > 0 || this.failure ? READABLE : 0;
  }

  protected startWaiting(): void {
    const room = Math.min(MOST_PENDING_ACCEPTS, Math.max(this.capacity, 1) - this.accepted.length);
    while (!this.failure && this.pending.size < room) {
      const prepared = this.prepare();
      if (prepared >= 0) this.acceptInto(prepared);
      else this.failure = prepared;
    }
  }

  protected acceptInto(prepared: Handle): void {
    this.pending.add(prepared);
    this.start(
      (port, id) => this.issueAccept(port, id, prepared),
      (result, id) => {
        this.pending.delete(prepared);
        const outcome = this.conclude(prepared, result, id);
        if (typeof outcome !== 'number') {
          this.accepted.push(outcome);
        } else {
          this.port.release(prepared);
          if (outcome !== WOULD_BLOCK) this.failure = outcome;
        }
        this.startWaiting();
        this.report(this.knownEvents());
      },
    );
  }

  protected override release(): void {
    for (const handle of [...this.pending, ...this.accepted.map((stream) => stream.handle)]) this.discard(handle);
    super.release();
  }

  /** Closes a handle that nobody took, and that may have a client. */
  protected discard(handle: Handle): void {
    this.port.release(handle);
  }
}
