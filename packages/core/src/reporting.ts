// What becomes of an error that has no caller to go to.
import { errorCode } from './errors.js';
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

const blamed = new WeakSet<object>();

/** Notes that a peer brought `error` about, where its code alone does not say so. */
export function blamePeer(error: Error): Error {
  blamed.add(error);
  return error;
}

/** Whether any peer could bring this error about, so that printing it would let peers fill the log. */
export function isCausedByPeer(error: unknown): boolean {
  return PEER_CAUSES.has(errorCode(error) ?? '') || blamed.has(error as object);
}

/** What happens to an error that nobody asked for: it is printed, unless a peer caused it. */
export function printUnlessCausedByPeer(error: unknown): void {
  if (!isCausedByPeer(error)) console.error(error);
}

/** Whether an operation failed only because it was aborted, or what it worked on was closed. */
export function isCausedByClosing(error: unknown): boolean {
  return ['ABORT_ERR', 'ECANCELED', 'EBADF'].includes(errorCode(error) ?? '');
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
