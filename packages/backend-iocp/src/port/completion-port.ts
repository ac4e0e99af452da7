import {
  backendUnavailable,
  codeOf,
  deliverBeforeTimeouts,
  type Handle,
  type LoopPort,
  monotonicNow,
  setImmediate,
} from '@anyloop/core';
import { addon, type Win32Result } from '../addon.js';
import { portable } from '../errors.js';

/** Makes the native call that starts operation `id`. */
export type Issue = (portId: number, id: number) => Win32Result;

/** Gets an operation's result, inside a batch. `id` is good for `takeOutput` until this returns. */
export type Finished = (result: Win32Result, id: number) => void;

/** Something that starts its next wait only when the turn is over, since the turn may show that none is needed. */
export interface Armable {
  arm(): void;
}

/** The loop's completion port. A waiter thread blocks on it, and each wake-up delivers one batch. */
export class CompletionPort {
  /** Names the port in native calls. */
  readonly id: number;
  closed = false;
  private readonly packets = new Int32Array(addon.BATCH_SIZE * addon.COMPLETION_WORDS);
  /** By operation id. */
  private readonly callbacks: (Finished | undefined)[] = [];
  private readonly freeIds: number[] = [];
  private nextBatch: (() => void)[] = [];
  private readonly unarmed = new Set<Armable>();
  private readonly resultsAtExit = new Map<number, Win32Result>();
  /** From a wake-up until the thread waits again. */
  private awake = false;
  private readonly stopDeliveringBeforeTimeouts: () => void;

  constructor(readonly loopPort: LoopPort) {
    this.id = addon.openPort(this.onWake);
    if (this.id < 0) {
      const reason = `a completion port could not be made (${codeOf(portable(this.id))})`;
      throw backendUnavailable('iocp', reason, "Close some handles, or use the 'node' backend.");
    }
    addon.arm(this.id);
    this.stopDeliveringBeforeTimeouts = deliverBeforeTimeouts(() => {
      addon.dequeue(this.id, 0);
      this.onWake();
    });
  }

  /** Starts an operation and gives its id. One that finishes at once, and so has no packet, waits for a batch too. */
  start(issue: Issue, done: Finished): number {
    const id = this.freeIds.pop() ?? this.callbacks.length;
    this.callbacks[id] = done;
    const result = issue(this.id, id);
    if (result !== addon.PENDING) this.inNextBatch(() => this.finish(id, result));
    return id;
  }

  /** The operation's callback is still called, and may still get a success. */
  cancel(id: number): void {
    addon.cancel(this.id, id);
  }

  /** Closes a handle that no operation is using. */
  release(handle: Handle): void {
    addon.release(this.id, handle);
  }

  inNextBatch(task: () => void): void {
    if (this.nextBatch.push(task) === 1 && !this.awake) addon.wake(this.id);
  }

  armLater(armable: Armable): void {
    this.unarmed.add(armable);
    if (!this.awake) this.loopPort.requestFlush();
  }

  flush(): void {
    if (!this.awake && !this.closed) this.armAll();
  }

  /** Finishes operation `id` if it ends within `milliseconds`, and no other, since no handler may run any more. */
  finishAtExit(id: number, milliseconds: number): void {
    const { resultsAtExit } = this;
    const deadline = monotonicNow() + milliseconds;
    for (let left = milliseconds; left >= 0 && !resultsAtExit.has(id); left = deadline - monotonicNow() - 1) {
      addon.dequeue(this.id, Math.ceil(left));
      this.collect((each, result) => resultsAtExit.set(each, result));
    }
    const result = resultsAtExit.get(id);
    if (resultsAtExit.delete(id)) this.finish(id, result as Win32Result);
  }

  /** Cancels what is under way, waits for the kernel to let go of it, and closes every handle. */
  close(): void {
    if (this.closed) return;
    this.closed = true;
    this.stopDeliveringBeforeTimeouts();
    addon.closePort(this.id);
  }

  private readonly onWake = (): void => {
    if (this.closed) return;
    this.awake = true;
    // Waiting again at once would let a busy port wake JavaScript over and over before Node's timers get a turn.
    setImmediate(this.sleep);
    this.loopPort.batch(this.deliver);
  };

  private readonly deliver = (): void => {
    const { nextBatch } = this;
    this.nextBatch = [];
    for (const task of nextBatch) task();
    this.collect(this.finish);
  };

  private collect(take: (id: number, result: Win32Result) => void): void {
    const { packets } = this;
    const stride = addon.COMPLETION_WORDS;
    const end = addon.collect(this.id, packets) * stride;
    for (let at = 0; at < end; at += stride) take(packets[at] as number, packets[at + 1] as number);
  }

  private readonly sleep = (): void => {
    if (this.closed) return;
    this.armAll();
    this.awake = false;
    if (this.nextBatch.length > 0) addon.wake(this.id);
    addon.arm(this.id);
  };

  private armAll(): void {
    for (const armable of this.unarmed) {
      this.unarmed.delete(armable);
      armable.arm();
    }
  }

  private readonly finish = (id: number, result: Win32Result): void => {
    const done = this.callbacks[id] as Finished;
    this.callbacks[id] = undefined;
    done(result, id);
    this.freeIds.push(id);
  };
}
