// The kernel never says when a peer has acknowledged everything, so whoever must know has to ask from time to time.
import { Timeout } from '../engine/deadlines.js';
import type { Engine } from '../engine/engine.js';

// All in milliseconds.
/** How long a peer may take nothing before bytes that it has not acknowledged are given up. */
export const PATIENCE = 30_000;
/** The same where the bytes have probably arrived, or their sender has said that they need not be waited for. */
export const SHORT_PATIENCE = 2_000;
const FIRST_INTERVAL = 4;
const LONGEST_INTERVAL = 250;

/** Calls `check` at growing intervals for as long as that asks for more, and keeps the time since the last progress. */
export class DeliveryPoll extends Timeout {
  startedAt = 0;
  private interval = 0;
  private progress = Number.NaN;
  private lastProgress = 0;

  constructor(
    private readonly engine: Engine,
    readonly expire: () => void,
  ) {
    super();
    this.restart();
  }

  /** Takes a number that changes whenever the peer takes bytes, and gives for how long it has stood still. */
  stalledFor(progress: number): number {
    const now = this.engine.clock.now();
    if (progress !== this.progress) this.lastProgress = now;
    this.progress = progress;
    return now - this.lastProgress;
  }

  /** Asks for the next check, within `most` milliseconds. */
  again(most = LONGEST_INTERVAL): void {
    this.interval = Math.min(this.interval * 2, most);
    this.engine.deadlines.start(this, this.interval);
  }

  /** Makes the next check come soon. */
  restart(): void {
    this.startedAt = this.engine.clock.now();
    this.interval = FIRST_INTERVAL / 2;
  }

  stop(): void {
    this.engine.deadlines.stop(this);
  }
}
