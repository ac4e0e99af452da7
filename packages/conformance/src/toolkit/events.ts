import assert from 'node:assert/strict';
import type { Loop, WatchEvent, Watcher, WatchOptions } from '@anyloop/core';
import type { Context } from './context.js';

/** Events may be spurious, so "does not repeat" allows this many. One that repeats gives hundreds in a pause. */
const SPURIOUS_EVENTS = 2;

/** A watcher whose events a case can wait for and count. */
export class EventLog {
  readonly watcher: Watcher;
  /** How many events there have been. */
  count = 0;
  readonly #t: Context;
  #waiting: ((event: WatchEvent) => void) | undefined;

  constructor(t: Context, target: Parameters<Loop['watch']>[0], options: WatchOptions) {
    this.#t = t;
    this.watcher = t.loop.watch(target, options, ({ readable, writable, hangup, error }) => {
      this.count++;
      this.#waiting?.({ readable, writable, hangup, error });
    });
  }

  /** The next event from now on that `matches`. */
  next(matches: (event: WatchEvent) => boolean = () => true): Promise<WatchEvent> {
    return new Promise((resolve) => {
      this.#waiting = (event) => matches(event) && resolve(event);
    });
  }

  /** Asserts that no event at all comes during a pause. */
  assertSilent(): Promise<void> {
    return this.#assertAtMost(0);
  }

  /** Asserts that events do not keep coming during a pause. */
  assertNotRepeating(): Promise<void> {
    return this.#assertAtMost(SPURIOUS_EVENTS);
  }

  async #assertAtMost(allowed: number): Promise<void> {
    const before = this.count;
    await this.#t.quiet();
    assert.ok(this.count - before <= allowed, `${this.count - before} events came that should not have`);
  }
}
