import { performance } from 'node:perf_hooks';

/** The longest delay that Node's timers take. */
export const LONGEST_DELAY = 2 ** 31 - 1;

/**
 * The timer behind `setTimeout` on a stream: it rings once per stretch of silence.
 * node:http sets and clears that timeout for every request, so both only move a deadline, and the one real timer
 * looks at the deadline when it fires.
 */
export class IdleTimer {
  readonly #ring: () => void;
  #delay = 0;
  #deadline = Infinity;
  #timer: NodeJS.Timeout | undefined;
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
    const now = performance.now();
    this.#deadline = now + this.#delay;
    if (this.#deadline < this.#firesAt) this.#arm(now);
  }

  /** Turns the timer off, and lets go of Node's. */
  close(): void {
    this.#delay = 0;
    clearTimeout(this.#timer);
  }

  #arm(now: number): void {
    clearTimeout(this.#timer);
    this.#firesAt = this.#deadline;
    this.#timer = setTimeout(() => this.#fire(), Math.min(Math.ceil(this.#deadline - now), LONGEST_DELAY)).unref();
  }

  #fire(): void {
    this.#firesAt = Infinity;
    if (this.#delay === 0) return;
    const now = performance.now();
    if (now < this.#deadline) this.#arm(now);
    else this.#ring();
  }
}
