import { Timeout } from '../engine/deadlines.js';
import type { Engine } from '../engine/engine.js';
import type { Channel } from '../seam/channel.js';
import type { Monitor } from './monitor.js';
import type { Reader } from './read/reader.js';

/** How often, within one timeout, a timer looks for activity that nobody reports to it. */
const LOOKS_PER_TIMEOUT = 4;

/** What these timers need of their stream. */
interface TimedStream {
  readonly engine: Engine;
  readonly channel: Channel | undefined;
  readonly reader: Reader;
  readonly bytesWritten: number;
}

/**
 * Calls `onIdle` once no byte has moved for `ms`, and again after each later silence. Movement only notes the time, and
 * the timer goes on when it finds that it is too early.
 */
export class IdleTimer extends Timeout implements Monitor {
  private lastMoved = 0;
  /** What had been written, and how much of it the kernel still held, at the last look. */
  private written = 0;
  private unacknowledged = 0;

  constructor(
    protected readonly stream: TimedStream,
    private readonly ms: number,
    private readonly onIdle: () => void,
  ) {
    super();
    this.moved(true);
  }

  moved(_isInput: boolean): void {
    const { clock, deadlines } = this.stream.engine;
    this.lastMoved = clock.now();
    if (!this.isRunning) deadlines.start(this, this.ms / LOOKS_PER_TIMEOUT);
  }

  stop(): void {
    this.stream.engine.deadlines.stop(this);
  }

  expire(): void {
    const { clock, deadlines } = this.stream.engine;
    const now = clock.now();
    if (this.isExcused()) this.lastMoved = now;
    const left = this.lastMoved + this.ms - now;
    // Rounding can leave a remainder too small for a clock to pass.
    if (left > 1e-6) deadlines.start(this, Math.min(left, this.ms / LOOKS_PER_TIMEOUT));
    else this.onIdle();
  }

  /** A slow peer can take minutes to make room for a write, so bytes that leave the kernel's buffer are movement too. */
  protected isExcused(): boolean {
    const { channel, bytesWritten } = this.stream;
    const before = this.unacknowledged;
    if (bytesWritten === this.written && before === 0) return false;
    this.written = bytesWritten;
    this.unacknowledged = Math.max(channel?.unacknowledged() ?? 0, 0);
    return this.unacknowledged !== before;
  }
}

/** The timer of the `readTimeout` option, for which only input counts. */
export class ReadTimer extends IdleTimer {
  readonly needsInput = true;

  override moved(isInput: boolean): void {
    if (isInput) super.moved(isInput);
  }

  /** A peer that has finished owes no more input. */
  override expire(): void {
    if (this.stream.reader.outcome === undefined) super.expire();
  }

  /** A peer that the program is holding back cannot be heard. */
  protected override isExcused(): boolean {
    return this.stream.reader.isIdle;
  }
}
