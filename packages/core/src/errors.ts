import { constants } from 'node:os';
import { getSystemErrorMap, inspect } from 'node:util';
import type { Address, CodedError } from './api/common.js';
import { isFromAnotherCopy } from './copies.js';
import { type Failure, failureOf } from './seam/errno.js';

/** Node builds this anew at each call, which takes several microseconds. */
const systemErrors = getSystemErrorMap();

function describeFailure(failure: Failure): [code: string, text: string] {
  const known = systemErrors.get(failure);
  if (known) return known;
  const code = Object.entries(constants.errno).find(([, errno]) => errno === -failure)?.[0];
  return [code ?? 'UNKNOWN', `system error ${-failure}`];
}

/** The code of a `Failure`, such as `'ECONNRESET'`. */
export function codeOf(failure: Failure): string {
  return describeFailure(failure)[0];
}

/** An address as people write it. */
export function formatAddress(address: Address): string {
  if ('path' in address) return address.path.replace(/^\0/, '@');
  return address.host.includes(':') ? `[${address.host}]:${address.port}` : `${address.host}:${address.port}`;
}

/** An error shaped as Node's own system errors. `reason` replaces the system's wording where we know better. */
export function systemError(cause: Failure | string, syscall: string, where?: Address, reason?: string): CodedError {
  const errno = typeof cause === 'string' ? failureOf(cause) : cause;
  const [code, text] = describeFailure(errno);
  const place = where ? formatAddress(where) : '';
  const error = new Error(`${syscall} ${code}: ${reason ?? text}${place && ` (${place})`}`);
  if (!where || !place) return Object.assign(error, { code, errno, syscall });
  const fields =
    'path' in where ? { address: where.path, path: where.path } : { address: where.host, port: where.port };
  return Object.assign(error, { code, errno, syscall }, fields);
}

/** The error of an operation whose signal fired. */
export function abortError(signal: AbortSignal): CodedError {
  const error = new Error('The operation was aborted', { cause: signal.reason });
  return Object.assign(error, { name: 'AbortError', code: 'ABORT_ERR' });
}

/** The error of an operation that a close interrupted. */
export function cancelledError(syscall: string): CodedError {
  return systemError('ECANCELED', syscall, undefined, 'closed while the operation was waiting');
}

const closedErrors = new WeakSet<object>();

/** The error of an operation on something that is closed. */
export function closedError(syscall: string, what: string): CodedError {
  const error = systemError('EBADF', syscall, undefined, `the ${what} is closed`);
  closedErrors.add(error);
  return error;
}

/** Tells such an error from the kernel's own `EBADF`, which is what a write to a read-only descriptor gets. */
export function isClosedError(error: unknown): boolean {
  return closedErrors.has(error as object);
}

/** The error of asking for what this backend, or this handle, cannot do. */
export function unsupportedError(syscall: string, reason: string): CodedError {
  return systemError('ENOTSUP', syscall, undefined, reason);
}

/** The error of an operation whose buffer was detached or shrunk while it waited. */
export function detachedError(syscall: string): CodedError {
  const error = new TypeError(`${syscall}: the buffer was detached or shrunk before the operation had finished`);
  return Object.assign(error, { code: 'ERR_BUFFER_DETACHED', syscall });
}

type ArgumentCode = 'ERR_INVALID_ARG_TYPE' | 'ERR_INVALID_ARG_VALUE' | 'ERR_OUT_OF_RANGE';

const OTHER_COPY =
  ", which comes from another copy of anyloop. 'npm ls anyloop' lists the copies; a library should name it as a peer dependency";

/** The error of a wrong argument: "`name` must be `expected`", and what came instead. */
export function argumentError(code: ArgumentCode, name: string, expected: string, actual: unknown): CodedError {
  const received = inspect(actual, { depth: 0, maxStringLength: 60, maxArrayLength: 4, breakLength: Infinity });
  const message = `"${name}" must be ${expected}. Received ${received}${isFromAnotherCopy(actual) ? OTHER_COPY : ''}`;
  return Object.assign(code === 'ERR_OUT_OF_RANGE' ? new RangeError(message) : new TypeError(message), { code });
}

/** The error of a backend that cannot run here. */
export interface BackendUnavailableError extends CodedError {
  backend: string;
  reason: string;
  remedy: string;
}

/** What `Backend.open` throws when it cannot run here: why not, and what the user can do about it. */
export function backendUnavailable(
  backend: string,
  reason: string,
  remedy: string,
  cause?: unknown,
): BackendUnavailableError {
  const error = new Error(`The ${backend} backend is unavailable: ${reason}. ${remedy}`, cause ? { cause } : undefined);
  return Object.assign(error, { code: 'ERR_BACKEND_UNAVAILABLE', backend, reason, remedy });
}

/** The `code` of whatever was thrown, if it has one. */
export function errorCode(error: unknown): string | undefined {
  return (error as Partial<CodedError> | null | undefined)?.code;
}

/** Gives a result that is not a `Failure`, or throws it. */
export function orThrow<T>(result: T | Failure, syscall: string, where?: Address): T {
  if (typeof result === 'number' && result < 0) throw systemError(result, syscall, where);
  return result as T;
}
