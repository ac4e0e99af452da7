import { nextTick } from '../host.js';
import { Queue } from '../queue.js';
import { throwLater } from '../reporting.js';
import type { Task } from '../seam/backend.js';
import type { Clock } from '../seam/clock.js';
import type { Counters } from './counters.js';

/** What must reach the kernel. `last` says that the thread may sleep next. */
export type Submit = (last: boolean) => void;

// Work that finishes at once can go on for ever, so a turn gives way after this many rounds or milliseconds.
const MOST_ROUNDS = 32;
const LONGEST_TURN = 2;
/** Operations that could finish at once take a round instead after copying this many bytes. */
const AT_ONCE_BUDGET = 1024 * 1024;
/** What one of them costs besides its copy, as a number of bytes. */
const OPERATION_COST = 1024;

const resolved = Promise.resolve();

/**
 * A turn is a batch of events and all that follows from it without waiting. It runs in rounds: microtasks, then the
 * scheduled tasks, then one submission, until a round finds nothing to do.
 */
export class Turns {
  startedAt = 0;
  private readonly tasks = new Queue<Task>();
  private roundComing = false;
  /** Rounds since the host's loop last had control. */
  private rounds = 0;
  private atOnceBudget = AT_ONCE_BUDGET;
  private running = false;

  constructor(
    private readonly clock: Clock,
    private readonly counters: Counters,
    private readonly submit: Submit,
  ) {}

  batch(deliver: () => void): void {
    this.begin();
    this.rounds = 0;
    const eventsBefore = this.counters.events;
    deliver();
    this.counters.recordBatch(this.counters.events - eventsBefore);
    this.request();
  }

  schedule(task: Task): void {
    if (task.scheduled) return;
    task.scheduled = true;
    this.tasks.push(task);
    this.request();
  }

  /** Whether an operation that need not wait may finish at once. If all did, an `await` loop would never give way. */
  mayFinishAtOnce(bytes = 0): boolean {
    this.atOnceBudget -= OPERATION_COST + bytes;
    if (this.atOnceBudget > 0) return true;
    this.atOnceBudget = AT_ONCE_BUDGET;
    return false;
  }

  /** Resolves in the next round, which is how long work that never waits gives way when the turn's budget is spent. */
  nextRound(): Promise<void> {
    return new Promise((flush) => this.schedule({ scheduled: false, flush }));
  }

  /** Asks for a round, even if there is no task. */
  request(): void {
    if (this.roundComing) return;
    this.roundComing = true;
    resolved.then(this.afterMicrotasks);
  }

  private begin(): void {
    if (this.running) return;
    this.running = true;
    this.startedAt = this.clock.now();
  }

  private end(): void {
    this.submit(true);
    this.running = false;
    this.counters.recordTurn(this.clock.now() - this.startedAt);
  }

  /** A tick that a microtask asks for runs once there are no microtasks left. */
  private readonly afterMicrotasks = (): void => nextTick(this.round);

  private readonly round = (): void => {
    this.begin();
    if (this.tasks.length === 0) {
      this.roundComing = false;
      this.end();
    } else if (this.rounds > 0 && this.isOverBudget()) {
      this.end();
      this.clock.defer(this.resume);
    } else {
      this.runTasks();
    }
  };

  private isOverBudget(): boolean {
    return this.rounds >= MOST_ROUNDS || this.clock.now() - this.startedAt > LONGEST_TURN;
  }

  private readonly resume = (): void => {
    this.rounds = 0;
    this.round();
  };

  private runTasks(): void {
    const { tasks } = this;
    this.rounds++;
    for (let left = tasks.length; left > 0; left--) {
      const task = tasks.shift() as Task;
      task.scheduled = false;
      try {
        task.flush();
      } catch (error) {
        // A faulty backend's exception must not cost the other sockets their turn.
        throwLater(error);
      }
    }
    try {
      this.submit(false);
    } finally {
      resolved.then(this.afterMicrotasks);
    }
  }
}
