// Chunks, and the copies that make them.

const SLAB_SIZE = 16 * 1024;
/** Larger chunks get memory of their own, so that keeping a chunk never keeps much more than itself. */
const LARGEST_SHARED = 4 * 1024;
/** Below this, a loop beats making the view that `set` needs. */
const LONGEST_LOOP = 32;

let slab: Buffer = Buffer.alloc(0);
let slabMemory: ArrayBufferLike = slab.buffer;
let slabUsed = 0;

function startSlab(): void {
  const { markAsUntransferable } = require('node:worker_threads') as typeof import('node:worker_threads');
  slabMemory = new ArrayBuffer(SLAB_SIZE);
  markAsUntransferable(slabMemory);
  slab = Buffer.from(slabMemory);
  slabUsed = 0;
}

/** Copies `length` bytes between arrays that the caller knows to be long enough. */
export function copyBytes(source: Uint8Array, start: number, length: number, target: Uint8Array, at: number): void {
  if (length <= LONGEST_LOOP) {
    for (let index = 0; index < length; index++) target[at + index] = source[start + index] as number;
  } else {
    target.set(
      length === source.length ? source : new Uint8Array(source.buffer, source.byteOffset + start, length),
      at,
    );
  }
}

/** A copy that is the receiver's to keep. Small ones are cut from a shared slab, as Node's pooled Buffers are. */
export function toChunk(source: Uint8Array, start: number, length: number): Buffer {
  if (length > LARGEST_SHARED) {
    const chunk = Buffer.allocUnsafeSlow(length);
    copyBytes(source, start, length, chunk, 0);
    return chunk;
  }
  // A slab that a byte stream has detached has no length, and is replaced here too.
  if (slabUsed + length >= slab.length) startSlab();
  const at = slabUsed;
  slabUsed = (at + length + 7) & ~7;
  copyBytes(source, start, length, slab, at);
  return Buffer.from(slabMemory, at, length);
}
