/** Something that a signal can abort. */
export interface Abortable {
  abort(signal: AbortSignal): void;
}

/**
 * A signal gets one listener however many operations share it. Its own list is searched on every change, and warns
 * past ten, while a server's signal is shared by every connection.
 */
const groups = new WeakMap<AbortSignal, Set<Abortable>>();

function onAbort(this: AbortSignal): void {
  for (const member of groups.get(this) ?? []) member.abort(this);
}

/** Has `member` aborted when `signal` fires, until `unfollow`. */
export function follow(signal: AbortSignal, member: Abortable): void {
  let group = groups.get(signal);
  if (!group) {
    group = new Set();
    groups.set(signal, group);
  }
  if (group.size === 0) signal.addEventListener('abort', onAbort);
  group.add(member);
}

export function unfollow(signal: AbortSignal, member: Abortable): void {
  const group = groups.get(signal);
  if (group?.delete(member) && group.size === 0) signal.removeEventListener('abort', onAbort);
}
