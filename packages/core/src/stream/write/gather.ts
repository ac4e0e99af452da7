import { copyBytes } from '../../bytes.js';
import type { Entry } from './entry.js';

/** An entry of this size is sent from where it is: copying it would cost more than the system call that is saved. */
const SMALLEST_UNCOPIED = 64 * 1024;
/** Below this, a loop over an ASCII string beats the call that encodes it. */
const LONGEST_LOOP = 24;

const scratch = Buffer.allocUnsafeSlow(256 * 1024);

function copyText(text: string, length: number, at: number): void {
  if (length > LONGEST_LOOP || length !== text.length) scratch.write(text, at);
  else for (let index = 0; index < length; index++) scratch[at + index] = text.charCodeAt(index);
}

/** The bytes of the next send. There is one for the thread, and it is valid until it is filled again. */
class Gathered {
  bytes: Uint8Array = scratch;
  start = 0;
  length = 0;

  /** Takes in as much of the queue as makes one send. `false` says that the first entry's buffer is gone. */
  fill(first: Entry): boolean {
    if (typeof first.data === 'string' && (first.sent > 0 || first.length > scratch.length)) {
      first.data = Buffer.from(first.data);
    }
    const { data, sent } = first;
    const rest = first.length - sent;
    if (typeof data === 'object') {
      if (data.length < first.length) return false;
      if (rest >= SMALLEST_UNCOPIED || first.next === undefined) return this.set(data, sent, rest);
    }
    return this.set(scratch, 0, this.copyFrom(first));
  }

  /** Lets go of the user's buffer. */
  clear(): void {
    this.bytes = scratch;
  }

  private copyFrom(first: Entry): number {
    let used = 0;
    for (let entry: Entry | undefined = first; entry && !entry.job; entry = entry.next) {
      const { data } = entry;
      const rest = entry.length - entry.sent;
      if (typeof data === 'string') {
        if (used + rest > scratch.length) break;
        copyText(data, rest, used);
      } else if (data !== undefined) {
        if (data.length < entry.length) break;
        if (rest >= SMALLEST_UNCOPIED || used + rest > scratch.length) {
          // The start of a large body goes with the header before it, which would otherwise be a packet by itself.
          const part = Math.min(16 * 1024, rest, scratch.length - used);
          copyBytes(data, entry.sent, part, scratch, used);
          return used + part;
        }
        copyBytes(data, entry.sent, rest, scratch, used);
      }
      used += rest;
    }
    return used;
  }

  private set(bytes: Uint8Array, start: number, length: number): true {
    this.bytes = bytes;
    this.start = start;
    this.length = length;
    return true;
  }
}

export const gathered = new Gathered();
