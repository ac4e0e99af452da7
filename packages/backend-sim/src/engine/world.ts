import { Random } from './random.js';
import { Scheduler } from './scheduler.js';
import { Timeline } from './timeline.js';

/** Each seed takes one of these as its chance of cutting a transfer short: some bugs need chaos, and some need calm. */
const FRAGMENTATIONS = [0.02, 0.1, 0.3];

/** How far from either end of a transfer a cut counts as near it. Length prefixes and delimiters are there. */
const EDGE = 8;

/** What all parts of one simulation share: chance, time and the record. */
export class World {
  readonly random: Random;
  readonly scheduler: Scheduler;
  readonly timeline: Timeline;
  /** Whether the hosts complete stream operations themselves, as IOCP does, or report readiness, as epoll does. */
  readonly hasProactors: boolean;
  readonly #fragmentation: number;

  constructor(seed: number, fragmentation: number | undefined) {
    this.random = new Random(seed, 0);
    this.hasProactors = seed % 2 === 0;
    this.scheduler = new Scheduler(this.random);
    this.timeline = new Timeline(this.scheduler);
    this.#fragmentation = fragmentation ?? this.random.pick(FRAGMENTATIONS) ?? 0;
  }

  /** How many of `length` bytes move this time: all, or else at least one. */
  portion(length: number): number {
    const { random } = this;
    if (length < 2 || !random.chance(this.#fragmentation)) return length;
    if (random.chance(0.5)) return random.integer(1, length - 1);
    const distance = random.integer(1, Math.min(EDGE, length - 1));
    return random.chance(0.5) ? distance : length - distance;
  }
}
