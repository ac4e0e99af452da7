import { MessageChannel } from 'node:worker_threads';
import { type LoopPort, setImmediate, type Task } from '@anyloop/core';

/**
 * Node calls back once per event, and a loop wants batches. So a listener of Node's events only notes what happened
 * and schedules a task here. All tasks run as one batch, right after Node's poll phase, and share its cost.
 */
export class Dispatcher {
  readonly port: LoopPort;
  #tasks: Task[] = [];
  #batchComing = false;
  #doorbell: MessageChannel | undefined;

  constructor(port: LoopPort) {
    this.port = port;
  }

  /** Runs `task` once in the next batch, however often it is asked before then. */
  schedule(task: Task): void {
    this.#enlist(task);
    this.#requestBatch();
  }

  /**
   * As `schedule`, for a task that may repeat for ever, such as reporting a socket that stays ready. A chain of
   * immediates would keep the process alive, and unreferenced immediates do not wake Node. A message on an
   * unreferenced port wakes it without keeping it alive.
   */
  repeat(task: Task): void {
    this.#enlist(task);
    if (this.#batchComing || this.#tasks.length > 1) return;
    if (!this.#doorbell) {
      this.#doorbell = new MessageChannel();
      this.#doorbell.port1.on('message', this.#requestBatch).unref();
    }
    this.#doorbell.port2.postMessage(null);
  }

  close(): void {
    this.#doorbell?.port1.close();
  }

  #enlist(task: Task): void {
    if (task.scheduled) return;
    task.scheduled = true;
    this.#tasks.push(task);
  }

  readonly #requestBatch = (): void => {
    if (this.#batchComing) return;
    this.#batchComing = true;
    setImmediate(this.#runBatch);
  };

  readonly #runBatch = (): void => {
    this.#batchComing = false;
    this.port.batch(this.#runTasks);
  };

  readonly #runTasks = (): void => {
    const tasks = this.#tasks;
    this.#tasks = [];
    for (const task of tasks) {
      task.scheduled = false;
      task.flush();
    }
  };
}
