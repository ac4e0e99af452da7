import { getSystemErrorMap } from 'node:util';

/** A negative error number: the one that Node itself gives that error on this host. On Unix it is `-errno`. */
export type Failure = number;

/** A count, a handle or 0 on success; a `Failure` otherwise. */
export type Result = number;

/** For calls that are instant on an operating system, but that a backend built on callbacks can only answer later. */
export type Awaitable<T> = T | Promise<T>;

const failures = new Map<string, Failure>();
for (const [failure, [code]] of getSystemErrorMap()) failures.set(code, failure);

/** The `Failure` for a code such as `'ECONNRESET'`; that of `UNKNOWN` for one that Node does not have. */
export function failureOf(code: string): Failure {
  return failures.get(code) ?? (failures.get('UNKNOWN') as Failure);
}

/** What a non-blocking call returns when it cannot go on yet. */
export const WOULD_BLOCK: Failure = failureOf('EAGAIN');
