import type { Random } from './random.js';

/** The resolution of virtual time in milliseconds. A power of two keeps sums and differences of times exact. */
export const TICK = 1 / 1024;

/** Appointments that are ordered by chance have ranks below this. */
const CHANCE_RANKS = 2 ** 30;
/** When nothing but chores has happened for this many milliseconds, and nothing else is due, they count as no progress. */
const LONGEST_BACKGROUND = 3_600_000;

/** Something that will happen. */
export class Appointment {
  /** Whether it is a chore that goes on for ever and that nobody waits for, such as an unreferenced interval. */
  isBackground: (() => boolean) | undefined = undefined;

  constructor(
    readonly time: number,
    /** Orders appointments that have the same time. */
    readonly rank: number,
    /** Whether it runs code above the seam, whose promises must settle before anything else happens. */
    readonly isTurn: boolean,
    public action: (() => void) | undefined,
  ) {}

  cancel(): void {
    this.action = undefined;
  }

  precedes(other: Appointment): boolean {
    return this.time < other.time || (this.time === other.time && this.rank < other.rank);
  }
}

/** Why `Scheduler.advance` returned. */
export type Progress = 'turn' | 'idle' | 'late';

/** Virtual time: a heap of appointments, and a clock that jumps from each to the next. */
export class Scheduler {
  now = 0;
  readonly #heap: Appointment[] = [];
  readonly #random: Random;
  #lastRank = CHANCE_RANKS;
  #lastForeground = 0;

  constructor(random: Random) {
    this.#random = random;
  }

  /** Schedules work of the simulated kernel or network, which calls nothing above the seam. */
  after(delay: number, action: () => void): Appointment {
    return this.#add(this.now + delay, false, action);
  }

  /** Schedules a call into a loop. */
  turnAt(time: number, action: () => void): Appointment {
    return this.#add(time, true, action);
  }

  /** As `turnAt`, but after every earlier such call for the same time, as with Node's timers. It draws no chance. */
  turnInOrder(time: number, action: () => void, isBackground: () => boolean): Appointment {
    return Object.assign(this.#add(time, true, action, ++this.#lastRank), { isBackground });
  }

  /** Keeps appointments up to and including the next turn, unless there is none or it lies beyond `limit`. */
  advance(limit: number): Progress {
    for (let next = this.#take(); next; next = this.#take()) {
      if (!next.action) continue;
      if (this.#isFutile(next)) return 'idle';
      if (next.time > limit) {
        this.now = limit;
        return 'late';
      }
      this.now = next.time;
      next.action();
      if (next.isTurn) return 'turn';
    }
    return 'idle';
  }

  #isFutile(next: Appointment): boolean {
    const isBackground = next.isBackground?.();
    if (isBackground && next.time - this.#lastForeground < LONGEST_BACKGROUND) return false;
    // A chore that is seldom due still gets its turn once.
    const hasHadTurns = this.now > this.#lastForeground;
    if (isBackground && !hasHadTurns) return false;
    this.#lastForeground = next.time;
    return Boolean(isBackground) && this.#heap.every((each) => !each.action || each.isBackground?.());
  }

  #add(
    time: number,
    isTurn: boolean,
    action: () => void,
    rank = this.#random.integer(0, CHANCE_RANKS - 1),
  ): Appointment {
    const onTick = Math.max(this.now, Math.ceil(time / TICK) * TICK);
    const added = new Appointment(onTick, rank, isTurn, action);
    const heap = this.#heap;
    let index = heap.length;
    while (index > 0) {
      const above = (index - 1) >> 1;
      const parent = heap[above] as Appointment;
      if (!added.precedes(parent)) break;
      heap[index] = parent;
      index = above;
    }
    heap[index] = added;
    return added;
  }

  #take(): Appointment | undefined {
    const heap = this.#heap;
    const last = heap.pop();
    if (!last || heap.length === 0) return last;
    const first = heap[0];
    let index = 0;
    for (let below = 1; below < heap.length; below = 2 * index + 1) {
      if (below + 1 < heap.length && heap[below + 1]?.precedes(heap[below] as Appointment)) below++;
      const child = heap[below] as Appointment;
      if (!child.precedes(last)) break;
      heap[index] = child;
      index = below;
    }
    heap[index] = last;
    return first;
  }
}
