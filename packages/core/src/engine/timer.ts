import type { Options } from '../api/common.js';
import type { Timer } from '../api/loop.js';
import { throwLater } from '../reporting.js';
import { checkDuration, checkType } from '../validate.js';
import { Context } from './context.js';
import { type Deadline, deadline, type Lane } from './deadlines.js';
import type { Engine } from './engine.js';
import { countHold, setReferenced } from './holds.js';
import { announceClose, announceOpen, labelOf, type Opened } from './opened.js';
import { Operation } from './operation.js';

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
  holds = 0;
  referenced = true;
  /** A context is destroyed when the timer stops, so one that is refreshed after that gets another. */
  private context: Context | undefined = this;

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
    this.context ??= this.runInAsyncScope(() => new Context());
    countHold(this, true);
    announceOpen(this, this);
    return this;
  }

  holdingChanged(holding: boolean): void {
    countHold(this.engine, holding);
  }

  ref(): this {
    return setReferenced(this, true);
  }

  unref(): this {
    return setReferenced(this, false);
  }

  expire(): void {
    const callback = this.callback as () => void;
    const context = this.context as Context;
    this.stopped();
    this.engine.counters.events++;
    try {
      context.runInAsyncScope(callback);
    } catch (error) {
      throwLater(error);
    }
    if (this.lane === undefined) this.destroyContext();
  }

  close(): Promise<void> {
    this.callback = undefined;
    if (this.lane === undefined) return done;
    this.engine.deadlines.stop(this);
    this.stopped();
    this.destroyContext();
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

  private stopped(): void {
    countHold(this, false);
    announceClose(this, this);
  }

  private destroyContext(): void {
    this.context?.emitDestroy();
    this.context = undefined;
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
