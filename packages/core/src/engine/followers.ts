// A handler that returns one of the loop's own promises, as in `(chunk) => socket.write(chunk)`, is the commonest kind.
// Its caller can then be told the outcome directly, which spares a `then`: two closures, a promise and a microtask.

/** Is told how a promise settled. */
export interface Follower {
  succeeded(): void;
  failed(error: unknown): void;
}

/** The owner of a promise, which tells its follower when it settles it. */
export interface Followable {
  readonly promise: Promise<unknown>;
  readonly settled: boolean;
  follower: Follower | undefined;
}

let latest: Followable | undefined;

/** Notes the promise that is about to be returned to a handler. */
export function offer<T>(owner: Followable & { promise: Promise<T> }): Promise<T> {
  if (latest !== owner) latest = owner;
  return owner.promise;
}

/** If a handler's `result` is a promise, gives `true` and tells `follower` how it settles. */
export function followResult(result: unknown, follower: Follower): boolean {
  const owner = latest;
  latest = undefined;
  if (owner !== undefined && owner.promise === result && owner.follower === undefined && !owner.settled) {
    owner.follower = follower;
    return true;
  }
  if (typeof (result as Partial<PromiseLike<unknown>> | null | undefined)?.then !== 'function') return false;
  followPromise(Promise.resolve(result), follower);
  return true;
}

/** Apart, so that the fast path above allocates no context for these closures. */
function followPromise(promise: Promise<unknown>, follower: Follower): void {
  promise.then(
    () => follower.succeeded(),
    (error: unknown) => follower.failed(error),
  );
}
