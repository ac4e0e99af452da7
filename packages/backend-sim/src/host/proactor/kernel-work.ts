import type { Handle } from '@anyloop/core';
import type { Range } from '../../engine/random.js';
import { TICK } from '../../engine/scheduler.js';
import type { KernelSocket } from '../../net/socket.js';
import type { Process } from '../process.js';

/** How long the kernel takes to act on a request or on an arrival. A cancellation can lose the race in this time. */
const REACTION: Range = { min: TICK, max: 0.05 };

/** The kernel's side of one socket's operations. It runs `work` a little after each request, and after each change. */
export class KernelWork {
  readonly #process: Process;
  readonly #socket: KernelSocket;
  readonly #work: () => void;
  #isScheduled = false;

  constructor(process: Process, handle: Handle, work: () => void) {
    this.#process = process;
    this.#socket = process.sockets.get(handle) as KernelSocket;
    this.#work = work;
  }

  /** Has `work` run soon, and again whenever the socket changes, until `rest`. */
  request(): void {
    this.#socket.onChange = this.#schedule;
    this.#schedule();
  }

  rest(): void {
    this.#socket.onChange = undefined;
  }

  /** Whether a call in that direction would do something. */
  isReady(direction: number): boolean {
    return (this.#socket.poll(direction) & direction) !== 0;
  }

  readonly #schedule = (): void => {
    if (this.#isScheduled) return;
    this.#isScheduled = true;
    const { scheduler, random } = this.#process.machine.world;
    scheduler.after(random.within(REACTION), () => {
      this.#isScheduled = false;
      if (this.#process.isAlive && this.#socket.onChange === this.#schedule) this.#work();
    });
  };
}
