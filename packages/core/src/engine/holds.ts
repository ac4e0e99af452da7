// What keeps the process alive. An operation that waits holds its resource, a resource that is held and referenced
// holds its loop, and a loop that is held and referenced holds the process. One rule serves at both levels.

/** Something that passes its holds on. Change the two fields only through the functions here. */
export interface Holder {
  holds: number;
  referenced: boolean;
  /** `isHolding` has changed. */
  holdingChanged(holding: boolean): void;
}

export function isHolding(holder: Holder): boolean {
  return holder.referenced && holder.holds > 0;
}

/** Adds a hold, or takes one away. */
export function countHold(holder: Holder, added: boolean): void {
  const isFirstOrLast = added ? holder.holds++ === 0 : --holder.holds === 0;
  if (isFirstOrLast && holder.referenced) holder.holdingChanged(added);
}

/** `ref` and `unref`. */
export function setReferenced<T extends Holder>(holder: T, referenced: boolean): T {
  if (holder.referenced !== referenced && holder.holds > 0) holder.holdingChanged(referenced);
  holder.referenced = referenced;
  return holder;
}
