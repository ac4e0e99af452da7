// Chunks, and the copies that make them.
import { Buffer } from 'node:buffer';

const LANDING_SIZE = 256 * 1024;
const SLAB_SIZE = 16 * 1024;
/** Larger chunks get memory of their own, so that keeping a chunk never keeps much more than itself. */
const LARGEST_SHARED = 4 * 1024;
/** Below these sizes a loop, of bytes or of words, beats making the view that `set` needs. */
const LONGEST_BYTE_LOOP = 12;
const LONGEST_WORD_LOOP = 256;

/** The class of Buffers, whose constructor skips the argument checks that cost `Buffer.from` more than the view. */
const BufferView = Reflect.get(Buffer, Symbol.species) as new (memory: ArrayBuffer, at: number, size: number) => Buffer;

let slabMemory = new ArrayBuffer(0);
let slab = new Uint8Array(slabMemory);
let slabWords = new DataView(slabMemory);
let slabUsed = 0;

/** Backends lend the same few arrays again and again, and reading an array's `buffer` is a call into the runtime. */
let lent: Uint8Array = slab;
let lentWords: DataView = slabWords;

let workerThreads: typeof import('node:worker_threads') | undefined;

function startSlab(): void {
  // Loaded late, to keep start-up short.
  workerThreads ??= require('node:worker_threads') as typeof import('node:worker_threads');
  slabMemory = new ArrayBuffer(SLAB_SIZE);
  workerThreads.markAsUntransferable(slabMemory);
  slab = new Uint8Array(slabMemory);
  slabWords = new DataView(slabMemory);
  slabUsed = 0;
}

const lengthGetter = Object.getOwnPropertyDescriptor(Object.getPrototypeOf(Uint8Array.prototype), 'length')?.get;

/**
 * How long a user's array really is now. Use it wherever one may have been detached or shrunk: on Node 20, optimised
 * code that has met a resizable buffer goes on giving a detached array's old `length`.
 */
export function currentLength(bytes: Uint8Array): number {
  return (lengthGetter as () => number).call(bytes);
}

/** Finding a method through a Buffer's long prototype chain costs as much as a small copy. */
export const setBytes = Uint8Array.prototype.set;

/** Copies `length` bytes between arrays that the caller knows to be long enough. */
export function copyBytes(source: Uint8Array, start: number, length: number, target: Uint8Array, at: number): void {
  if (length <= LONGEST_BYTE_LOOP) {
    for (let index = 0; index < length; index++) target[at + index] = source[start + index] as number;
  } else {
    setBytes.call(
      target,
      length === source.length ? source : new Uint8Array(source.buffer, source.byteOffset + start, length),
      at,
    );
  }
}

function copyToSlab(source: Uint8Array, start: number, length: number, at: number): void {
  let copied = 0;
  if (length <= LONGEST_WORD_LOOP && length < source.length) {
    if (source !== lent) {
      lent = source;
      lentWords = new DataView(source.buffer, source.byteOffset, source.length);
    }
    const from = lentWords;
    const to = slabWords;
    for (; copied + 4 <= length; copied += 4) to.setInt32(at + copied, from.getInt32(start + copied, true), true);
  }
  copyBytes(source, start + copied, length - copied, slab, at + copied);
}

let landing: Buffer | undefined;

/** Where any socket may read to. It is valid until its bytes have been delivered, so an idle socket holds no buffer. */
export function landingBuffer(): Buffer {
  landing ??= Buffer.allocUnsafeSlow(LANDING_SIZE);
  return landing;
}

/** Gives the landing buffer itself away, which for a read that fills most of it is cheaper than a copy. */
function takeLanding(length: number): Buffer {
  const whole = landingBuffer();
  landing = undefined;
  // The rest may be another socket's bytes.
  return length === LANDING_SIZE ? whole : whole.fill(0, length).subarray(0, length);
}

/** A copy that is the receiver's to keep. Small ones are cut from a shared slab, as Node's pooled Buffers are. */
export function toChunk(source: Uint8Array, start: number, length: number): Buffer {
  if (length > LARGEST_SHARED) {
    if (source === landing && start === 0 && 2 * length >= LANDING_SIZE) return takeLanding(length);
    const chunk = Buffer.allocUnsafeSlow(length);
    copyBytes(source, start, length, chunk, 0);
    return chunk;
  }
  // A slab that a byte stream has detached has no length, and is replaced here too.
  if (slabUsed + length >= currentLength(slab)) startSlab();
  const at = slabUsed;
  slabUsed = (at + length + 7) & ~7;
  copyToSlab(source, start, length, at);
  return new BufferView(slabMemory, at, length);
}
