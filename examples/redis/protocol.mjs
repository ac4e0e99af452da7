// The Redis protocol (RESP2): commands in, replies out. It does no I/O, so any transport can use it.

const MAX_WORDS = 1024;
const MAX_LENGTH = 16 * 1024 * 1024;
const [CR, LF, ARRAY, BULK, ZERO] = Buffer.from('\r\n*$0');

/** With this code, `serve` knows that the error is the client's doing. */
const invalid = (complaint) => Object.assign(new Error(complaint), { code: 'ERR_FRAME_INVALID' });

/**
 * Walks `*count` and then `$length` and the bytes of each word, adds the words to `words` if that is given, and gives
 * where the command ends. For an unfinished command it gives a place beyond the input, where it ends at the earliest.
 */
function walk(bytes, start, words) {
  let at = start;
  function number(type, limit, complaint) {
    if (at < bytes.length && bytes[at] !== type) throw invalid("expected '$'");
    const first = ++at;
    let value = 0;
    for (; at < bytes.length && bytes[at] !== CR; at++) {
      const digit = bytes[at] - ZERO;
      value = value * 10 + digit;
      if (digit < 0 || digit > 9 || value > limit || at - first > 10) throw invalid(complaint);
    }
    at += 2;
    if (at <= bytes.length && (at === first + 2 || bytes[at - 1] !== LF)) throw invalid(complaint);
    return value;
  }
  for (let left = number(ARRAY, MAX_WORDS, 'invalid multibulk length'); left > 0 && at <= bytes.length; left--) {
    const length = number(BULK, MAX_LENGTH, 'invalid bulk length');
    if (at > bytes.length) break;
    words?.push(bytes.toString('latin1', at, at + length));
    at += length + 2;
    if (at <= bytes.length && (bytes[at - 2] !== CR || bytes[at - 1] !== LF)) throw invalid('expected CRLF');
  }
  return at;
}

/** The framing of commands. Each is a list of words, which hold one byte in each character. */
export const commands = {
  maxLength: MAX_LENGTH,
  measure(bytes, start, seen) {
    if (bytes[start] === ARRAY) return walk(bytes, start) - start;
    const end = bytes.indexOf(LF, start + seen);
    return end < 0 ? null : end + 1 - start;
  },
  decode(bytes, start, end) {
    if (bytes[start] !== ARRAY) return bytes.toString('latin1', start, end).match(/[^ \t\r\n]+/g) ?? [];
    const words = [];
    walk(bytes, start, words);
    return words;
  },
};

/** A line break in `text`, which may quote the client, would start a reply of its own. */
const line = (type, text) => Buffer.from(`${type}${String(text).replace(/[\r\n]/g, ' ')}\r\n`, 'latin1');

/** Encoders for each kind of reply. */
export const reply = {
  status: (text) => line('+', text),
  error: (text) => line('-', `ERR ${text}`),
  integer: (value) => line(':', value),
  /** `value` holds one byte in each character. */
  bulk: (value) => Buffer.from(value === undefined ? '$-1\r\n' : `$${value.length}\r\n${value}\r\n`, 'latin1'),
};
