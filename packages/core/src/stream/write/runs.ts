// A turn's later small writes are copied side by side as they come, so that a whole run of them is one queue entry.
// A block is never reused, so a run stays valid for as long as its entry lives.
import { Buffer } from 'node:buffer';
import { setBytes } from '../../bytes.js';
import type { Completion } from './completion.js';
import { Entry } from './entry.js';

/** The largest write that is cheaper to copy than to queue. */
export const LARGEST_IN_RUN = 256;

const BLOCK_SIZE = 32 * 1024;
/** Below this, a loop over an ASCII string beats the call that encodes it. */
const LONGEST_LOOP = 24;

/** Starts out as if full, even for an empty write. Fields, because a module's `let` is checked at every use. */
const block = { bytes: Buffer.alloc(0), used: BLOCK_SIZE };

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
  if (block.used + length >= BLOCK_SIZE) startBlock();
  const { bytes, used } = block;
  block.used = used + length;
  if (typeof data === 'string') copyText(data, length, bytes, used);
  else setBytes.call(bytes, data, used);
  if (tail.data !== bytes || tail.end !== used) return new Entry(bytes, block.used, completion, used);
  tail.end = block.used;
  return undefined;
}

function startBlock(): void {
  block.bytes = Buffer.allocUnsafeSlow(BLOCK_SIZE);
  block.used = 0;
}
