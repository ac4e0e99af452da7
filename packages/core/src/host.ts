// The one place where anyloop takes timers, ticks and the time from the JavaScript runtime.
//
// Tests replace these, on the global object and in node:timers alike, and one callback that never ran would stop a loop
// for good. Keeping each function from the start defeats a fake that is installed later. A fake that is there already
// is recognised, and a slower route that test tools leave alone is taken instead.
import { AsyncResource } from 'node:async_hooks';
import { performance } from 'node:perf_hooks';
import timers from 'node:timers';
import { scheduler } from 'node:timers/promises';
import { runInThisContext } from 'node:vm';

/** The longest delay that the runtime's timers take, about 25 days. */
const LONGEST_DELAY = 2 ** 31 - 1;

function ignore(): void {}

function nextAsyncId(): number {
  return new AsyncResource('anyloop').asyncId();
}

/** Whether `schedule` reaches the runtime, which gives each callback an async id. Bun has no such ids, and is trusted. */
function isReal(schedule: () => void): boolean {
  const before = nextAsyncId();
  if (before === 0) return true;
  schedule();
  return nextAsyncId() > before + 1;
}

const { setTimeout: foundTimeout, setImmediate: foundImmediate } = timers;
/** Jest gives modules a copy of `process`, and fakes that. */
const foundTick = (runInThisContext('process') as NodeJS.Process).nextTick;
const hasTimeouts = isReal(() => timers.clearTimeout(foundTimeout(ignore)));

/** A fake is put on the object itself, which leaves the method of its class as it was. */
function originalMethod<Owner extends object, Name extends keyof Owner>(owner: Owner, name: Name): Owner[Name] {
  return (Object.getPrototypeOf(owner)[name] ?? owner[name]).bind(owner);
}

const schedulerYield = originalMethod(scheduler, 'yield');
const schedulerWait: (ms: number, options: object) => Promise<void> = originalMethod(scheduler, 'wait');

/** Milliseconds that never go back. */
export const monotonicNow: () => number = originalMethod(performance, 'now');

/** Runs `callback` after the runtime has next polled for I/O, or is done with the poll that it is in. */
export const setImmediate: (callback: () => void) => void = isReal(() => timers.clearImmediate(foundImmediate(ignore)))
  ? foundImmediate
  : (callback) => schedulerYield().then(callback);

/** Runs `callback` once the microtasks are done. That is before any I/O, unless the runtime's own was faked. */
export const nextTick: (callback: () => void) => void = isReal(() => foundTick(ignore)) ? foundTick : setImmediate;

/** Runs `callback` after about `ms`, without keeping the process alive. Gives the function that cancels it. */
export function startTimeout(ms: number, callback: () => void): () => void {
  const delay = Math.min(Math.max(Math.ceil(ms), 1), LONGEST_DELAY);
  if (hasTimeouts) {
    const timeout = foundTimeout(callback, delay).unref();
    return () => timeout.close();
  }
  let pending: (() => void) | undefined = callback;
  schedulerWait(delay, { ref: false }).then(() => pending?.());
  return () => {
    pending = undefined;
  };
}

/** Makes something that does nothing but keep the thread alive while it is referenced, as it is at first. */
export function createKeepAlive(): { ref(): unknown; unref(): unknown } {
  if (!hasTimeouts) {
    const { MessageChannel } = require('node:worker_threads') as typeof import('node:worker_threads');
    return new MessageChannel().port1.on('message', ignore);
  }
  const timeout: NodeJS.Timeout = foundTimeout(() => timeout.refresh(), LONGEST_DELAY);
  return timeout;
}

// A backend may have been given another copy of this package than its loop, so all the copies share one set.
const WAITER_THREADS = Symbol.for('anyloop.waiterThreads');
const shared = globalThis as { [WAITER_THREADS]?: Set<() => void> };
shared[WAITER_THREADS] ??= new Set();
const waiterThreads = shared[WAITER_THREADS];

/**
 * For a backend that is woken by a thread of its own, which may be slower to run than a timeout is to fire. `deliver`
 * reports what has arrived without waiting for that thread. Gives the function that ends the registration.
 */
export function deliverBeforeTimeouts(deliver: () => void): () => void {
  waiterThreads.add(deliver);
  return () => waiterThreads.delete(deliver);
}

/** Runs `callback` once every backend has had a wake-up that began after this call, if it had anything to report. */
export function afterPoll(callback: () => void): void {
  // The first immediate may come before any new poll, and the second comes after one. The third lets a backend go first
  // that delivers from an immediate itself.
  setImmediate(() =>
    setImmediate(() => {
      for (const deliver of waiterThreads) deliver();
      setImmediate(callback);
    }),
  );
}
