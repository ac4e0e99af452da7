import type { Address, CodedError, Options } from '../api/common.js';
import { abortError, errorCode, systemError } from '../errors.js';
import type { List } from '../list.js';
import { blamePeer, isCausedByClosing, isCausedByPeer } from '../reporting.js';
import { checkOptions } from '../validate.js';
import { Timeout } from './deadlines.js';
import type { Followable, Follower } from './followers.js';
import type { LoopResource } from './resource.js';
import { type Abortable, follow, unfollow } from './signals.js';

function ignore(): void {}

/** Keeps a rejection that a peer or a close can cause from ending the process when nobody awaits it. */
export function handled<T>(promise: Promise<T>): Promise<T> {
  promise.catch(ignore);
  return promise;
}

const surfaced = new WeakSet<object>();

/**
 * Whether a write may fail with `error` although nobody is looking. A failure that neither a peer nor a close caused
 * must be seen, so the first promise that it rejects is left to be an unhandled rejection.
 */
export function needsNoHandler(error: unknown): boolean {
  if (isCausedByClosing(error) || isCausedByPeer(error) || surfaced.has(error as object)) return true;
  if (error instanceof Object) surfaced.add(error);
  return false;
}

/** The refusal of a write, send or close. */
export function rejected(error: unknown): Promise<never> {
  const rejection = Promise.reject(error);
  return needsNoHandler(error) ? handled(rejection) : rejection;
}

/** Runs `start` for a method that gives a promise, and so reports a wrong argument through that too. */
export function promised<T>(start: () => Promise<T>, reject?: (error: unknown) => Promise<never>): Promise<T> {
  try {
    return start();
  } catch (error) {
    return reject ? reject(error) : Promise.reject(error);
  }
}

/** Throws if `options` are wrong, or their signal has fired. Comes before anything is consumed. */
export function admit(options: Options | undefined): void {
  if (options === undefined) return;
  checkOptions(options);
  if (options.signal?.aborted) throw abortError(options.signal);
}

/** The `Options` of one wait. */
class Guard extends Timeout implements Abortable {
  readonly holding: boolean;
  private readonly signal: AbortSignal | undefined;
  private readonly timeout: number | undefined;

  constructor(
    private readonly wait: Pick<Wait<unknown>, 'abandon' | 'syscall' | 'address'>,
    private readonly owner: LoopResource,
    { signal, timeout, ref }: Options,
  ) {
    super();
    this.holding = ref !== false;
    this.signal = signal;
    this.timeout = timeout;
    if (signal) follow(signal, this);
    if (timeout !== undefined) owner.engine.deadlines.start(this, timeout);
  }

  abort(signal: AbortSignal): void {
    const error = abortError(signal);
    // A slow peer can make a deadline pass, just as it can a timeout.
    this.wait.abandon(signal.reason?.name === 'TimeoutError' ? blamePeer(error, this.owner) : error);
  }

  expire(): void {
    const { wait } = this;
    const error = systemError('ETIMEDOUT', wait.syscall, wait.address, `timed out after ${this.timeout} ms`);
    wait.abandon(blamePeer(error, this.owner));
  }

  stop(): void {
    this.owner.engine.deadlines.stop(this);
    if (this.signal) unfollow(this.signal, this);
  }
}

/** A promise that settles once, keeps the process alive until then, and obeys its `Options`, which `admit` has seen. */
export class Wait<T, Owner extends LoopResource = LoopResource> implements Followable {
  readonly promise: Promise<T>;
  follower: Follower | undefined = undefined;
  private fulfil: ((value: T) => void) | undefined;
  private fail: ((error: unknown) => void) | undefined;
  private readonly guard: Guard | undefined = undefined;

  constructor(
    protected readonly owner: Owner,
    readonly syscall: string,
    options?: Options,
  ) {
    this.promise = new Promise<T>((resolve, reject) => {
      this.fulfil = resolve;
      this.fail = reject;
    });
    if (options !== undefined) this.guard = new Guard(this, owner, options);
    if (this.guard?.holding !== false) owner.hold();
  }

  get settled(): boolean {
    return this.fulfil === undefined;
  }

  /** The address that a timeout's error names. */
  get address(): Address | undefined {
    return undefined;
  }

  resolve(value: T): void {
    const { fulfil } = this;
    if (fulfil === undefined) return;
    this.finish();
    fulfil(value);
    this.follower?.succeeded();
  }

  reject(error: unknown): void {
    const { fail } = this;
    if (fail === undefined) return;
    this.finish();
    // Whoever closes may look at what was waiting only afterwards, and the close may or may not take another turn.
    if (this.follower || errorCode(error) === 'ECANCELED') handled(this.promise);
    fail(error);
    this.follower?.failed(error);
  }

  /** The signal or the timeout has fired. A subclass also undoes whatever it had started. */
  abandon(error: CodedError): void {
    this.reject(error);
  }

  /** Runs once, however the wait ends. A subclass also leaves whatever list it was on. */
  protected finish(): void {
    this.fulfil = undefined;
    this.fail = undefined;
    if (this.guard?.holding !== false) this.owner.dropHold();
    this.guard?.stop();
  }
}

/** The pending waits of one kind on one resource, oldest first. */
export type WaitGroup<T> = List<GroupedWait<T>>;

/** A wait that is a member of `group` for as long as it is pending. */
export class GroupedWait<T> extends Wait<T> {
  earlier: GroupedWait<T> | undefined = undefined;
  later: GroupedWait<T> | undefined = undefined;

  constructor(
    private readonly group: WaitGroup<T>,
    owner: LoopResource,
    syscall: string,
    options?: Options,
  ) {
    super(owner, syscall, options);
    group.add(this);
  }

  protected override finish(): void {
    super.finish();
    this.group.remove(this);
  }
}
