import { copyBytes, toChunk, viewOf } from '../../bytes.js';
import { Cutter, type Input } from '../../frames/cutter.js';
import { Scratch } from '../../scratch.js';

const NOTHING = Buffer.alloc(0);
const spare = new Scratch();

/**
 * What the kernel has delivered and nobody has taken yet. It is one run of bytes in memory that no chunk shares, so
 * nothing done to a chunk can harm it, and a trickle of tiny deliveries costs no more than their size.
 */
export class Inbox implements Input {
  private bytes: Uint8Array = NOTHING;
  /** Between `borrow` and `keep`, `bytes` are the channel's. */
  private isBorrowed = false;
  private start = 0;
  private end = 0;
  private ownCutter: Cutter | undefined = undefined;

  get size(): number {
    return this.end - this.start;
  }

  get cutter(): Cutter {
    this.ownCutter ??= new Cutter(this);
    return this.ownCutter;
  }

  peek(): Buffer {
    return viewOf(this.bytes.buffer, this.bytes.byteOffset + this.start, this.size);
  }

  skip(length: number): void {
    this.start += length;
  }

  /** Fills a new inbox without a copy, for a reader that is likely to take most of it at once. `keep` must follow. */
  borrow(source: Uint8Array, start: number, length: number): void {
    this.bytes = source;
    this.start = start;
    this.end = start + length;
    this.isBorrowed = true;
  }

  /** Copies what is left of borrowed bytes. */
  keep(): void {
    if (this.isBorrowed) this.move(0, 0);
  }

  append(source: Uint8Array, start: number, length: number): void {
    if (this.isBorrowed || this.end + length > this.bytes.length) this.move(0, length + this.size);
    copyBytes(source, start, length, this.bytes, this.end);
    this.end += length;
  }

  prepend(source: Uint8Array): void {
    if (this.isBorrowed || source.length > this.start) this.move(source.length + this.size, 0);
    this.start -= source.length;
    this.bytes.set(source, this.start);
    this.ownCutter?.forget();
  }

  /** Moves as much as fits into `target`, and gives the count. */
  moveTo(target: Uint8Array): number {
    const length = Math.min(this.size, target.length);
    copyBytes(this.bytes, this.start, length, target, 0);
    this.start += length;
    this.ownCutter?.forget();
    return length;
  }

  /** Everything, as one chunk. */
  takeAll(): Buffer {
    return toChunk(this.bytes, this.start, this.size);
  }

  /** Gives its memory to the next inbox. This one must not be used again. */
  release(): void {
    if (this.bytes !== NOTHING && !this.isBorrowed) spare.give(this.bytes as Buffer);
  }

  /** Moves to new memory with that much room on each side. Room that grows with the size keeps the work linear. */
  private move(before: number, after: number): void {
    const { size } = this;
    const larger = spare.take(before + size + after);
    copyBytes(this.bytes, this.start, size, larger, before);
    this.release();
    this.ownCutter?.leaveWindow();
    this.bytes = larger;
    this.isBorrowed = false;
    this.start = before;
    this.end = before + size;
  }
}
