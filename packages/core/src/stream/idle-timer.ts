import { Timeout } from '../engine/deadlines.js';
import type { Engine } from '../engine/engine.js';
import type { Channel } from '../seam/channel.js';

/** How often, within one timeout, the kernel is asked whether the peer has taken any of what it holds. */
const LOOKS_PER_TIMEOUT = 4;

/** What an idle timer needs of its stream. */
export interface IdleTimerHost {
  readonly engine: Engine;
  readonly channel: Channel | undefined;
  readonly bytesWritten: number;
}

/**
 * Rings once no byte has moved for `ms`, and again after each later silence. A slow peer can take minutes to drain the
 * kernel's buffer before there is room for a write, so bytes that leave that buffer count as movement too.
 */
export class IdleTimer extends Timeout {
  private lastMoved = 0;
  /** What had been written, and how much of it the kernel still held, at the last look. */
  private written = 0;
  private unacknowledged = 0;

  constructor(
    private readonly stream: IdleTimerHost,
    private readonly ms: number,
    private readonly ring: () => void,
  ) {
    super();
    this.touch();
  }

  /** Notes movement. A running timer is left as it is, and goes on when it finds that it is too early. */
  touch(): void {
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
    if (this.hasDrained()) this.lastMoved = now;
    const left = this.lastMoved + this.ms - now;
    // Rounding can leave a remainder too small for a clock to pass.
    if (left > 1e-6) deadlines.start(this, Math.min(left, this.ms / LOOKS_PER_TIMEOUT));
    else this.ring();
  }

  private hasDrained(): boolean {
    const { channel, bytesWritten } = this.stream;
    const before = this.unacknowledged;
    if (bytesWritten === this.written && before === 0) return false;
    this.written = bytesWritten;
    this.unacknowledged = Math.max(channel?.unacknowledged() ?? 0, 0);
    return this.unacknowledged !== before;
  }
}
