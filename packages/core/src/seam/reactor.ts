import type { Result } from './errno.js';
import type { Handle } from './system.js';

/** Interest and event: reading or accepting would not block. */
export const READABLE = 1;
/** Interest and event: writing would not block, or a connect is over. */
export const WRITABLE = 2;
/** Event: the peer will send no more. Its half-close alone is reported only to an interest in `READABLE`. */
export const HANGUP = 4;
/** Event: the next call will fail. */
export const ERROR = 8;
/** Interest: the descriptor is not the loop's, and may be closed and its number reused without notice. */
export const FOREIGN = 16;
/** Interest: report changes only. Asked for only with `FOREIGN`, and under the `descriptorEdge` capability. */
export const EDGE = 32;

/**
 * Says when handles are ready, through `LoopPort.ready`, again and again for as long as they are.
 * The loop builds `oneshot` and `edge` on that, and merges its changes, so a steady socket causes no calls.
 */
export interface Reactor {
  /**
   * Replaces a handle's interest. With 0, which comes before every close and may come during a batch, the handle is
   * forgotten: that must not fail, and nothing collected for it so far may be reported in a later batch.
   * A change may wait for `Driver.flush`; if it fails there, report `ERROR`.
   */
  setInterest(handle: Handle, interest: number): Result;
}
