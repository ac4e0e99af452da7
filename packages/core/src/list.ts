/** A member of a `List`, to which these two fields belong. */
export interface Link<T> {
  earlier: T | undefined;
  later: T | undefined;
}

/** Members in the order that they came. Each knows its place, so leaving costs no search and no memory, unlike a `Set`. */
export class List<T extends Link<T>> {
  first: T | undefined = undefined;
  size = 0;
  private last: T | undefined = undefined;

  add(member: T): void {
    const { last } = this;
    member.earlier = last;
    if (last === undefined) this.first = member;
    else last.later = member;
    this.last = member;
    this.size++;
  }

  /** `member` must be in this list. */
  remove(member: T): void {
    const { earlier, later } = member;
    member.earlier = member.later = undefined;
    if (earlier === undefined) this.first = later;
    else earlier.later = later;
    if (later === undefined) this.last = earlier;
    else later.earlier = earlier;
    this.size--;
  }

  /** A copy, which stays whole while members leave. */
  toArray(): T[] {
    const members: T[] = [];
    for (let member = this.first; member !== undefined; member = member.later) members.push(member);
    return members;
  }
}
