// What becomes of an error that has no caller to go to.
import { errorCode, isClosedError } from './errors.js';
import { nextTick } from './host.js';

const PEER_CAUSES = new Set([
  'ECONNRESET',
  'ECONNABORTED',
  'ECONNREFUSED',
  'EPIPE',
  'ETIMEDOUT',
  'ENOTCONN',
  'ENOBUFS',
  'EHOSTUNREACH',
  'ENETUNREACH',
  'EPROTO',
]);

/** For each error that a peer brought about: the resource whose peer that was. */
const blamed = new WeakMap<object, object>();

/** Notes that the peer of `resource` brought `error` about. */
export function blamePeer<E extends Error>(error: E, resource: object): E {
  blamed.set(error, resource);
  return error;
}

/** Whether some peer could bring this error about. */
export function isCausedByPeer(error: unknown): boolean {
  return PEER_CAUSES.has(errorCode(error) ?? '') || blamed.has(error as object);
}

/**
 * What happens to an error that nobody asked for. It is printed, unless the peer of `resource` caused it, since peers
 * could then fill the log. The same code from any other connection, such as a handler's own database, is news.
 */
export function printUnlessCausedByPeer(error: unknown, resource: object | undefined): void {
  if (resource === undefined || blamed.get(error as object) !== resource) console.error(error);
}

/** Whether an operation failed only because it was aborted, or what it worked on was closed. */
export function isCausedByClosing(error: unknown): boolean {
  return ['ABORT_ERR', 'ECANCELED'].includes(errorCode(error) ?? '') || isClosedError(error);
}

/** Gives `error` to the user's `onError`, which may itself throw without stopping the loop. */
export function reportTo<Rest extends unknown[]>(
  onError: (error: unknown, ...rest: Rest) => void,
  error: unknown,
  ...rest: Rest
): void {
  try {
    Promise.resolve(onError(error, ...rest)).catch(console.error);
  } catch (secondError) {
    console.error(secondError);
  }
}

/** Raises an error that has no caller to go to as an uncaught exception, without unwinding the loop. */
export function throwLater(error: unknown): void {
  nextTick(() => {
    throw error;
  });
}
