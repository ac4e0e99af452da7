// A turn's later small writes are copied side by side as they come, so that a whole run of them is one queue entry.
// A block is never reused, so a run stays valid for as long as its entry lives.
import { Buffer } from 'node:buffer';
import { copyBytes } from '../../bytes.js';
import type { Completion } from './completion.js';
import { Entry } from './entry.js';

/** The largest write that is cheaper to copy than to queue. */
export const LARGEST_IN_RUN = 256;

const BLOCK_SIZE = 32 * 1024;
/** Below this, a loop over an ASCII string beats the call that encodes it. */
const LONGEST_LOOP = 24;

let block = Buffer.alloc(0);
let used = 0;

/** Writes `text`, which is `length` bytes long in UTF-8. */
export function copyText(text: string, length: number, target: Buffer, at: number): void {
  if (length > LONGEST_LOOP || length !== text.length) target.write(text, at);
  else for (let index = 0; index < length; index++) target[at + index] = text.charCodeAt(index);
}

/** Copies `data` to the end of the run that `tail` is. If it is none, or is cut off, gives a new entry to append. */
export function addToRun(
  tail: Entry,
  data: Uint8Array | string,
  length: number,
  completion: Completion,
): Entry | undefined {
  if (used + length > block.length) {
    block = Buffer.allocUnsafeSlow(BLOCK_SIZE);
    used = 0;
  }
  const at = used;
  used = at + length;
  if (typeof data === 'string') copyText(data, length, block, at);
  else copyBytes(data, 0, length, block, at);
  if (tail.data === block && tail.end === at) {
    tail.end = used;
    return undefined;
  }
  const entry = new Entry(block, used, completion);
  entry.start = at;
  return entry;
}
