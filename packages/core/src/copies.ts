// A program may have several copies of anyloop installed. Each sees the others' sockets as strange objects, and these
// marks let it say why it refuses one.
const MAKER = Symbol.for('anyloop.maker');
const THIS_COPY = Symbol('this copy');

/** Marks every instance of a class that programs get to hold. */
export function markAsOurs({ prototype }: { prototype: object }): void {
  Object.defineProperty(prototype, MAKER, { value: THIS_COPY });
}

export function isFromAnotherCopy(value: unknown): boolean {
  return typeof value === 'object' && value !== null && MAKER in value && value[MAKER] !== THIS_COPY;
}
