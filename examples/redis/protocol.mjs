// The Redis protocol (RESP2): commands in, replies out. It does no I/O, so any transport can use it.

const MAX_LINE = 64 * 1024;
const MAX_WORDS = 1024;
const MAX_COMMAND = 16 * 1024 * 1024;
const [CR, LF, ARRAY, BULK, ZERO] = Buffer.from('\r\n*$0');

/** The client has sent something that is not a command. Nothing after it can be trusted. */
export class ProtocolError extends Error {}

/** Cuts one connection's bytes into commands, wherever the chunks happen to end. */
export class CommandParser {
  /** Chunks held back until there are `#needed` bytes, so that a large value is joined only once. */
  #held = [];
  #heldSize = 0;
  #needed = 0;

  /** The command so far: its words, how many are to come, its size, and the length of the next word if known. */
  #words = [];
  #wordsLeft = 0;
  #size = 0;
  #wordLength = -1;

  /** Calls `onCommand` with the words of each command that `chunk` completes. Throws a `ProtocolError`. */
  feed(chunk, onCommand) {
    let bytes = chunk;
    if (this.#heldSize > 0) {
      this.#hold(chunk);
      if (this.#heldSize < this.#needed) return;
      bytes = Buffer.concat(this.#held.splice(0));
      this.#heldSize = 0;
    }
    for (let start = 0, end; start < bytes.length; start = end) {
      end = this.#wordLength < 0 ? this.#takeLine(bytes, start) : this.#takeWord(bytes, start);
      if (end === start) {
        this.#needed = this.#wordLength + 2;
        return this.#hold(bytes.subarray(start));
      }
      if (this.#wordsLeft === 0 && this.#words.length > 0) {
        const words = this.#words;
        this.#words = [];
        this.#size = 0;
        onCommand(words);
      }
    }
  }

  #hold(bytes) {
    this.#held.push(bytes);
    this.#heldSize += bytes.length;
  }

  /** Takes `*count`, `$length` or an inline command. Gives where it ends, or `start` if it is incomplete. */
  #takeLine(bytes, start) {
    let end = start;
    while (end < bytes.length && bytes[end] !== LF) end++;
    if (end - start > MAX_LINE) throw new ProtocolError('line too long');
    if (end === bytes.length) return start;

    if (this.#wordsLeft > 0) {
      if (bytes[start] !== BULK) throw new ProtocolError("expected '$'");
      this.#wordLength = numberIn(bytes, start + 1, end, MAX_COMMAND - this.#size, 'invalid bulk length');
      this.#size += this.#wordLength;
    } else if (bytes[start] === ARRAY) {
      this.#wordsLeft = numberIn(bytes, start + 1, end, MAX_WORDS, 'invalid multibulk length');
    } else {
      const words = bytes.toString('latin1', start, end).match(/[^ \t\r]+/g) ?? [];
      this.#words = words.map((word) => Buffer.from(word, 'latin1'));
    }
    return end + 1;
  }

  /** Takes the word whose length is known. Gives where it ends, or `start` if it is incomplete. */
  #takeWord(bytes, start) {
    const end = start + this.#wordLength;
    if (end + 2 > bytes.length) return start;
    if (bytes[end] !== CR || bytes[end + 1] !== LF) throw new ProtocolError('expected CRLF after a bulk string');
    this.#words.push(bytes.subarray(start, end));
    this.#wordsLeft--;
    this.#wordLength = -1;
    return end + 2;
  }
}

/** The number from `start` up to the CR before `lineFeed`. */
function numberIn(bytes, start, lineFeed, limit, complaint) {
  if (lineFeed - start < 2 || bytes[lineFeed - 1] !== CR) throw new ProtocolError(complaint);
  let value = 0;
  for (let index = start; index < lineFeed - 1; index++) {
    const digit = bytes[index] - ZERO;
    value = value * 10 + digit;
    if (digit < 0 || digit > 9 || value > limit) throw new ProtocolError(complaint);
  }
  return value;
}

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
