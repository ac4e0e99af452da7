import { handled, Wait } from '../../engine/wait.js';

/** Is told directly how a write ended. */
export interface Follower {
  succeeded(): void;
  failed(error: unknown): void;
}

/** The outcome of one or more entries of a write queue. Its rejection is never reported as unhandled. */
export class Completion<T = void> extends Wait<T> {
  follower: Follower | undefined;

  override resolve(value: T): void {
    if (this.settled) return;
    super.resolve(value);
    this.follower?.succeeded();
  }

  override reject(error: unknown): void {
    if (this.settled) return;
    handled(this.promise);
    super.reject(error);
    this.follower?.failed(error);
  }
}

let latest: Completion | undefined;

/** Notes the write whose promise is about to be returned, for `followWrite`. */
export function offerWrite(completion: Completion): Promise<void> {
  latest = completion;
  return completion.promise;
}

/**
 * If `promise` is that of the latest write, tells `follower` its outcome and gives `true`. A handler that returns its
 * write is the commonest kind, and this spares it a `then`: two closures, a promise and a microtask.
 */
export function followWrite(promise: unknown, follower: Follower): boolean {
  const completion = latest;
  latest = undefined;
  if (completion === undefined || completion.promise !== promise || completion.follower || completion.settled)
    return false;
  completion.follower = follower;
  return true;
}
