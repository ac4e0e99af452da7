const SMALLEST_BITS = 8;
/** What may lie unused, in bytes. */
const MOST_SPARE = 4 * 1024 * 1024;

function sizeClassOf(length: number): number {
  return length <= 1 << SMALLEST_BITS ? 0 : 32 - Math.clz32(length - 1) - SMALLEST_BITS;
}

/** Buffers that are used again, since making one costs as much as a system call. No user holds one, or can detach it. */
export class Scratch {
  private readonly spare: Buffer[][] = [];
  private spareBytes = 0;

  /** A buffer of at least `length` bytes. */
  take(length: number): Buffer {
    const sizeClass = sizeClassOf(length);
    const buffer = this.spare[sizeClass]?.pop();
    if (buffer === undefined) return Buffer.allocUnsafeSlow(2 ** (sizeClass + SMALLEST_BITS));
    this.spareBytes -= buffer.length;
    return buffer;
  }

  give(buffer: Buffer): void {
    if (this.spareBytes + buffer.length > MOST_SPARE) return;
    const sizeClass = sizeClassOf(buffer.length);
    this.spareBytes += buffer.length;
    this.spare[sizeClass] ??= [];
    this.spare[sizeClass].push(buffer);
  }
}
