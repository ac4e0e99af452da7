// Unlike epoll and kqueue, poll and select have no descriptor that Node's loop could watch, so a thread blocks in them.
// The thread only wakes JavaScript, which then makes the call again without blocking, so that no answer is ever stale.
//
// The risk is that a blocked call keeps its descriptors open in the kernel: a socket closed meanwhile would send no FIN
// and keep its port. So the thread is parked before any interest changes.
import {
  deliverBeforeTimeouts,
  ERROR,
  HANGUP,
  type Handle,
  type LoopPort,
  READABLE,
  type Reactor,
  type Result,
  setImmediate,
  WRITABLE,
} from '@anyloop/core';
import { requireAddon, setupFailed } from '@anyloop/posix';

type Constant = `POLL${'IN' | 'OUT' | 'ERR' | 'HUP' | 'NVAL' | 'RDHUP'}`;

interface PollAddon extends Readonly<Record<Constant, number>> {
  open(selects: boolean, onWake: () => void): Result;
  arm(poller: number, entries: Int32Array): void;
  park(poller: number): void;
  scan(poller: number, entries: Int32Array): number;
  close(poller: number): void;
}

/** The system call to wait in. */
export type WaitCall = 'poll' | 'select';

/** Readiness from `poll` or `select`, for the backend called `backend`. */
export class PollReactor implements Reactor {
  /** Whether a peer's half-close is reported as `HANGUP`. */
  readonly reportsHangups: boolean;
  private readonly addon: PollAddon;
  private poller: number;
  private readonly pollEvents = new Map<Handle, number>();
  private entries = new Int32Array(0);
  private arming = false;
  private readonly unregister: () => void;

  constructor(
    backend: string,
    call: WaitCall,
    private readonly port: LoopPort,
  ) {
    this.addon = requireAddon(backend, __dirname, 'poll');
    this.reportsHangups = call === 'poll' && this.addon.POLLRDHUP !== 0;
    const wake = () => this.poller >= 0 && port.batch(this.deliver);
    this.poller = this.addon.open(call === 'select', wake);
    if (this.poller < 0) throw setupFailed(backend, 'starting its thread', this.poller);
    this.unregister = deliverBeforeTimeouts(wake);
  }

  setInterest(fd: Handle, interest: number): Result {
    const { POLLIN, POLLOUT, POLLRDHUP } = this.addon;
    this.addon.park(this.poller);
    if (interest === 0) this.pollEvents.delete(fd);
    else this.pollEvents.set(fd, (interest & READABLE ? POLLIN | POLLRDHUP : 0) | (interest & WRITABLE ? POLLOUT : 0));
    this.armSoon();
    return 0;
  }

  close(): void {
    this.unregister();
    this.addon.close(this.poller);
    this.poller = -1;
  }

  /** Restarts the thread's wait from an immediate, so that a descriptor that is always ready cannot starve timers. */
  private armSoon(): void {
    if (this.arming) return;
    this.arming = true;
    setImmediate(() => {
      this.arming = false;
      if (this.poller >= 0) this.addon.arm(this.poller, this.listEntries());
    });
  }

  private listEntries(): Int32Array {
    const length = 2 * this.pollEvents.size;
    if (this.entries.length < length) this.entries = new Int32Array(2 * length);
    let at = 0;
    for (const [fd, events] of this.pollEvents) {
      this.entries[at++] = fd;
      this.entries[at++] = events;
    }
    return this.entries.subarray(0, length);
  }

  private readonly deliver = (): void => {
    const { POLLIN, POLLOUT, POLLERR, POLLHUP, POLLRDHUP, POLLNVAL } = this.addon;
    const entries = this.listEntries();
    const end = 2 * this.addon.scan(this.poller, entries);
    this.armSoon();
    for (let at = 0; at < end; at += 2) {
      const fd = entries[at] as number;
      const events = entries[at + 1] as number;
      if (events & POLLNVAL) {
        // Its owner has closed it. It falls silent, as it would under epoll or kqueue.
        this.pollEvents.delete(fd);
        continue;
      }
      const directions = (events & POLLIN ? READABLE : 0) | (events & POLLOUT ? WRITABLE : 0);
      this.port.ready(fd, directions | (events & (POLLHUP | POLLRDHUP) ? HANGUP : 0) | (events & POLLERR ? ERROR : 0));
    }
  };
}
