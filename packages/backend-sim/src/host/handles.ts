import type { Handle } from '@anyloop/core';

/** Numbers what a process has open. The number freed last is given out next, so that stale handles show at once. */
export class HandleTable<T> {
  readonly #items: (T | undefined)[] = [];
  readonly #free: Handle[] = [];

  add(item: T): Handle {
    const handle = this.#free.pop() ?? this.#items.length;
    this.#items[handle] = item;
    return handle;
  }

  get(handle: Handle): T | undefined {
    return this.#items[handle];
  }

  remove(handle: Handle): T | undefined {
    const item = this.#items[handle];
    if (item === undefined) return undefined;
    this.#items[handle] = undefined;
    this.#free.push(handle);
    return item;
  }

  all(): T[] {
    return this.#items.filter((item) => item !== undefined);
  }
}
