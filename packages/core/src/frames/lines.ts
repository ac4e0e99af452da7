import type { DecodingFraming, FrameLimit } from '../api/framing.js';
import { checkKeys } from '../validate.js';
import { frameTooLong, limitOf } from './limits.js';

const LF = 0x0a;
export const CR = 0x0d;

/** The framing of lines. It is a class so that the cutter can tell it from others, and take its shorter way. */
export class Lines implements DecodingFraming<string> {
  /** The limit leaves the line ending out, so `measure` applies it. */
  readonly maxLength = Infinity;

  constructor(readonly limit: number) {}

  // These are fields and not methods, so that a user can copy them into a framing that decodes lines further.
  readonly measure = (bytes: Buffer, start: number, seen: number, ended: boolean): number | null => {
    const { limit } = this;
    const found = bytes.indexOf(LF, start + seen);
    const length = (found < 0 ? bytes.length : found) - start;
    if (length > limit) {
      const mayEndInCrLf = length === limit + 1 && bytes[start + limit] === CR && (found >= 0 || !ended);
      if (!mayEndInCrLf) throw frameTooLong(limit);
    }
    if (found >= 0) return length + 1;
    return ended ? length : null;
  };

  readonly decode = decodeLine;
}

function decodeLine(bytes: Buffer, start: number, end: number): string {
  const endingLength = bytes[end - 1] !== LF ? 0 : end - start > 1 && bytes[end - 2] === CR ? 2 : 1;
  return bytes.toString('utf8', start, end - endingLength);
}

/** Lines of UTF-8 text, each without its `\n` or `\r\n`. The last line of a stream needs neither. */
export function lines(options: FrameLimit = {}): DecodingFraming<string> {
  checkKeys('options', options, ['maxLength']);
  return Object.freeze(new Lines(limitOf(options.maxLength)));
}
