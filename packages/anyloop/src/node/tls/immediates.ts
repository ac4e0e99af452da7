// Where Node's loop stands in relation to its immediates. Each function costs one immediate, however many call it.
import { setImmediate } from '@anyloop/core';

let passes = 0;
let counting = false;
let afterThem: Promise<void> | undefined;

/** Gives a mark for `havePassed`. */
export function markImmediates(): number {
  if (!counting) {
    counting = true;
    setImmediate(() => {
      counting = false;
      passes++;
    });
  }
  return passes;
}

/** Whether the loop has come to its immediates since `mark` was taken. */
export function havePassed(mark: number): boolean {
  return mark !== passes;
}

/** Resolves among the next immediates, for all its callers together. */
export function nextImmediates(): Promise<void> {
  afterThem ??= new Promise((resolve) => {
    setImmediate(() => {
      afterThem = undefined;
      resolve();
    });
  });
  return afterThem;
}
