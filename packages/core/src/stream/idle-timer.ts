import { deadline } from '../engine/deadlines.js';
import { systemError } from '../errors.js';
import type { Stream } from './stream.js';

/** The `idleTimeout` option. Activity only notes the time; the deadline moves when it turns out to be too early. */
export class IdleTimer {
  private readonly deadline = deadline(() => this.expire());
  private lastActive: number;

  constructor(
    private readonly stream: Stream,
    private readonly ms: number,
  ) {
    this.lastActive = stream.engine.clock.now();
    stream.engine.deadlines.start(this.deadline, ms);
  }

  touch(): void {
    this.lastActive = this.stream.engine.clock.now();
  }

  stop(): void {
    this.stream.engine.deadlines.stop(this.deadline);
  }

  expire(): void {
    const { stream, ms } = this;
    const end = this.lastActive + ms;
    const now = stream.engine.clock.now();
    if (end > this.deadline.due && end > now) stream.engine.deadlines.start(this.deadline, end - now);
    else stream.lose(systemError('ETIMEDOUT', 'read', stream.remoteAddress, `idle for ${ms} ms (idleTimeout)`));
  }
}
