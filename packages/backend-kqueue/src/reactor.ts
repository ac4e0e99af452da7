// kqueue watches each direction of a descriptor with a filter of its own. The filters are level-triggered, so a socket
// that keeps its interest costs no system call, and all the changes of one turn go to the kernel in one call, in order.
//
// Closing a descriptor removes its filters, even if a duplicate is still open. So, unlike epoll, kqueue needs no special
// care for descriptors that their owner may close, and a deletion that arrives after the close fails harmlessly.
import {
  EDGE,
  ERROR,
  HANGUP,
  type Handle,
  type LoopPort,
  READABLE,
  type Reactor,
  type Result,
  WRITABLE,
} from '@anyloop/core';
import { setupFailed, Waker } from '@anyloop/posix';
import type { KqueueAddon } from './addon.js';

/** A kqueue, watched from Node's own loop. */
export class KqueueReactor implements Reactor {
  private readonly queue: number;
  private readonly waker: Waker;
  private readonly entries: Int32Array;
  private readonly interests = new Map<Handle, number>();
  /** Entries for the next flush: a descriptor, a filter and flags each. */
  private changes: number[] = [];

  constructor(
    private readonly addon: KqueueAddon,
    private readonly port: LoopPort,
  ) {
    this.entries = new Int32Array(addon.BATCH_SIZE * addon.ENTRY_WORDS);
    this.queue = addon.open();
    if (this.queue < 0) throw setupFailed('kqueue', 'kqueue', this.queue);
    try {
      this.waker = new Waker('kqueue', addon.descriptor(this.queue), () => port.batch(this.deliver));
    } catch (error) {
      addon.close(this.queue);
      throw error;
    }
  }

  setInterest(fd: Handle, interest: number): Result {
    const { EVFILT_READ, EVFILT_WRITE, EV_ADD, EV_DELETE, EV_CLEAR } = this.addon;
    const before = this.interests.get(fd) ?? 0;
    // EV_CLEAR makes a filter edge-triggered, and cannot be changed later. So a change of trigger replaces the filters.
    const kept = (before ^ interest) & EDGE ? 0 : before & interest;
    const add = interest & EDGE ? EV_ADD | EV_CLEAR : EV_ADD;
    if (before & ~kept & READABLE) this.changes.push(fd, EVFILT_READ, EV_DELETE);
    if (before & ~kept & WRITABLE) this.changes.push(fd, EVFILT_WRITE, EV_DELETE);
    if (interest & ~kept & READABLE) this.changes.push(fd, EVFILT_READ, add);
    if (interest & ~kept & WRITABLE) this.changes.push(fd, EVFILT_WRITE, add);
    if (interest === 0) this.interests.delete(fd);
    else this.interests.set(fd, interest);
    // The loop flushes after the changes that it makes at the end of a turn, but a removal may come at any time.
    if (interest === 0 && before !== 0) this.port.requestFlush();
    return 0;
  }

  flush(): void {
    if (this.changes.length === 0) return;
    const { addon, changes, entries } = this;
    this.changes = [];
    const refused = new Set<Handle>();
    for (let start = 0; start < changes.length; start += entries.length) {
      const results = Int32Array.from(changes.slice(start, start + entries.length));
      addon.change(this.queue, results);
      for (let at = 0; at < results.length; at += addon.ENTRY_WORDS) {
        const fd = results[at] as number;
        if (changes[start + at + 2] !== addon.EV_DELETE && results[at + 2] !== 0) refused.add(fd);
      }
    }
    for (const fd of refused) this.port.batch(() => this.port.ready(fd, ERROR));
  }

  close(): void {
    this.waker.close();
    this.addon.close(this.queue);
  }

  private readonly deliver = (): void => {
    const { addon, entries } = this;
    const end = addon.wait(this.queue, entries) * addon.ENTRY_WORDS;
    // A descriptor's two filters make one event, as they do on every other backend.
    const merged = new Map<Handle, number>();
    for (let at = 0; at < end; at += addon.ENTRY_WORDS) {
      const fd = entries[at] as number;
      const flags = entries[at + 2] as number;
      // EV_EOF on the write filter does not mean that the peer has hung up: our own shutdown sets it too.
      const events = entries[at + 1] === addon.EVFILT_READ ? READABLE | (flags & addon.EV_EOF ? HANGUP : 0) : WRITABLE;
      merged.set(fd, (merged.get(fd) ?? 0) | events | (flags & addon.EV_ERROR ? ERROR : 0));
    }
    for (const [fd, events] of merged) this.port.ready(fd, events);
  };
}
