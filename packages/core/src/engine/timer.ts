import type { Options } from '../api/common.js';
import type { Timer } from '../api/loop.js';
import { throwLater } from '../reporting.js';
import { checkDuration, checkType } from '../validate.js';
import { Context } from './context.js';
import { type Deadline, deadline, type Lane } from './deadlines.js';
import type { Engine } from './engine.js';
import { Operation } from './operation.js';
import { announceClose, announceOpen, labelOf, type Opened } from './resource.js';

const done = Promise.resolve();

/**
 * `loop.timer`. With many timers each further object is another cache miss, so it is its own async context and its own
 * deadline, and the loop knows it only through that deadline.
 */
export class LoopTimer extends Context implements Timer, Deadline, Opened {
  due = 0;
  order = 0;
  lane: Lane | undefined = undefined;
  earlier: Deadline | undefined = undefined;
  later: Deadline | undefined = undefined;
  private referenced = true;

  constructor(
    private readonly engine: Engine,
    private readonly ms: number,
    /** Gone once it is closed. */
    private callback: (() => void) | undefined,
  ) {
    super();
    checkDuration('ms', ms);
    checkType('callback', callback, 'function');
    engine.checkOpen('timer');
    this.refresh();
  }

  get kind(): 'timer' {
    return 'timer';
  }

  get holdsProcess(): boolean {
    return this.referenced && this.lane !== undefined;
  }

  describe(): string {
    return `${this.ms} ms`;
  }

  waitingFor(): string[] {
    return ['timer'];
  }

  refresh(): this {
    const { engine } = this;
    if (this.callback === undefined || engine.closed) return this;
    const wasRunning = this.lane !== undefined;
    engine.deadlines.start(this, this.ms);
    if (wasRunning) return this;
    if (this.referenced) engine.addHolders(1);
    announceOpen(this);
    return this;
  }

  ref(): this {
    if (!this.referenced && this.lane !== undefined) this.engine.addHolders(1);
    this.referenced = true;
    return this;
  }

  unref(): this {
    if (this.holdsProcess) this.engine.addHolders(-1);
    this.referenced = false;
    return this;
  }

  expire(): void {
    const callback = this.callback as () => void;
    this.leave();
    this.engine.counters.events++;
    try {
      this.runInAsyncScope(callback);
    } catch (error) {
      throwLater(error);
    }
  }

  close(): Promise<void> {
    this.callback = undefined;
    if (this.lane === undefined) return done;
    this.engine.deadlines.stop(this);
    this.leave();
    return done;
  }

  closeWithLoop(): Promise<void> {
    return this.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  [Symbol.for('nodejs.util.inspect.custom')](): string {
    return labelOf(this);
  }

  private leave(): void {
    if (this.referenced) this.engine.addHolders(-1);
    announceClose(this);
  }
}

/** `loop.sleep`. */
export function sleep(engine: Engine, ms: number, options: Options | undefined): Promise<void> {
  checkDuration('ms', ms);
  const operation = new Operation<void>(engine, 'sleep', undefined, options);
  const end = deadline(() => operation.wait.resolve());
  operation.cleanUp = () => engine.deadlines.stop(end);
  engine.deadlines.start(end, ms);
  return operation.wait.promise;
}
