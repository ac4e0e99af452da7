/** A loop's time and its place in the host's event loop. The loop keeps its own timers, behind one alarm. */
export interface Clock {
  /** Milliseconds that never go back. */
  now(): number;
  /** Replaces the alarm. It rings once, at about `time`, and does not keep the process alive. `Infinity` clears it. */
  setAlarm(time: number, ring: () => void): void;
  /** Calls `callback` soon, but after other I/O and timers have had a turn. */
  defer(callback: () => void): void;
  /**
   * Calls `callback` once the I/O that has arrived by now has been delivered. Timeouts pass through it, so that none
   * fires only because the thread was busy. A clock that stands still while handlers run can leave it out.
   */
  afterInput?(callback: () => void): void;
  /** Says whether anything on the loop should keep the process alive. */
  hold(held: boolean): void;
}
