import type { Clock } from '@anyloop/core';
import type { Range } from '../engine/random.js';
import type { Appointment } from '../engine/scheduler.js';
import { type Process, WAKE_UP } from './process.js';

/** A loop gives way only after a long turn, so that is when its work is charged for. */
const LONG_TURN: Range = { min: 0.1, max: 1 };

/** A process's view of virtual time. */
export class SimClock implements Clock {
  readonly #process: Process;
  #alarm: Appointment | undefined;

  constructor(process: Process) {
    this.#process = process;
  }

  now(): number {
    return this.#process.machine.world.scheduler.now;
  }

  setAlarm(time: number, ring: () => void): void {
    this.#alarm?.cancel();
    if (time === Infinity) return;
    // An alarm that is due still takes a wake-up, or polling with `sleep(0)` would stop time.
    this.#alarm = time > this.now() ? this.#process.turnAt(time, ring) : this.#process.turnAfter(WAKE_UP, ring);
  }

  defer(callback: () => void): void {
    this.#process.turnAfter(LONG_TURN, callback);
  }

  /** A run lasts as long as its test does, whatever the loops hold. */
  hold(): void {}
}
