/** Something ordered by time, and among equal times by `order`. `heapIndex` belongs to the heap. */
export interface Timed {
  due: number;
  order: number;
  heapIndex: number;
}

function isBefore(a: Timed, b: Timed): boolean {
  return a.due < b.due || (a.due === b.due && a.order < b.order);
}

/** A binary heap whose members know their place, so that any can be moved or removed. */
export class Heap<T extends Timed> {
  private readonly members: T[] = [];

  get first(): T | undefined {
    return this.members[0];
  }

  add(member: T): void {
    this.place(member, this.members.push(member) - 1);
  }

  /** Call this after changing a member's time. */
  update(member: T): void {
    this.place(member, member.heapIndex);
  }

  remove(member: T): void {
    const last = this.members.pop() as T;
    if (last !== member) this.place(last, member.heapIndex);
  }

  /** Puts `member` where it belongs, starting from the free slot at `index`. */
  private place(member: T, index: number): void {
    const { members } = this;
    let slot = index;
    while (slot > 0 && isBefore(member, members[(slot - 1) >> 1] as T)) slot = this.move((slot - 1) >> 1, slot);
    for (let child = 2 * slot + 1; child < members.length; child = 2 * slot + 1) {
      if (child + 1 < members.length && isBefore(members[child + 1] as T, members[child] as T)) child++;
      if (!isBefore(members[child] as T, member)) break;
      slot = this.move(child, slot);
    }
    members[slot] = member;
    member.heapIndex = slot;
  }

  private move(from: number, to: number): number {
    const member = this.members[from] as T;
    this.members[to] = member;
    member.heapIndex = to;
    return from;
  }
}
