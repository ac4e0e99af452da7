import type { Options } from '../api/common.js';
import type { Timer } from '../api/loop.js';
import { throwLater } from '../reporting.js';
import { checkDuration, checkType } from '../validate.js';
import { currentContext } from './context.js';
import { type Deadline, deadline, type Lane } from './deadlines.js';
import type { Engine } from './engine.js';
import { Operation } from './operation.js';
import { LoopResource } from './resource.js';

const done = Promise.resolve();

/** `loop.timer`. It is on the loop's list only while it runs, so that one that has fired can be collected. */
export class LoopTimer extends LoopResource implements Timer, Deadline {
  // It is its own deadline: with many timers, each further object is another cache miss.
  due = 0;
  order = 0;
  lane: Lane | undefined;
  earlier: Deadline | undefined;
  later: Deadline | undefined;
  private closed = false;
  private readonly context = currentContext();

  constructor(
    engine: Engine,
    private readonly ms: number,
    private readonly callback: () => void,
  ) {
    super(engine);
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
    if (this.closed || this.engine.closed) return this;
    const wasRunning = this.lane !== undefined;
    this.engine.deadlines.start(this, this.ms);
    if (wasRunning) return this;
    this.hold();
    this.register();
    return this;
  }

  expire(): void {
    this.leave();
    this.engine.counters.events++;
    try {
      this.context.runInAsyncScope(this.callback);
    } catch (error) {
      throwLater(error);
    }
  }

  close(): Promise<void> {
    this.closed = true;
    if (this.lane === undefined) return done;
    this.engine.deadlines.stop(this);
    this.leave();
    return done;
  }

  private leave(): void {
    this.release();
    this.unregister();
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
