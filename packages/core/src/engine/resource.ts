import { channel } from 'node:diagnostics_channel';
import type { Resource } from '../api/common.js';
import type { Hold } from '../api/loop.js';
import type { Engine } from './engine.js';

const opened = channel('anyloop:open');
const closed = channel('anyloop:close');

/** Something that is open on a loop, as the loop reports and closes it. */
export interface Opened extends Resource {
  readonly kind: Hold['kind'];
  readonly holdsProcess: boolean;
  /** Which one it is, for people: an address, a path. */
  describe(): string;
  /** The names of the operations that wait on it. */
  waitingFor(): string[];
  /** Closes it because the loop is closing. Resolves once the driver has nothing of it left. */
  closeWithLoop(): Promise<void>;
}

/** Call it once the object is whole, since subscribers will see it. */
export function announceOpen(resource: Opened): void {
  if (opened.hasSubscribers && resource.kind !== 'operation') opened.publish({ kind: resource.kind, resource });
}

/** `error` is what broke the resource, if anything did. */
export function announceClose(resource: Opened, error?: Error): void {
  if (closed.hasSubscribers && resource.kind !== 'operation') closed.publish({ kind: resource.kind, resource, error });
}

/** What `console.log` prints in place of the whole loop. */
export function labelOf(resource: Opened): string {
  return `[${resource.kind} ${resource.describe()}]`;
}

/** What all that has operations shares: its place in the loop's list, and its hold on the process. */
export abstract class LoopResource implements Opened {
  private listIndex = -1;
  private holds = 0;
  private referenced = true;

  constructor(readonly engine: Engine) {}

  abstract get kind(): Hold['kind'];
  abstract describe(): string;
  abstract waitingFor(): string[];
  abstract close(): Promise<void>;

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

  [Symbol.for('nodejs.util.inspect.custom')](): string {
    return labelOf(this);
  }

  /** Enters the loop's list. Call it once the object is whole. */
  protected register(): void {
    if (this.listIndex >= 0) return;
    this.listIndex = this.engine.resources.push(this) - 1;
    announceOpen(this);
  }

  protected unregister(error?: Error): void {
    if (this.listIndex < 0) return;
    const { resources } = this.engine;
    const last = resources.pop() as LoopResource;
    if (last !== this) {
      resources[this.listIndex] = last;
      last.listIndex = this.listIndex;
    }
    this.listIndex = -1;
    announceClose(this, error);
  }
}
