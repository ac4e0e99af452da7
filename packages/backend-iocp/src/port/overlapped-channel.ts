import { type ChannelEvents, type Handle, IN_FLIGHT, type Result, startTimeout, WOULD_BLOCK } from '@anyloop/core';
import { addon } from '../addon.js';
import { portable } from '../errors.js';
import type { Armable, CompletionPort, Issue } from './completion-port.js';
import { Operations } from './operations.js';

const scratch = new Uint8Array(256 * 1024);

/**
 * What the channels of TCP connections and of pipes share.
 *
 * Cancelling an overlapped read can lose what it has read, so a buffer given to one would be stuck there until the peer
 * sent something. The read that waits is therefore an empty one, and the bytes are fetched once it completes.
 */
export abstract class OverlappedChannel implements Armable {
  events!: ChannelEvents;
  protected readonly operations: Operations;
  protected awaitingData = false;
  /** The operation of the send in flight. */
  protected sending: number | undefined;
  /** How many milliseconds a send that the kernel has room for may take to complete. */
  protected readonly sendDelay: number = 0;
  private receiving = false;
  private stopStallTimer: (() => void) | undefined;

  constructor(
    protected readonly completionPort: CompletionPort,
    readonly handle: Handle,
  ) {
    this.operations = new Operations(completionPort);
  }

  abstract tryReceive(buffer: Uint8Array): Result;

  startReceiving(): void {
    this.receiving = true;
    this.completionPort.armLater(this);
  }

  /** An empty read takes nothing, so it may stay. */
  stopReceiving(): boolean {
    this.receiving = false;
    return true;
  }

  close(_how: 'close' | 'reset'): void {
    this.receiving = false;
    this.stopStallTimer?.();
    this.operations.drain(() => this.release());
  }

  /** A send that has completed must be answered, or the writes behind it would never be tried. */
  flushAtExit(): void {
    if (this.sending !== undefined) this.completionPort.finishAtExit(this.sending, this.sendDelay);
  }

  arm(): void {
    if (!this.receiving || this.awaitingData) return;
    this.awaitingData = true;
    this.awaitData();
  }

  /** Arranges for one call of `fetch`, when there may be something to read. */
  protected abstract awaitData(): void;

  /** Reads once, which is fair to other channels. `awaited` is 0, or why the wait for data failed. */
  protected fetch(awaited: Result): void {
    this.awaitingData = false;
    if (!this.receiving) return;
    const result = this.tryReceive(scratch);
    if (result > 0) {
      this.events.received(scratch, 0, result);
    } else if (result !== WOULD_BLOCK || awaited < 0) {
      this.receiving = false;
      this.events.receiveEnded(result === WOULD_BLOCK ? awaited : result);
    }
    if (this.receiving) this.completionPort.armLater(this);
  }

  /** Starts an overlapped send, and answers as `Channel.send` does. */
  protected startSend(issue: Issue): Result {
    let issued = 0;
    const operation = this.operations.start(
      (portId, id) => (issued = issue(portId, id)),
      (result) => {
        if (issued !== addon.PENDING) return;
        this.sending = undefined;
        this.stopStallTimer?.();
        this.events.sent(portable(result));
      },
    );
    if (issued !== addon.PENDING) return portable(issued);
    this.sending = operation;
    if (this.sendDelay === 0) this.events.sendStalled();
    else this.stopStallTimer = startTimeout(this.sendDelay, () => this.events.sendStalled());
    return IN_FLIGHT;
  }

  protected release(): void {
    this.completionPort.release(this.handle);
    this.events.released();
  }
}
