// The framings whose frames are bytes.
import { Buffer } from 'node:buffer';
import type { Options } from '../api/common.js';
import type { DecodingFraming, FrameLimit, Framing, LengthPrefix } from '../api/framing.js';
import { argumentError } from '../errors.js';
import { attachedLength, checkFlag, checkInteger, checkKeys, checkObject, checkType } from '../validate.js';
import { frameInvalid, frameTooLong, LONGEST_FRAME, limitOf } from './limits.js';

/** Frames that each end in `delimiter`, given without it. */
export function delimited(delimiter: string | Uint8Array, options: FrameLimit = {}): DecodingFraming<Buffer> {
  if (typeof delimiter !== 'string') attachedLength('delimiter', delimiter, 'a string, a Buffer or a Uint8Array');
  const mark = Buffer.from(delimiter);
  const size = mark.length;
  if (size === 0) throw argumentError('ERR_INVALID_ARG_VALUE', 'delimiter', 'at least one byte long', delimiter);
  checkKeys('options', options, ['maxLength']);
  const limit = limitOf(options.maxLength);

  // Searching for a number is the faster call.
  const needle = size === 1 ? (mark[0] as number) : mark;

  /** Where the input ends in the beginning of a delimiter, or else its end. */
  function unfinishedMark(bytes: Buffer, start: number): number {
    let overlap = Math.min(size - 1, bytes.length - start);
    while (overlap > 0 && !mark.subarray(0, overlap).equals(bytes.subarray(-overlap))) overlap--;
    return bytes.length - overlap;
  }

  return {
    // The limit leaves the delimiter out, so `measure` applies it.
    maxLength: Infinity,
    measure(bytes, start, seen) {
      const from = start + Math.max(0, seen - size + 1);
      const found = bytes.indexOf(needle, from);
      if (found < 0 && bytes.length - start <= limit) return null;
      if ((found < 0 ? unfinishedMark(bytes, start) : found) - start > limit) throw frameTooLong(limit);
      return found < 0 ? null : found - start + size;
    },
    decode: (bytes, start, end) => bytes.subarray(start, end - size),
  };
}

/** Frames whose header holds their length. Each is given whole, with its header. */
export function lengthPrefixed(prefix: LengthPrefix): Framing<Buffer> {
  checkKeys('options', prefix, ['size', 'offset', 'littleEndian', 'adjust', 'maxLength']);
  const { size, offset = 0, littleEndian = false, adjust = 0, maxLength } = prefix;
  checkInteger('size', size, 1, 8);
  checkInteger('offset', offset, 0, LONGEST_FRAME);
  checkFlag('littleEndian', littleEndian);
  checkInteger('adjust', adjust, -LONGEST_FRAME, LONGEST_FRAME);
  const header = offset + size;
  const [mostSignificant, step] = littleEndian ? [header - 1, -1] : [offset, 1];
  return {
    maxLength: limitOf(maxLength),
    measure(bytes, start) {
      if (bytes.length - start < header) return header;
      let value = 0;
      for (let left = size, index = start + mostSignificant; left > 0; left--, index += step) {
        value = value * 256 + (bytes[index] as number);
      }
      if (value + adjust < 0) throw frameInvalid(header + value + adjust);
      return header + value + adjust;
    },
  };
}

/** The framing of `readExactly`. */
export function exactly(length: number): Framing<Buffer> {
  checkInteger('length', length, 0, LONGEST_FRAME);
  return { maxLength: Infinity, measure: () => length };
}

export function checkFraming(framing: Framing<unknown>): void {
  checkObject('framing', framing);
  checkType('framing.measure', framing.measure, 'function');
  if (framing.decode !== undefined) checkType('framing.decode', framing.decode, 'function');
  limitOf(framing.maxLength);
}

/** The framing among the options of `receive`, if there is one. */
export function framingIn(options: Options & { framing?: Framing<unknown> }): Framing<unknown> | undefined {
  // Taking a bare framing for options without one would hand chunks to a handler that expects frames.
  if ('measure' in options)
    throw argumentError('ERR_INVALID_ARG_TYPE', 'options', '{ framing }, not a framing', options);
  if (options.framing !== undefined) checkFraming(options.framing);
  return options.framing;
}
