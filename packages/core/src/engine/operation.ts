import type { Address, Options } from '../api/common.js';
import { cancelledError, formatAddress } from '../errors.js';
import type { Engine } from './engine.js';
import { LoopResource } from './resource.js';
import { admit, Wait } from './wait.js';

class OperationWait<T> extends Wait<T> {
  constructor(
    private readonly operation: Operation<T>,
    syscall: string,
    options: Options | undefined,
  ) {
    super(operation, syscall, options);
  }

  override get address(): Address | undefined {
    return this.operation.address;
  }

  protected override finish(): void {
    super.finish();
    this.operation.finished();
  }
}

/** A wait that belongs to the loop itself because there is no resource yet: a connect, an open, a sleep. */
export class Operation<T> extends LoopResource {
  readonly wait: Wait<T>;
  /** Undoes what was started, however the wait ends. */
  cleanUp: (() => void) | undefined;
  private driverWork: Promise<unknown> | undefined = undefined;

  /** Throws if the loop is closed or `options` forbid starting. */
  constructor(
    engine: Engine,
    syscall: string,
    readonly address?: Address,
    options?: Options,
  ) {
    super(engine);
    engine.checkOpen(syscall);
    admit(options);
    this.wait = new OperationWait(this, syscall, options);
    this.register();
  }

  get kind(): 'operation' {
    return 'operation';
  }

  describe(): string {
    return this.address ? formatAddress(this.address) : '';
  }

  waitingFor(): string[] {
    return [this.wait.syscall];
  }

  /** Settles the wait with `work`, which the loop's close waits for. A result that comes too late goes to `discard`. */
  settleWith(work: Promise<T>, discard?: (late: T) => unknown): Promise<T> {
    const { wait } = this;
    this.driverWork = work
      .then((result) => (wait.settled ? discard?.(result) : wait.resolve(result)))
      .catch((error: unknown) => wait.reject(error));
    return wait.promise;
  }

  async close(): Promise<void> {
    this.wait.reject(cancelledError(this.wait.syscall));
    await this.driverWork;
  }

  finished(): void {
    this.unregister();
    this.cleanUp?.();
  }
}
