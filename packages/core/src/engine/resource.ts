import { channel } from 'node:diagnostics_channel';
import type { Resource } from '../api/common.js';
import type { Hold } from '../api/loop.js';
import type { Engine } from './engine.js';

const opened = channel('anyloop:open');
const closed = channel('anyloop:close');

/** What everything that a loop opens shares: its place in the loop's list, and its hold on the process. */
export abstract class LoopResource implements Resource {
  private listIndex = -1;
  private holds = 0;
  private referenced = true;

  constructor(readonly engine: Engine) {}

  abstract get kind(): Hold['kind'];
  /** Which one it is, for people: an address, a path. */
  abstract describe(): string;
  /** The names of the operations that wait on it. */
  abstract waitingFor(): string[];
  abstract close(): Promise<void>;

  /** Closes it because the loop is closing. Resolves once the driver has nothing of it left. */
  closeWithLoop(): Promise<void> {
    return this.close();
  }

  /** Sends what is queued, once and without waiting, because the process is leaving. */
  flushAtExit?(): void;

  get holdsProcess(): boolean {
    return this.referenced && this.holds > 0;
  }

  /** Counts an operation that keeps the process alive, until `release`. */
  hold(): void {
    if (this.holds++ === 0 && this.referenced) this.engine.addHolders(1);
  }

  release(): void {
    if (--this.holds === 0 && this.referenced) this.engine.addHolders(-1);
  }

  ref(): this {
    if (!this.referenced && this.holds > 0) this.engine.addHolders(1);
    this.referenced = true;
    return this;
  }

  unref(): this {
    if (this.holdsProcess) this.engine.addHolders(-1);
    this.referenced = false;
    return this;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  /** Keeps `console.log(socket)` from printing the whole loop. */
  [Symbol.for('nodejs.util.inspect.custom')](): string {
    return `[${this.kind} ${this.describe()}]`;
  }

  /** Enters the loop's list. Call it once the object is whole, since subscribers will see it. */
  protected register(): void {
    if (this.listIndex >= 0) return;
    this.listIndex = this.engine.resources.push(this) - 1;
    if (opened.hasSubscribers && this.kind !== 'operation') opened.publish({ kind: this.kind, resource: this });
  }

  /** Leaves the list. `error` is what broke the resource, if anything did. */
  protected unregister(error?: Error): void {
    if (this.listIndex < 0) return;
    const { resources } = this.engine;
    const last = resources.pop() as LoopResource;
    if (last !== this) {
      resources[this.listIndex] = last;
      last.listIndex = this.listIndex;
    }
    this.listIndex = -1;
    if (closed.hasSubscribers && this.kind !== 'operation') closed.publish({ kind: this.kind, resource: this, error });
  }
}
