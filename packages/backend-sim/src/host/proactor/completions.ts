import type { LoopPort } from '@anyloop/core';
import { type Process, WAKE_UP } from '../process.js';

/** The chance that a batch leaves some completions for the next, as when a real one's array is full. */
const PARTIAL_BATCH = 0.2;

/** A completion queue: what the kernel has finished waits here, in order, until the process next runs. */
export class Completions {
  readonly #process: Process;
  readonly #port: LoopPort;
  readonly #waiting: (() => void)[] = [];

  constructor(process: Process, port: LoopPort) {
    this.#process = process;
    this.#port = port;
  }

  post(deliver: () => void): void {
    if (this.#waiting.push(deliver) === 1) this.#process.turnAfter(WAKE_UP, this.#wake);
  }

  readonly #wake = (): void => {
    const { random } = this.#process.machine.world;
    const { length } = this.#waiting;
    const batch = this.#waiting.splice(0, random.chance(PARTIAL_BATCH) ? random.integer(1, length) : length);
    if (this.#waiting.length > 0) this.#process.turnAfter(WAKE_UP, this.#wake);
    this.#port.batch(() => {
      for (const deliver of batch) if (this.#process.isAlive) deliver();
    });
  };
}
