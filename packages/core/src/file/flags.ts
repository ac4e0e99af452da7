import { constants } from 'node:fs';
import { argumentError } from '../errors.js';
import { checkInteger, LARGEST_INT } from '../validate.js';

const { O_RDONLY, O_WRONLY, O_RDWR, O_CREAT, O_TRUNC, O_EXCL, O_APPEND, O_SYNC = 0, O_DIRECT = 0 } = constants;
const REPLACE = O_CREAT | O_TRUNC;

const NAMED_FLAGS = new Map<string, number>([
  ['r', O_RDONLY],
  ['rs', O_RDONLY | O_SYNC],
  ['r+', O_RDWR],
  ['rs+', O_RDWR | O_SYNC],
  ['w', O_WRONLY | REPLACE],
  ['wx', O_WRONLY | REPLACE | O_EXCL],
  ['w+', O_RDWR | REPLACE],
  ['wx+', O_RDWR | REPLACE | O_EXCL],
]);

function refuse(expected: string, flags: unknown): Error {
  return argumentError('ERR_INVALID_ARG_VALUE', 'flags', expected, flags);
}

/** Checks the flags of `open`, and gives their bits. */
export function flagBits(flags: string | number): number {
  if (typeof flags === 'string' ? /^(a[xs]?|[xs]a)\+?$/.test(flags) : typeof flags === 'number' && flags & O_APPEND) {
    throw refuse('without append, which ignores positions: use O_RDWR | O_CREAT and write at the size', flags);
  }
  if (typeof flags === 'number') {
    checkInteger('flags', flags, 0, LARGEST_INT);
    if (flags & O_DIRECT) throw refuse('without O_DIRECT, which needs aligned buffers', flags);
    return flags;
  }
  const expected = `a number or one of ${[...NAMED_FLAGS.keys()].map((name) => `'${name}'`).join(', ')}`;
  if (typeof flags !== 'string') throw argumentError('ERR_INVALID_ARG_TYPE', 'flags', expected, flags);
  // node:fs takes the modifier on either side.
  const bits = NAMED_FLAGS.get(flags.replace(/^([xs])([rw])/, '$2$1'));
  if (bits === undefined) throw refuse(expected, flags);
  return bits;
}

/** Whether a file opened with these bits can be read, and written. */
export function accessOf(bits: number): { readable: boolean; writable: boolean } {
  return { readable: (bits & O_WRONLY) === 0, writable: (bits & (O_WRONLY | O_RDWR)) !== 0 };
}
