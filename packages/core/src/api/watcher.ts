import type { Resource } from './common.js';

/** The directions to watch. One left out is not watched. */
export interface WatchInterest {
  readable?: boolean | undefined;
  writable?: boolean | undefined;
}

/**
 * `level` repeats while the condition holds. `edge` promises the next event only after a `try…` call has returned
 * `null`. `oneshot` waits for `update`.
 */
export type Trigger = 'level' | 'edge' | 'oneshot';

/** What to watch for, and how often to be told; `level` by default. */
export interface WatchOptions extends WatchInterest {
  trigger?: Trigger | undefined;
}

/** What a watcher saw. An error or a hangup also sets the directions that were asked for. */
export interface WatchEvent {
  readonly readable: boolean;
  readonly writable: boolean;
  readonly hangup: boolean;
  readonly error: boolean;
}

/** Reports readiness until it is closed. Closing takes effect at the call and leaves the descriptor open. */
export interface Watcher extends Resource {
  /** Replaces the whole interest, and re-arms the watcher. */
  update(interest: WatchInterest): void;
}
