import assert from 'node:assert/strict';

/** A size that the tests use often. */
export const KIB = 1024;
/** A size that the tests use often. */
export const MIB = 1024 * KIB;

/** A prime, so that no buffer size can hide a gap or a repeat by being a multiple of it. */
const PERIOD = 65_521;

/** Numbers from 0 to just below a bound, the same for the same seed. */
export function seededRandom(seed: number): (bound: number) => number {
  let state = seed;
  return (bound) => {
    state = (Math.imul(state, 1_664_525) + 1_013_904_223) >>> 0;
    return Math.floor((state / 2 ** 32) * bound);
  };
}

let twoPeriods: Buffer | undefined;

function periodAt(offset: number): Buffer {
  if (!twoPeriods) {
    const random = seededRandom(1);
    twoPeriods = Buffer.alloc(
      2 * PERIOD,
      new Uint8Array(PERIOD).map(() => random(256)),
    );
  }
  return twoPeriods.subarray(offset % PERIOD, (offset % PERIOD) + PERIOD);
}

/** `length` bytes, from `offset` on, of an endless stream in which a gap, a repeat or a swap shows. */
export function pattern(length: number, offset = 0): Buffer {
  return Buffer.alloc(length, periodAt(offset));
}

/** Asserts that `bytes` are the part of the `pattern` stream that starts at `offset`. */
export function assertPattern(bytes: Uint8Array, offset = 0): void {
  const period = periodAt(offset);
  for (let start = 0; start < bytes.length; start += PERIOD) {
    const part = bytes.subarray(start, start + PERIOD);
    if (period.compare(part, 0, part.length, 0, part.length) === 0) continue;
    const wrong = start + part.findIndex((byte, index) => byte !== period[index]);
    assert.fail(`The stream is wrong from byte ${offset + wrong} on`);
  }
}

/** Asserts that `bytes` are exactly the first `length` bytes of the `pattern` stream. */
export function assertWholePattern(bytes: Uint8Array, length: number): void {
  assertPattern(bytes);
  assert.equal(bytes.length, length, `Got ${bytes.length} bytes of ${length}`);
}
