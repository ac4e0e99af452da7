import type { Capabilities } from '../api/capabilities.js';
import { closedError, unsupportedError } from '../errors.js';
import { Outbox } from '../outbox.js';
import type { LoopPort, ProactorDriver, Task } from '../seam/backend.js';
import type { Clock } from '../seam/clock.js';
import type { Handle } from '../seam/system.js';
import { capabilitiesOf } from './capabilities.js';
import { Counters } from './counters.js';
import { Deadlines } from './deadlines.js';
import { type Holder, setReferenced } from './holds.js';
import { HostClock } from './host-clock.js';
import { Interests } from './interests.js';
import type { Opened } from './opened.js';
import { Turns } from './turns.js';

/** The loop's port, with what the adapter shares with core because both watch handles through the one reactor. */
export interface EnginePort extends LoopPort {
  readonly interests: Interests;
  readonly counters: Readonly<Counters>;
  turnStartedAt(): number;
  /** Says that the driver has opened `handle`, so that a watch of a former descriptor with that number is dead. */
  opened(handle: Handle): void;
}

/** The machinery that a loop's resources share. */
export class Engine implements Holder {
  readonly driver: ProactorDriver;
  readonly system: ProactorDriver['system'];
  readonly clock: Clock;
  readonly capabilities: Readonly<Capabilities>;
  readonly counters = new Counters();
  readonly outbox = new Outbox();
  readonly turns: Turns;
  readonly interests: Interests;
  readonly deadlines: Deadlines;
  /** All that is open but timers, in no order. */
  readonly resources: Opened[] = [];
  /** Sockets, listeners and watched descriptors, by handle. */
  readonly owners: ({ close(): unknown } | undefined)[] = [];
  /** Nothing new may be opened. */
  closed = false;
  /** The process is leaving, so no handler may run. */
  exiting = false;
  holds = 0;
  referenced = true;
  /** Every round ends with a submission. As a task, a driver's wish for one counts against the turn's budget. */
  private readonly submission: Task = { scheduled: false, flush() {} };
  private driverClosed = false;

  constructor(
    readonly name: string,
    openDriver: (port: EnginePort) => ProactorDriver,
  ) {
    this.interests = new Interests(
      { setInterest: (handle, interest) => this.driver.reactor.setInterest(handle, interest) },
      () => this.turns.request(),
    );
    this.driver = openDriver({
      batch: (deliver) => this.turns.batch(deliver),
      ready: (handle, events) => this.interests.dispatch(handle, events),
      schedule: (task) => this.turns.schedule(task),
      requestFlush: () => this.turns.schedule(this.submission),
      interests: this.interests,
      counters: this.counters,
      turnStartedAt: () => this.turns.startedAt,
      opened: (handle) => this.setOwner(handle, undefined),
    });
    this.system = this.driver.system;
    this.clock = this.driver.clock ?? new HostClock(this);
    this.capabilities = capabilitiesOf(this.driver);
    this.turns = new Turns(this.clock, this.counters, (last) => this.submit(last));
    this.deadlines = new Deadlines(this.clock, (deliver) => this.turns.batch(deliver));
  }

  /** All that is open. A timer is known only through its deadline. */
  *opened(): Generator<Opened> {
    yield* this.resources;
    for (const deadline of this.deadlines) if ('closeWithLoop' in deadline) yield deadline as unknown as Opened;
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
  setOwner(handle: Handle, owner: { close(): unknown } | undefined): void {
    if (handle < 0) return;
    while (this.owners.length <= handle) this.owners.push(undefined);
    this.owners[handle]?.close();
    this.owners[handle] = owner;
  }

  /** Comes before a handle is closed. */
  disown(handle: Handle): void {
    if (handle < 0) return;
    this.owners[handle] = undefined;
    this.interests.drop(handle);
  }

  holdingChanged(holding: boolean): void {
    this.clock.hold(holding);
  }

  /** Closes all that is open, then calls `beforeDriver`, then closes the driver. */
  async close(beforeDriver: () => void): Promise<void> {
    this.closed = true;
    // One by one, because `Promise.all` and its kin cannot count past two million.
    const closings = new Set([...this.opened()].map((each) => each.closeWithLoop()));
    for (const closing of closings) closing.catch(() => {});
    for (const closing of closings) await closing.catch(() => {});
    this.driverClosed = true;
    this.deadlines.close();
    // Whatever still waits has no clock left to end it.
    setReferenced(this, false);
    beforeDriver();
    await this.driver.close();
  }

  /** Hands the round's work to the kernel. `last` says that the thread may sleep next. */
  submit(last: boolean): void {
    if (this.driverClosed) return;
    // A connection that is read, answered and closed within one turn is never registered at all.
    if (last) this.interests.apply();
    this.driver.flush?.();
  }
}
