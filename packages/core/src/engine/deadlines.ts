import type { Clock } from '../seam/clock.js';
import { Heap, type Timed } from './heap.js';

/** Something to do at a time. The fields belong to `Deadlines`, and `lane` is set for as long as it runs. */
export interface Deadline {
  due: number;
  order: number;
  lane: Lane | undefined;
  earlier: Deadline | undefined;
  later: Deadline | undefined;
  expire(): void;
}

class CallingDeadline implements Deadline {
  due = 0;
  order = 0;
  lane: Lane | undefined;
  earlier: Deadline | undefined;
  later: Deadline | undefined;

  constructor(readonly expire: () => void) {}

  get isRunning(): boolean {
    return this.lane !== undefined;
  }
}

/** A deadline that calls a function. */
export function deadline(expire: () => void): CallingDeadline {
  return new CallingDeadline(expire);
}

/** The deadlines of one duration, which fall due in the order that they were started. Its own time may lag behind. */
export class Lane implements Timed {
  heapIndex = -1;
  due: number;
  order: number;
  last: Deadline;

  constructor(
    readonly ms: number,
    public first: Deadline,
  ) {
    this.due = first.due;
    this.order = first.order;
    this.last = first;
  }
}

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
    const lane = this.lanes.get(ms);
    if (lane === undefined) {
      this.openLane(entry, ms);
      return;
    }
    entry.lane = lane;
    entry.earlier = lane.last;
    lane.last.later = entry;
    lane.last = entry;
  }

  stop(entry: Deadline): void {
    const { lane, earlier, later } = entry;
    if (lane === undefined) return;
    entry.lane = entry.earlier = entry.later = undefined;
    if (earlier) earlier.later = later;
    else if (later) lane.first = later;
    if (later) later.earlier = earlier;
    else if (earlier) lane.last = earlier;
    if (earlier || later) return;
    this.lanes.delete(lane.ms);
    this.heap.remove(lane);
  }

  close(): void {
    this.setAlarm(Infinity);
  }

  private openLane(entry: Deadline, ms: number): void {
    entry.lane = new Lane(ms, entry);
    this.lanes.set(ms, entry.lane);
    this.heap.add(entry.lane);
    // An alarm that has become too early is left to ring for nothing, which is cheaper than moving it every time.
    if (entry.due < this.alarmTime) this.setAlarm(entry.due);
  }

  private earliest(): Deadline | undefined {
    for (let lane = this.heap.first; lane; lane = this.heap.first) {
      if (lane.order === lane.first.order) return lane.first;
      lane.due = lane.first.due;
      lane.order = lane.first.order;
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
    for (let next = this.earliest(); next && next.due <= now && next.order < firstNew; next = this.earliest()) {
      this.stop(next);
      next.expire();
    }
    this.setAlarm(this.earliest()?.due ?? Infinity);
  };
}
