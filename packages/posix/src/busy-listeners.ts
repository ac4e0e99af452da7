import { failureOf, monotonicNow, type Result, WOULD_BLOCK } from '@anyloop/core';

const REFUSED = failureOf('ECONNREFUSED');
/** How long a path may refuse every client before it counts as having no listener, in milliseconds. */
const PATIENCE = 100;
/** The most that one pause between attempts counts for. A longer one was a stall of ours, and perhaps of the listener's. */
const LONGEST_PAUSE = 20;
/** A path that nobody has tried for this long is forgotten. */
const MEMORY = 10_000;

/**
 * Tells a busy Unix listener from a dead one, on the BSDs.
 *
 * When a listener's backlog is full, Linux tells a client to try again. The BSDs refuse it, just as they do at a socket
 * file whose server has died, and macOS allows a backlog of only 128. So that a burst of clients gets through there
 * too, refusals are retried for a moment, and for longer while other clients are getting in.
 */
export class BusyListeners {
  private readonly refusalsByPath = new Map<string, { waited: number; last: number }>();

  /** Takes the result of a connect to `path`, and gives `WOULD_BLOCK` in place of a refusal that is worth a retry. */
  interpret(path: string, result: Result): Result {
    if (result !== REFUSED) {
      this.refusalsByPath.delete(path);
      return result;
    }
    const now = monotonicNow();
    // The map is in the order of the last refusals.
    for (const [oldest, { last }] of this.refusalsByPath) {
      if (now - last < MEMORY) break;
      this.refusalsByPath.delete(oldest);
    }
    const before = this.refusalsByPath.get(path);
    const waited = before ? before.waited + Math.min(now - before.last, LONGEST_PAUSE) : 0;
    this.refusalsByPath.delete(path);
    this.refusalsByPath.set(path, { waited, last: now });
    return waited < PATIENCE ? WOULD_BLOCK : result;
  }
}
