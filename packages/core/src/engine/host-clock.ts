import { afterPoll, createKeepAlive, monotonicNow, setImmediate, startTimeout } from '../host.js';
import type { Clock } from '../seam/clock.js';

/** A backend limits the events of one wake-up. After this many, it may have left some for the next. */
const MANY_EVENTS = 128;

/** Keeps the thread alive on behalf of every loop. */
let keepAlive: ReturnType<typeof createKeepAlive> | undefined;
let holders = 0;

/** What the clock must know of its loop to tell whether more input is waiting. */
interface Workload {
  readonly counters: { readonly events: number };
  readonly resources: { readonly length: number };
}

/** The clock of the JavaScript runtime. */
export class HostClock implements Clock {
  readonly now = monotonicNow;
  private cancelAlarm: (() => void) | undefined = undefined;

  constructor(private readonly loop: Workload) {}

  setAlarm(time: number, ring: () => void): void {
    this.cancelAlarm?.();
    this.cancelAlarm = time === Infinity ? undefined : startTimeout(time - this.now(), ring);
  }

  defer(callback: () => void): void {
    setImmediate(callback);
  }

  afterInput(callback: () => void): void {
    const { counters, resources } = this.loop;
    // Backends take ready handles in turn, so by this count each has had its own, however busy the loop stays.
    const allServed = counters.events + resources.length;
    const poll = (): void => {
      const before = counters.events;
      afterPoll(() => (counters.events - before >= MANY_EVENTS && counters.events < allServed ? poll() : callback()));
    };
    poll();
  }

  hold(held: boolean): void {
    holders += held ? 1 : -1;
    keepAlive ??= createKeepAlive();
    if (holders > 0) keepAlive.ref();
    else keepAlive.unref();
  }
}
