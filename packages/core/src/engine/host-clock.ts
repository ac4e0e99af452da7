import { performance } from 'node:perf_hooks';
import { setImmediate } from '../host.js';
import type { Clock } from '../seam/clock.js';

const LONGEST_TIMEOUT = 2 ** 31 - 1;

/** One timer that never fires keeps the thread alive on behalf of every loop. */
let keepAlive: NodeJS.Timeout | undefined;
let holders = 0;

/** The clock of the JavaScript runtime. */
export class HostClock implements Clock {
  private alarm: NodeJS.Timeout | undefined = undefined;

  now(): number {
    return performance.now();
  }

  setAlarm(time: number, ring: () => void): void {
    clearTimeout(this.alarm);
    if (time === Infinity) return;
    this.alarm = setTimeout(ring, Math.min(Math.max(Math.ceil(time - this.now()), 1), LONGEST_TIMEOUT)).unref();
  }

  defer(callback: () => void): void {
    setImmediate(callback);
  }

  hold(held: boolean): void {
    holders += held ? 1 : -1;
    keepAlive ??= setInterval(() => {}, LONGEST_TIMEOUT);
    if (holders > 0) keepAlive.ref();
    else keepAlive.unref();
  }
}
