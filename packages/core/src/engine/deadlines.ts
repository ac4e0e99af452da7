import type { Clock } from '../seam/clock.js';

/** Something to do at a time. The fields belong to `Deadlines`; start `heapIndex` at -1. */
export interface Deadline {
  due: number;
  order: number;
  heapIndex: number;
  expire(): void;
}

/** A deadline that calls a function. */
export function deadline(expire: () => void): Deadline {
  return { due: 0, order: 0, heapIndex: -1, expire };
}

function isBefore(a: Deadline, b: Deadline): boolean {
  return a.due < b.due || (a.due === b.due && a.order < b.order);
}

/** All of a loop's timers and timeouts, in a binary heap behind the clock's one alarm. None expires early. */
export class Deadlines {
  private readonly heap: Deadline[] = [];
  private nextOrder = 0;
  private alarmTime = Infinity;

  constructor(
    private readonly clock: Clock,
    private readonly batch: (deliver: () => void) => void,
  ) {}

  /** Starts `entry`, or moves it if it is running. */
  start(entry: Deadline, ms: number): void {
    entry.due = this.clock.now() + ms;
    entry.order = this.nextOrder++;
    this.place(entry, entry.heapIndex < 0 ? this.heap.push(entry) - 1 : entry.heapIndex);
    // An alarm that has become too early is left to ring for nothing, which is cheaper than moving it every time.
    if (entry.due < this.alarmTime) this.setAlarm(entry.due);
  }

  stop(entry: Deadline): void {
    const index = entry.heapIndex;
    if (index < 0) return;
    entry.heapIndex = -1;
    const last = this.heap.pop() as Deadline;
    if (last !== entry) this.place(last, index);
  }

  close(): void {
    this.setAlarm(Infinity);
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
    for (let next = this.heap[0]; next && next.due <= now && next.order < firstNew; next = this.heap[0]) {
      this.stop(next);
      next.expire();
    }
    this.setAlarm(this.heap[0]?.due ?? Infinity);
  };

  /** Puts `entry` where it belongs, starting from the free slot at `index`. */
  private place(entry: Deadline, index: number): void {
    const { heap } = this;
    let slot = index;
    while (slot > 0 && isBefore(entry, heap[(slot - 1) >> 1] as Deadline)) slot = this.move((slot - 1) >> 1, slot);
    for (let child = 2 * slot + 1; child < heap.length; child = 2 * slot + 1) {
      if (child + 1 < heap.length && isBefore(heap[child + 1] as Deadline, heap[child] as Deadline)) child++;
      if (!isBefore(heap[child] as Deadline, entry)) break;
      slot = this.move(child, slot);
    }
    heap[slot] = entry;
    entry.heapIndex = slot;
  }

  private move(from: number, to: number): number {
    const entry = this.heap[from] as Deadline;
    this.heap[to] = entry;
    entry.heapIndex = to;
    return from;
  }
}
