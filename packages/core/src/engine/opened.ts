import { channel } from 'node:diagnostics_channel';
import type { Hold } from '../api/loop.js';
import type { Holder } from './holds.js';

const opened = channel('anyloop:open');
const closed = channel('anyloop:close');

/** Something that is open on a loop, as the loop reports and closes it. */
export interface Opened extends Holder {
  readonly kind: Hold['kind'];
  /** Which one it is, for people: an address, a path. */
  describe(): string;
  /** The names of the operations that wait on it. */
  waitingFor(): string[];
  /** Closes it because the loop is closing. Resolves once the driver has nothing of it left. */
  closeWithLoop(): Promise<void>;
  /** Sends what is queued, once and without waiting, because the process is leaving. */
  flushAtExit?(): void;
}

/** Tells diagnostics subscribers of `resource`, the object that the program holds. Call it once that is whole. */
export function announceOpen({ kind }: Opened, resource: object): void {
  if (opened.hasSubscribers && kind !== 'operation') opened.publish({ kind, resource });
}

/** `error` is what broke the resource, if anything did. */
export function announceClose({ kind }: Opened, resource: object, error?: Error): void {
  if (closed.hasSubscribers && kind !== 'operation') closed.publish({ kind, resource, error });
}

/** What `console.log` prints in place of the whole loop. */
export function labelOf(resource: Opened): string {
  return `[${resource.kind} ${resource.describe()}]`;
}
