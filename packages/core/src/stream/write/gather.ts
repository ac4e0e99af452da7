import { copyBytes, currentLength } from '../../bytes.js';
import type { Entry } from './entry.js';
import { copyText } from './runs.js';

/** An entry of this size is sent from where it is: copying it would cost more than the system call that is saved. */
const SMALLEST_UNCOPIED = 64 * 1024;
/** The start of a large body goes with the header before it, which would otherwise be a packet by itself. */
const HEAD_OF_LARGE = 16 * 1024;

const scratch = Buffer.allocUnsafeSlow(256 * 1024);

/** The bytes of the next send. There is one for the thread, and it is valid until it is filled again. */
class Gathered {
  bytes: Uint8Array = scratch;
  start = 0;
  length = 0;

  /** Takes in as much of the queue as makes one send. `false` says that the first entry's buffer is gone. */
  fill(first: Entry): boolean {
    if (typeof first.data === 'string' && (first.start > 0 || first.end > scratch.length)) {
      first.data = Buffer.from(first.data);
    }
    const { data, start } = first;
    const rest = first.end - start;
    if (typeof data === 'object') {
      if (currentLength(data) < first.end) return false;
      if (rest >= SMALLEST_UNCOPIED || first.next === undefined) return this.set(data, start, rest);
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
      const rest = entry.end - entry.start;
      if (typeof data === 'string') {
        if (used + rest > scratch.length) break;
        copyText(data, rest, scratch, used);
      } else if (data !== undefined) {
        if (currentLength(data) < entry.end) break;
        const part = Math.min(rest >= SMALLEST_UNCOPIED ? HEAD_OF_LARGE : rest, scratch.length - used);
        copyBytes(data, entry.start, part, scratch, used);
        if (part < rest) return used + part;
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
