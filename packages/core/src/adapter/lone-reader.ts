import type { EnginePort } from '../engine/engine.js';
import type { Handle } from '../seam/system.js';

/** A stream counts as alone once it has been the only one to read in this many wake-ups in a row. */
const WAKE_UPS_ALONE = 4;
/** For how many milliseconds a lone stream that always has input may keep the reactor from being asked about others. */
const LONGEST_GUESSING = 1;
/** Guessing delays every other handle, so there is none for this many milliseconds after one of them had an event. */
const CALM_BEFORE_GUESSING = 10;

/** A channel, as `LoneReader` sees it. */
export interface Readable {
  readonly handle: Handle;
  /** Reads if it is receiving, and gives whether that brought anything. */
  readOnce(): boolean;
}

/**
 * While one stream has a loop to itself, a wake-up almost surely means that it has input. Reading it straight away saves
 * asking the reactor, which is one of a message's four system calls. If the guess is wrong, the reactor is asked after all.
 */
export class LoneReader {
  private candidate: Readable | undefined = undefined;
  private wakeUps = 0;
  /** The number of the last batch in which the candidate read, and when the reactor last named it. */
  private lastBatch = 0;
  private namedAt = 0;
  /** When the reactor last reported another handle than the candidate's. */
  private disturbedAt = -Infinity;

  constructor(private readonly port: EnginePort) {}

  /** The reactor has an event for `handle`. */
  reported(handle: Handle): void {
    if (handle !== this.candidate?.handle) this.disturbedAt = this.port.turnStartedAt();
  }

  /** The reactor has named `channel` as the only one to read in this batch. */
  note(channel: Readable): void {
    this.wakeUps =
      channel === this.candidate && this.followsLastRead() ? Math.min(this.wakeUps + 1, WAKE_UPS_ALONE) : 0;
    this.candidate = channel;
    this.lastBatch = this.port.counters.batches;
    this.namedAt = this.port.turnStartedAt();
  }

  is(channel: Readable): boolean {
    return channel === this.candidate && this.wakeUps === WAKE_UPS_ALONE;
  }

  forget(channel: Readable): void {
    if (channel === this.candidate) this.candidate = undefined;
  }

  /** Gives whether a guess has explained the wake-up. */
  guess(): boolean {
    if (this.wakeUps < WAKE_UPS_ALONE || !this.followsLastRead()) return false;
    const now = this.port.turnStartedAt();
    if (now - this.namedAt >= LONGEST_GUESSING || now - this.disturbedAt < CALM_BEFORE_GUESSING) return false;
    if (this.candidate?.readOnce()) this.lastBatch++;
    else this.wakeUps = 0;
    return this.wakeUps > 0;
  }

  /** Any other batch ends the guessing. So the wake-ups that a timeout waits for before it fires do look at all input. */
  private followsLastRead(): boolean {
    return this.port.counters.batches === this.lastBatch + 1;
  }
}
