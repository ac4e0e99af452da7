import type { Clock } from '@anyloop/core';
import { type Appointment, TICK } from '../engine/scheduler.js';
import { type Process, WAKE_UP } from './process.js';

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
    // Even an alarm that is due takes a tick, or polling with `sleep(0)` would stop time.
    if (time !== Infinity) this.#alarm = this.#process.turnAt(Math.max(time, this.now() + TICK), ring);
  }

  defer(callback: () => void): void {
    this.#process.turnAfter(WAKE_UP, callback);
  }

  /** A run lasts as long as its test does, whatever the loops hold. */
  hold(): void {}
}
