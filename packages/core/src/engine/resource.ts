import type { Resource } from '../api/common.js';
import type { Hold } from '../api/loop.js';
import { markAsOurs } from '../copies.js';
import type { Engine } from './engine.js';
import { countHold, setReferenced } from './holds.js';
import { announceClose, announceOpen, labelOf, type Opened } from './opened.js';

/** What all that has operations shares: its place in the loop's list, and its hold on the process. */
export abstract class LoopResource implements Opened, Resource {
  holds = 0;
  referenced = true;
  private listIndex = -1;

  static {
    markAsOurs(LoopResource);
  }

  constructor(readonly engine: Engine) {}

  abstract get kind(): Hold['kind'];
  abstract describe(): string;
  abstract waitingFor(): string[];
  abstract close(): Promise<void>;

  closeWithLoop(): Promise<void> {
    return this.close();
  }

  flushAtExit?(): void;

  /** Counts an operation that keeps the process alive, until `dropHold`. */
  hold(): void {
    countHold(this, true);
  }

  dropHold(): void {
    countHold(this, false);
  }

  holdingChanged(holding: boolean): void {
    countHold(this.engine, holding);
  }

  ref(): this {
    return setReferenced(this, true);
  }

  unref(): this {
    return setReferenced(this, false);
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  [Symbol.for('nodejs.util.inspect.custom')](): string {
    return labelOf(this);
  }

  /** Enters the loop's list. `shown` is the object that the program holds, which must be whole by now. */
  protected register(shown: object = this): void {
    if (this.listIndex >= 0) return;
    this.listIndex = this.engine.resources.push(this) - 1;
    announceOpen(this, shown);
  }

  protected unregister(error?: Error, shown: object = this): void {
    if (this.listIndex < 0) return;
    const { resources } = this.engine;
    const last = resources.pop() as LoopResource;
    if (last !== this) {
      resources[this.listIndex] = last;
      last.listIndex = this.listIndex;
    }
    this.listIndex = -1;
    announceClose(this, shown, error);
  }
}
