import type { Options } from '../api/common.js';
import { DIRECTIONS, Subscription } from '../engine/interests.js';
import type { LoopResource } from '../engine/resource.js';
import { GroupedWait, type Wait, type WaitGroup } from '../engine/wait.js';
import { cancelledError, systemError } from '../errors.js';
import { List } from '../list.js';
import type { Task } from '../seam/backend.js';
import type { Failure } from '../seam/errno.js';
import { HANGUP, READABLE, WRITABLE } from '../seam/reactor.js';
import type { Handle } from '../seam/system.js';

/** A resource that can be watched. */
export interface Watchable extends LoopResource {
  /** Replaces the directions that the backend reports to `Readiness.ready`. */
  watch(directions: number): void;
  /** Its one `Readiness`, made on first use. Throws `EBADF` if the resource is closed. */
  readiness(): Readiness;
  /** The events that hold whatever the kernel says, such as `READABLE` while something is buffered. */
  knownEvents(): number;
  /** The directions that are not ready whatever the kernel says, such as `WRITABLE` while writes are queued. */
  blockedDirections(): number;
}

/** A watcher, as `Readiness` sees it. */
export interface Observer {
  /** The directions that it wants now. */
  readonly interest: number;
  notify(events: number): void;
  /** A `try…` call has found `direction` not ready. */
  rearm(direction: number): void;
  close(): unknown;
}

/** The readiness style for one resource: joins what the kernel reports with what the resource knows itself. */
export class Readiness implements Task {
  scheduled = false;
  observer: Observer | undefined = undefined;
  /** The events that the observer is being told of at this moment. */
  private notifying = 0;
  private drained = false;
  private readers: WaitGroup<void> | undefined = undefined;
  private writers: WaitGroup<void> | undefined = undefined;

  constructor(private readonly resource: Watchable) {}

  /** Resolves when `direction` is ready; always in a later round, so that a loop of these cannot starve others. */
  wait(direction: number, options?: Options): Promise<void> {
    if (direction === READABLE) this.readers ??= new List();
    else this.writers ??= new List();
    const [group, syscall] = direction === READABLE ? [this.readers, 'readable'] : [this.writers, 'writable'];
    const { promise } = new GroupedWait(group as WaitGroup<void>, this.resource, syscall, options);
    this.refresh();
    return promise;
  }

  waitingFor(): string[] {
    return this.waits().map((wait) => wait.syscall);
  }

  /** Call this when `knownEvents` or `blockedDirections` may have changed. */
  refresh(): void {
    const { resource } = this;
    const wanted = this.wanted();
    const known = wanted & resource.knownEvents();
    if (known) resource.engine.turns.schedule(this);
    resource.watch(wanted & ~known & ~resource.blockedDirections());
  }

  /** Call this when a `try…` call gives `null`. */
  wouldBlock(direction: number): void {
    this.observer?.rearm(direction);
  }

  /** A watcher's handler has read all that there was. Its next read may skip the kernel: the watcher would fire again. */
  markDrained(): void {
    this.drained = (this.notifying & (READABLE | HANGUP)) === READABLE;
  }

  takeDrained(): boolean {
    const { drained } = this;
    this.drained = false;
    return drained;
  }

  flush(): void {
    this.ready(0);
  }

  ready(reported: number, failure?: Failure): void {
    if (reported !== 0) this.resource.engine.counters.events++;
    if (failure !== undefined) this.rejectAll((syscall) => systemError(failure, syscall));
    const events = (reported & ~this.resource.blockedDirections()) | this.resource.knownEvents();
    if (events & READABLE) while (this.readers?.first) this.readers.first.resolve();
    if (events & WRITABLE) while (this.writers?.first) this.writers.first.resolve();
    const { observer } = this;
    if (observer !== undefined && observer.interest & events & DIRECTIONS) {
      this.notifying = events;
      observer.notify(events & (observer.interest | ~DIRECTIONS));
      this.notifying = 0;
      this.drained = false;
    }
    // Asking a reactor that has refused would only fail again, so the watcher hears of it once.
    if (failure === undefined) this.refresh();
    else this.resource.watch(0);
  }

  /** The resource is closing: its waits are cancelled and its watcher is closed. */
  close(): void {
    this.rejectAll(cancelledError);
    this.observer?.close();
    this.refresh();
  }

  private waits(): Wait<void>[] {
    return [this.readers, this.writers].flatMap((group) => group?.toArray() ?? []);
  }

  private rejectAll(errorFor: (syscall: string) => Error): void {
    for (const wait of this.waits()) wait.reject(errorFor(wait.syscall));
  }

  private wanted(): number {
    return (this.readers?.size ? READABLE : 0) | (this.writers?.size ? WRITABLE : 0) | (this.observer?.interest ?? 0);
  }
}

/** A watch straight on the reactor, for what has no channel: a datagram socket or a bare descriptor. */
export class ReactorWatch extends Subscription {
  constructor(
    handle: Handle,
    readonly ready: (events: number, failure?: Failure) => void,
  ) {
    super(handle);
  }
}
