import { monotonicNow, startTimeout } from '@anyloop/core';

/**
 * The timer behind `setTimeout` on a stream: it rings once per stretch of silence.
 * node:http sets and clears that timeout for every request, so both only move a deadline, and the one real timer
 * looks at the deadline when it fires.
 */
export class IdleTimer {
  readonly #ring: () => void;
  #delay = 0;
  #deadline = Infinity;
  #cancel: (() => void) | undefined;
  #firesAt = Infinity;

  constructor(ring: () => void) {
    this.#ring = ring;
  }

  /** Starts a stretch of `delay` milliseconds; 0 turns the timer off. */
  set(delay: number): void {
    this.#delay = delay;
    this.touch();
  }

  /** Notes activity. */
  touch(): void {
    if (this.#delay === 0) return;
    const now = monotonicNow();
    this.#deadline = now + this.#delay;
    if (this.#deadline < this.#firesAt) this.#arm(now);
  }

  /** Turns the timer off, and lets go of Node's. */
  close(): void {
    this.#delay = 0;
    this.#cancel?.();
  }

  #arm(now: number): void {
    this.#cancel?.();
    this.#firesAt = this.#deadline;
    this.#cancel = startTimeout(this.#deadline - now, () => this.#fire());
  }

  #fire(): void {
    this.#firesAt = Infinity;
    if (this.#delay === 0) return;
    const now = monotonicNow();
    if (now < this.#deadline) this.#arm(now);
    else this.#ring();
  }
}
