import { type Link, List } from '../list.js';
import type { Clock } from '../seam/clock.js';
import { Heap, type Timed } from './heap.js';

/** Something to do at a time. The fields belong to `Deadlines`, and `lane` is set for as long as it runs. */
export interface Deadline extends Link<Deadline> {
  due: number;
  order: number;
  lane: Lane | undefined;
  /** A timeout says that something did not happen, so it expires only after the I/O that has arrived is delivered. */
  readonly isTimeout?: boolean;
  expire(): void;
}

/** A deadline's fields, for a class that is its own deadline. */
export abstract class BaseDeadline implements Deadline {
  due = 0;
  order = 0;
  lane: Lane | undefined = undefined;
  earlier: Deadline | undefined = undefined;
  later: Deadline | undefined = undefined;

  abstract expire(): void;

  get isRunning(): boolean {
    return this.lane !== undefined;
  }
}

/** The same for a timeout. */
export abstract class Timeout extends BaseDeadline {
  get isTimeout(): boolean {
    return true;
  }
}

class CallingDeadline extends BaseDeadline {
  constructor(
    readonly expire: () => void,
    readonly isTimeout: boolean,
  ) {
    super();
  }
}

/** A deadline that calls a function. */
export function deadline(expire: () => void): BaseDeadline {
  return new CallingDeadline(expire, false);
}

/** A timeout that calls a function. */
export function timeout(expire: () => void): BaseDeadline {
  return new CallingDeadline(expire, true);
}

/** The deadlines of one duration, which fall due in the order that they were started. Its own time may lag behind. */
export class Lane extends List<Deadline> implements Timed {
  heapIndex = -1;
  due = 0;
  order = 0;

  constructor(readonly ms: number) {
    super();
  }
}

/** Stands for the duration in a lane of timeouts that are due, and wait for a last look at the input. */
const OVERDUE = -1;
/** An empty lane is kept, since its duration is likely to come again, unless there are this many lanes. */
const MOST_LANES_KEPT = 64;

/**
 * All of a loop's timers and timeouts, behind the clock's one alarm. None expires early. Programs use few distinct
 * durations, so with a list for each, starting and stopping take constant time.
 */
export class Deadlines {
  private readonly lanes = new Map<number, Lane>();
  private readonly heap = new Heap<Lane>();
  private nextOrder = 0;
  private alarmTime = Infinity;

  constructor(
    private readonly clock: Clock,
    private readonly batch: (deliver: () => void) => void,
  ) {}

  /** Starts `entry`, or moves it if it is running. */
  start(entry: Deadline, ms: number): void {
    this.stop(entry);
    entry.due = this.clock.now() + ms;
    entry.order = this.nextOrder++;
    const lane = this.lanes.get(ms) ?? this.openLane(ms);
    entry.lane = lane;
    lane.add(entry);
    if (lane.size > 1) return;
    lane.due = entry.due;
    lane.order = entry.order;
    this.heap.add(lane);
    // An alarm that has become too early is left to ring for nothing, which is cheaper than moving it every time.
    if (entry.due < this.alarmTime) this.setAlarm(entry.due);
  }

  stop(entry: Deadline): void {
    const { lane } = entry;
    if (lane === undefined) return;
    entry.lane = undefined;
    lane.remove(entry);
    if (lane.size > 0 || lane.ms === OVERDUE) return;
    this.heap.remove(lane);
    if (this.lanes.size > MOST_LANES_KEPT) this.lanes.delete(lane.ms);
  }

  /** All that run, in no order. */
  *[Symbol.iterator](): Iterator<Deadline> {
    for (const lane of this.lanes.values()) for (let each = lane.first; each; each = each.later) yield each;
  }

  close(): void {
    this.setAlarm(Infinity);
  }

  private openLane(ms: number): Lane {
    const lane = new Lane(ms);
    this.lanes.set(ms, lane);
    return lane;
  }

  private earliest(): Deadline | undefined {
    for (let lane = this.heap.first; lane; lane = this.heap.first) {
      const first = lane.first as Deadline;
      if (lane.order === first.order) return first;
      lane.due = first.due;
      lane.order = first.order;
      this.heap.update(lane);
    }
    return undefined;
  }

  private setAlarm(time: number): void {
    this.alarmTime = time;
    this.clock.setAlarm(time, this.ring);
  }

  private readonly ring = (): void => this.batch(this.expireDue);

  private readonly expireDue = (): void => {
    const now = this.clock.now();
    // What these callbacks start waits for the next ring, so that a timer that restarts itself cannot starve I/O.
    const firstNew = this.nextOrder;
    let overdue: Lane | undefined;
    for (let next = this.earliest(); next && next.due <= now && next.order < firstNew; next = this.earliest()) {
      this.stop(next);
      if (next.isTimeout && this.clock.afterInput) {
        overdue ??= new Lane(OVERDUE);
        next.lane = overdue;
        overdue.add(next);
      } else {
        next.expire();
      }
    }
    if (overdue?.size) this.clock.afterInput?.(() => this.batch(() => this.expireAll(overdue)));
    this.setAlarm(this.earliest()?.due ?? Infinity);
  };

  private expireAll(lane: Lane): void {
    for (let next = lane.first; next; next = lane.first) {
      this.stop(next);
      next.expire();
    }
  }
}
