// Chunks, and the copies that make them.
import { Buffer } from 'node:buffer';

const LANDING_SIZE = 256 * 1024;
/** Below this size a loop beats making the view that `set` needs. */
const LONGEST_BYTE_LOOP = 24;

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

/** The class of Buffers, whose constructor skips the argument checks that cost `subarray` more than the view. */
const BufferView = Reflect.get(Buffer, Symbol.species) as new (
  memory: ArrayBufferLike,
  at: number,
  size: number,
) => Buffer;

export function viewOf(memory: ArrayBufferLike, start: number, length: number): Buffer {
  return new BufferView(memory, start, length);
}

let landing: Buffer | undefined;

/** Where any socket may read to. It is valid until its bytes have been delivered, so an idle socket holds no buffer. */
export function landingBuffer(): Buffer {
  landing ??= Buffer.allocUnsafeSlow(LANDING_SIZE);
  return landing;
}

let gift: Uint8Array | undefined;

/** Says that nobody else will use `chunk`, so that it need not be copied if it is received next. */
export function giveAway(chunk: Buffer): void {
  if (chunk.length === chunk.buffer.byteLength) gift = chunk;
}

/** A copy that is the receiver's to keep. Its `ArrayBuffer` holds nothing else, so it can be posted or transferred. */
export function toChunk(source: Uint8Array, start: number, length: number): Buffer {
  if (source === gift && length === source.length) return source as Buffer;
  if (source === landing && length === LANDING_SIZE) {
    landing = undefined;
    return source as Buffer;
  }
  const chunk = Buffer.allocUnsafeSlow(length);
  copyBytes(source, start, length, chunk, 0);
  return chunk;
}
