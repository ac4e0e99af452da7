/** First in, first out, at a constant cost however long it is, which `Array.shift` is not. */
export class Queue<T> {
  private readonly items: (T | undefined)[] = [];
  private head = 0;
  private tail = 0;

  get length(): number {
    return this.tail - this.head;
  }

  get first(): T | undefined {
    return this.head < this.tail ? this.items[this.head] : undefined;
  }

  push(item: T): void {
    this.items[this.tail++] = item;
  }

  shift(): T | undefined {
    const item = this.first;
    if (item === undefined) return undefined;
    this.items[this.head++] = undefined;
    // Once most slots are spent, what is left moves to the front.
    if (this.head > 2 * this.length) this.compact();
    return item;
  }

  *[Symbol.iterator](): Iterator<T> {
    for (let index = this.head; index < this.tail; index++) yield this.items[index] as T;
  }

  private compact(): void {
    const { items, head, length } = this;
    for (let index = 0; index < length; index++) {
      items[index] = items[head + index];
      items[head + index] = undefined;
    }
    this.head = 0;
    this.tail = length;
  }
}
