import { Buffer } from 'node:buffer';
import { copyBytes, setBytes } from './bytes.js';

export const BLOCK_SIZE = 64 * 1024;
const MOST_SPARE_BLOCKS = 16;
/** Below this length, a loop over an ASCII string beats the call that encodes it. */
const LONGEST_TEXT_LOOP = 24;

/** Writes `text`, which is `length` bytes long in UTF-8. */
function copyText(text: string, length: number, target: Buffer, at: number): void {
  if (length > LONGEST_TEXT_LOOP || length !== text.length) target.write(text, at, length);
  else for (let index = 0; index < length; index++) target[at + index] = text.charCodeAt(index);
}

/** Memory that small writes are copied into, side by side, and sent from. Each `put` needs `hasRoomFor` its length. */
export class Block {
  readonly bytes: Buffer;
  used = 0;
  /** Bytes that are dropped rather than sent stay in this count, which only keeps the block from being used again. */
  private unsent = 0;

  /** A block with an `outbox` goes back there once all its bytes are sent. */
  constructor(
    private readonly size: number,
    readonly outbox?: Outbox,
  ) {
    this.bytes = Buffer.allocUnsafeSlow(size);
  }

  hasRoomFor(length: number): boolean {
    return this.used + length <= this.size;
  }

  /** Takes `length` bytes for the caller to fill, and gives where they start. */
  take(length: number): number {
    const start = this.used;
    this.used = start + length;
    this.unsent += length;
    return start;
  }

  /** Copies the whole of `data`, which is `length` bytes long, and gives where it starts. */
  put(data: Uint8Array | string, length: number): number {
    const { bytes } = this;
    const start = this.take(length);
    if (typeof data !== 'string') setBytes.call(bytes, data, start);
    else copyText(data, length, bytes, start);
    return start;
  }

  putPart(source: Uint8Array, start: number, length: number): void {
    copyBytes(source, start, length, this.bytes, this.take(length));
  }

  /** No send needs `length` of its bytes any more. */
  release(length: number): void {
    this.unsent -= length;
    if (this.unsent > 0) return;
    this.used = 0;
    this.outbox?.takeBack(this);
  }
}

/** The blocks that a loop's sockets share. A turn's sends then lie together, and can go to the kernel in one call. */
export class Outbox {
  private current: Block | undefined = undefined;
  private readonly spare: Block[] = [];

  /** A block with room for `length` bytes, which is `BLOCK_SIZE` at most. */
  blockFor(length: number): Block {
    if (this.current?.hasRoomFor(length) !== true) this.current = this.spare.pop() ?? new Block(BLOCK_SIZE, this);
    return this.current;
  }

  takeBack(block: Block): void {
    if (block !== this.current && this.spare.length < MOST_SPARE_BLOCKS) this.spare.push(block);
  }
}
