import { Batches } from '../adapter/batches.js';
import type { Capabilities } from '../api/capabilities.js';
import { closedError, unsupportedError } from '../errors.js';
import type { Backend, Driver, LoopPort } from '../seam/backend.js';
import type { Clock } from '../seam/clock.js';
import type { Handle, System } from '../seam/system.js';
import { capabilitiesOf } from './capabilities.js';
import { Counters } from './counters.js';
import { Deadlines } from './deadlines.js';
import { flushOnExit, forgetOnExit } from './exit.js';
import { HostClock } from './host-clock.js';
import { Interests } from './interests.js';
import type { LoopResource, Opened } from './resource.js';
import { LoopTimer } from './timer.js';
import { type Task, Turns } from './turns.js';

/** The machinery that a loop's resources share. */
export class Engine {
  readonly name: string;
  readonly driver: Driver;
  readonly system: System;
  readonly clock: Clock;
  readonly capabilities: Readonly<Capabilities>;
  readonly counters = new Counters();
  readonly turns: Turns;
  readonly interests: Interests;
  readonly deadlines: Deadlines;
  readonly batches: Batches | undefined;
  /** All that is open but timers, in no order. */
  readonly resources: LoopResource[] = [];
  /** Sockets, listeners and watched descriptors, by handle. */
  readonly owners: (LoopResource | undefined)[] = [];
  /** Nothing new may be opened. */
  closed = false;
  /** The process is leaving, so no handler may run. */
  exiting = false;
  /** Every round ends with a submission. As a task, a driver's wish for one counts against the turn's budget. */
  private readonly submission: Task = { scheduled: false, flush() {} };
  private driverClosed = false;
  private holders = 0;
  private referenced = true;

  constructor(backend: Backend, emulate: LoopPort['emulate']) {
    this.name = backend.name;
    this.driver = backend.open({
      batch: (deliver) =>
        this.turns.batch(() => {
          deliver();
          this.batches?.flushReads();
        }),
      ready: (handle, events) => {
        this.counters.events++;
        this.interests.dispatch(handle, events);
      },
      requestFlush: () => this.turns.schedule(this.submission),
      emulate,
    });
    this.system = this.driver.system;
    this.clock = this.driver.clock ?? new HostClock(this);
    this.capabilities = capabilitiesOf(this.driver);
    this.batches = this.driver.batchCalls && new Batches(this.driver.batchCalls);
    this.turns = new Turns(this.clock, this.counters, (last) => this.submit(last));
    this.interests = new Interests(this.driver.reactor, () => this.turns.request());
    this.deadlines = new Deadlines(this.clock, (deliver) => this.turns.batch(deliver));
    if (this.capabilities.realHost) flushOnExit(this);
  }

  listOpened(): Opened[] {
    return [...this.resources, ...this.deadlines.list().filter((each) => each instanceof LoopTimer)];
  }

  checkOpen(syscall: string): void {
    if (this.closed) throw closedError(syscall, 'loop');
  }

  /** Throws `ENOTSUP` unless the backend has `capability`. */
  require(capability: keyof Capabilities, syscall: string): void {
    if (this.capabilities[capability]) return;
    throw unsupportedError(syscall, `the ${this.name} backend lacks the ${capability} capability here`);
  }

  /** Records whose a new handle is. A former owner can only be the watch of a descriptor that was closed unannounced. */
  setOwner(handle: Handle, owner: LoopResource | undefined): void {
    while (this.owners.length <= handle) this.owners.push(undefined);
    this.owners[handle]?.close();
    this.owners[handle] = owner;
  }

  /** Comes before a handle is closed. */
  disown(handle: Handle): void {
    this.owners[handle] = undefined;
    this.interests.drop(handle);
  }

  /** Closes a stream's handle, and tells `then` when that is done, which on an operating system is at once. */
  closeHandle(handle: Handle, then: { released(): void }): void {
    const closing = this.system.close(handle);
    if (closing) closing.then(() => then.released());
    else then.released();
  }

  /** Counts the resources that keep the process alive. */
  addHolders(change: 1 | -1): void {
    this.holders += change;
    if (this.referenced && this.holders === (change > 0 ? 1 : 0)) this.clock.hold(change > 0);
  }

  get holdsProcess(): boolean {
    return this.referenced && this.holders > 0;
  }

  setReferenced(referenced: boolean): void {
    if (referenced !== this.referenced && this.holders > 0) this.clock.hold(referenced);
    this.referenced = referenced;
  }

  flushAtExit(): void {
    this.submit(false);
    for (const resource of [...this.resources]) resource.flushAtExit?.();
    this.submit(false);
  }

  async close(): Promise<void> {
    this.closed = true;
    const closing = this.listOpened().map((each) => each.closeWithLoop());
    if (closing.length > 0) await Promise.allSettled(closing);
    this.driverClosed = true;
    this.deadlines.close();
    // Whatever still waits, such as a server's grace, has no clock left to end it.
    this.setReferenced(false);
    forgetOnExit(this);
    await this.driver.close();
  }

  /** Hands the round's work to the kernel. `last` says that the thread may sleep next. */
  submit(last: boolean): void {
    if (this.driverClosed) return;
    this.batches?.flushSends();
    // A connection that is read, answered and closed within one turn is never registered at all.
    if (last) this.interests.apply();
    this.driver.flush?.();
  }
}
