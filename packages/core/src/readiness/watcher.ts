import type { Trigger, WatchEvent, Watcher, WatchInterest } from '../api/watcher.js';
import { Context } from '../engine/context.js';
import type { Engine } from '../engine/engine.js';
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

/** What `loop.watch` gives, whatever it watches. Builds `oneshot` on level events. */
export abstract class BaseWatcher extends LoopResource implements Watcher {
  /** The directions that are asked for and not spent. */
  interest = 0;
  protected asked = 0;
  protected closed = false;
  private readonly context = new Context();

  constructor(
    engine: Engine,
    protected readonly trigger: Trigger,
    private readonly handler: (event: WatchEvent) => void,
  ) {
    super(engine);
  }

  /** Passes `interest` on to the source of the events. */
  protected abstract refresh(): void;
  /** Leaves the target free for another watcher. */
  protected abstract release(): void;

  get kind(): 'watcher' {
    return 'watcher';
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
    try {
      this.context.runInAsyncScope(this.handler, undefined, EVENTS[events & 15] as WatchEvent);
    } catch (error) {
      throwLater(error);
    }
  }

  async close(): Promise<void> {
    if (this.closed) return;
    this.closed = true;
    this.ask(0);
    this.release();
    this.unregister();
    this.context.emitDestroy();
  }

  private ask(directions: number): void {
    if (directions !== 0 && this.asked === 0) this.hold();
    if (directions === 0 && this.asked !== 0) this.dropHold();
    this.asked = directions;
    this.interest = directions;
    this.refresh();
  }
}

/** Watches one of the loop's own resources. Builds `edge` by dropping a reported direction until a `try…` call drains it. */
export class ResourceWatcher extends BaseWatcher implements Observer {
  private readonly source: Readiness;

  constructor(
    private readonly target: Watchable,
    trigger: Trigger,
    handler: (event: WatchEvent) => void,
  ) {
    super(target.engine, trigger, handler);
    this.source = target.readiness();
    this.source.observer = this;
  }

  describe(): string {
    return this.target.describe();
  }

  override notify(events: number): void {
    if (this.trigger === 'edge') this.interest &= ~events;
    super.notify(events);
  }

  rearm(direction: number): void {
    if ((this.asked & ~this.interest & direction) === 0) return;
    this.interest |= direction;
    this.refresh();
  }

  protected refresh(): void {
    this.source.refresh();
  }

  protected release(): void {
    this.source.observer = undefined;
  }
}
