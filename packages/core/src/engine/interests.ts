import type { Failure } from '../seam/errno.js';
import { ERROR, HANGUP, READABLE, type Reactor, WRITABLE } from '../seam/reactor.js';
import type { Handle } from '../seam/system.js';

/** Both directions. */
export const DIRECTIONS = READABLE | WRITABLE;

/** One party's interest in a handle. Several may share a handle, as a datagram socket's two sides and its watcher do. */
export abstract class Subscription {
  /** Set through `Interests.set`. */
  interest = 0;
  sibling: Subscription | undefined = undefined;
  linked = false;

  constructor(readonly handle: Handle) {}

  /** `events` has at least one direction of the interest. A `failure` says that the reactor cannot watch the handle. */
  abstract ready(events: number, failure?: Failure): void;
}

/** Merges the subscriptions to each handle, and tells the reactor only what is still different when the turn ends. */
export class Interests {
  /** By handle: the first subscription, and what the reactor was last told. */
  private readonly subscriptions: (Subscription | undefined)[] = [];
  private readonly armed: number[] = [];
  /** The handles to look at when the turn ends. Looking at one twice does no harm. */
  private changed: Handle[] = [];

  constructor(
    private readonly reactor: Reactor,
    private readonly requestFlush: () => void,
  ) {}

  set(subscription: Subscription, interest: number): void {
    const { handle } = subscription;
    if (!subscription.linked) {
      if (interest === 0) return;
      while (this.armed.length <= handle) {
        this.armed.push(0);
        this.subscriptions.push(undefined);
      }
      subscription.linked = true;
      subscription.sibling = this.subscriptions[handle];
      this.subscriptions[handle] = subscription;
    }
    subscription.interest = interest;
    const armed = this.armed[handle] as number;
    // An interest in reading usually comes back, so it stays armed until an event finds nobody waiting.
    if (interest & ~armed || armed & ~interest & WRITABLE) this.markChanged(handle);
  }

  /** Ends one subscription for good. The reactor is told when it matters. */
  remove(subscription: Subscription): void {
    if (!subscription.linked) return;
    this.set(subscription, 0);
    subscription.linked = false;
    const { handle, sibling } = subscription;
    if (this.subscriptions[handle] === subscription) this.subscriptions[handle] = sibling;
    for (let each = this.subscriptions[handle]; each; each = each.sibling) {
      if (each.sibling === subscription) each.sibling = sibling;
    }
  }

  /** Ends every subscription to a handle at once. Comes before the handle is closed. */
  drop(handle: Handle): void {
    if (handle >= this.armed.length) return;
    for (let each = this.subscriptions[handle]; each; each = each.sibling) {
      each.interest = 0;
      each.linked = false;
    }
    this.subscriptions[handle] = undefined;
    if (this.armed[handle] === 0) return;
    this.armed[handle] = 0;
    this.reactor.setInterest(handle, 0);
  }

  /** Nothing is armed during a batch, so whoever reuses a handle in one cannot get its former owner's event. */
  dispatch(handle: Handle, reported: number, failure?: Failure): void {
    const armed = this.armed[handle];
    if (!armed && failure === undefined) return;
    const events = reported & (HANGUP | ERROR) ? reported | DIRECTIONS : reported;
    let wanted = 0;
    for (let each = this.subscriptions[handle]; each; each = each.sibling) {
      const directions = each.interest & events & DIRECTIONS;
      if (directions === 0) continue;
      wanted |= directions;
      each.ready(directions | (events & ~DIRECTIONS), failure);
    }
    if ((armed ?? 0) & events & DIRECTIONS & ~wanted) this.markChanged(handle);
  }

  /**
   * Whether the reactor still knows a handle that it was told of, which it does not once that has been closed and its
   * number reused. Comparing inodes is not enough, because all of Linux's eventfds share one.
   */
  isIntact(handle: Handle): boolean {
    const armed = this.armed[handle];
    return !armed || this.reactor.setInterest(handle, armed) >= 0;
  }

  apply(): void {
    const handles = this.changed;
    if (handles.length === 0) return;
    this.changed = [];
    for (const handle of handles) {
      let interest = 0;
      for (let each = this.subscriptions[handle]; each; each = each.sibling) interest |= each.interest;
      if (interest === this.armed[handle]) continue;
      const result = this.reactor.setInterest(handle, interest);
      if (result >= 0) this.armed[handle] = interest;
      else this.dispatch(handle, ERROR, result);
    }
  }

  private markChanged(handle: Handle): void {
    this.changed.push(handle);
    this.requestFlush();
  }
}
