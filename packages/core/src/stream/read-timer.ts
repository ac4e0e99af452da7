import { Timeout } from '../engine/deadlines.js';
import type { Engine } from '../engine/engine.js';

/** What a read timer needs of its stream. */
export interface ReadTimerHost {
  readonly engine: Engine;
  readonly reader: { readonly isIdle: boolean; readonly outcome: unknown };
  giveUpOnPeer(code: string, syscall: string, reason: string): void;
}

/** The `readTimeout` option. Input only notes the time, and the timer goes on when it finds that it is too early. */
export class ReadTimer extends Timeout {
  private lastInput = 0;

  constructor(
    private readonly stream: ReadTimerHost,
    private readonly ms: number,
  ) {
    super();
    this.touch();
    stream.engine.deadlines.start(this, ms);
  }

  touch(): void {
    this.lastInput = this.stream.engine.clock.now();
  }

  stop(): void {
    this.stream.engine.deadlines.stop(this);
  }

  expire(): void {
    const { stream, ms } = this;
    // A peer that has finished owes no more input, and one that the program is holding back cannot be heard.
    if (stream.reader.outcome !== undefined) return;
    if (stream.reader.isIdle) this.touch();
    const left = this.lastInput + ms - stream.engine.clock.now();
    // Rounding can leave a remainder too small for a clock to pass.
    if (left > 1e-6) stream.engine.deadlines.start(this, left);
    else stream.giveUpOnPeer('ETIMEDOUT', 'read', `no input for ${ms} ms (readTimeout)`);
  }
}
