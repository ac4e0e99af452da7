import type { Trigger, WatchEvent, Watcher, WatchInterest } from '../api/watcher.js';
import { Context } from '../engine/context.js';
import { LoopResource } from '../engine/resource.js';
import { closedError } from '../errors.js';
import { throwLater } from '../reporting.js';
import { ERROR, HANGUP, READABLE, WRITABLE } from '../seam/reactor.js';
import { checkFlag, checkKeys } from '../validate.js';
import type { Observer, Readiness, Watchable } from './readiness.js';

/** Every event there can be, by its bits, so that delivering one allocates nothing. */
const EVENTS: readonly WatchEvent[] = Array.from({ length: 16 }, (_, bits) =>
  Object.freeze({
    readable: (bits & READABLE) !== 0,
    writable: (bits & WRITABLE) !== 0,
    hangup: (bits & HANGUP) !== 0,
    error: (bits & ERROR) !== 0,
  }),
);

/** Checks an interest, and gives its bits. */
export function directionsOf(interest: WatchInterest): number {
  checkKeys('interest', interest, ['readable', 'writable', 'trigger']);
  checkFlag('readable', interest.readable);
  checkFlag('writable', interest.writable);
  return (interest.readable ? READABLE : 0) | (interest.writable ? WRITABLE : 0);
}

/** `loop.watch`. Builds `edge` and `oneshot` on level events, by dropping the directions that have been reported. */
export class ResourceWatcher extends LoopResource implements Watcher, Observer {
  /** What is asked for and not spent. */
  interest = 0;
  protected closed = false;
  private asked = 0;
  private readonly readiness: Readiness;
  private readonly context = new Context();

  constructor(
    protected readonly target: Watchable,
    private readonly trigger: Trigger,
    private readonly handler: (event: WatchEvent) => void,
    /** Bits for the reactor, beside the directions. */
    private readonly mode = 0,
  ) {
    super(target.engine);
    this.readiness = target.readiness();
    this.readiness.observer = this;
  }

  get kind(): 'watcher' {
    return 'watcher';
  }

  describe(): string {
    return this.target.describe();
  }

  waitingFor(): string[] {
    return [...(this.interest & READABLE ? ['readable'] : []), ...(this.interest & WRITABLE ? ['writable'] : [])];
  }

  start(directions: number): this {
    this.ask(directions);
    this.register();
    return this;
  }

  update(interest: WatchInterest): void {
    const directions = directionsOf(interest);
    if (this.closed) throw closedError('watch', 'watcher');
    this.ask(directions);
  }

  notify(events: number): void {
    if (this.trigger === 'oneshot') this.ask(0);
    else if (this.trigger === 'edge') this.interest &= ~events;
    try {
      this.context.runInAsyncScope(this.handler, undefined, EVENTS[events & 15] as WatchEvent);
    } catch (error) {
      throwLater(error);
    }
  }

  rearm(direction: number): void {
    if ((this.asked & ~this.interest & direction) === 0) return;
    this.interest |= direction;
    this.readiness.refresh();
  }

  async close(): Promise<void> {
    if (this.closed) return;
    this.closed = true;
    this.ask(0);
    this.readiness.observer = undefined;
    this.unregister();
    this.context.emitDestroy();
  }

  private ask(directions: number): void {
    if (directions !== 0 && this.asked === 0) this.hold();
    if (directions === 0 && this.asked !== 0) this.dropHold();
    this.asked = directions;
    this.interest = directions === 0 ? 0 : directions | this.mode;
    this.readiness.refresh();
  }
}
