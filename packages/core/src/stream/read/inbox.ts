import { copyBytes, toChunk } from '../../bytes.js';

/** Read-ahead stops here, so that a slow reader slows its peer. */
const HIGH_WATER_MARK = 64 * 1024;
/** A smaller buffer would live on the JavaScript heap, and be moved off it by the first view. */
const SMALLEST_CAPACITY = 256;

/**
 * What the kernel has delivered and nobody has taken yet. It is one run of bytes in memory that no chunk shares, so
 * nothing done to a chunk can harm it, and a trickle of tiny deliveries costs no more than their size.
 */
export class Inbox {
  private bytes: Buffer = Buffer.alloc(0);
  private start = 0;
  private end = 0;

  get size(): number {
    return this.end - this.start;
  }

  get isFull(): boolean {
    return this.size >= HIGH_WATER_MARK;
  }

  append(source: Uint8Array, start: number, length: number): void {
    if (this.end + length > this.bytes.length) this.move(0, length + this.size);
    copyBytes(source, start, length, this.bytes, this.end);
    this.end += length;
  }

  prepend(source: Uint8Array): void {
    if (source.length > this.start) this.move(source.length + this.size, 0);
    this.start -= source.length;
    this.bytes.set(source, this.start);
  }

  /** Moves as much as fits into `target`, and gives the count. */
  moveTo(target: Uint8Array): number {
    const length = Math.min(this.size, target.length);
    copyBytes(this.bytes, this.start, length, target, 0);
    this.start += length;
    return length;
  }

  /** Everything, as one chunk. The inbox must not be used again. */
  takeAll(): Buffer {
    return this.size === this.bytes.length ? this.bytes : toChunk(this.bytes, this.start, this.size);
  }

  /** Moves to new memory with that much room on each side. Room that grows with the size keeps the work linear. */
  private move(before: number, after: number): void {
    const { size } = this;
    const larger = Buffer.allocUnsafeSlow(Math.max(before + size + after, SMALLEST_CAPACITY));
    copyBytes(this.bytes, this.start, size, larger, before);
    this.bytes = larger;
    this.start = before;
    this.end = before + size;
  }
}
