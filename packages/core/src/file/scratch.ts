const SMALLEST_BITS = 12;
/** What may lie unused, in bytes. */
const MOST_SPARE = 4 * 1024 * 1024;

function sizeClassOf(length: number): number {
  return length <= 1 << SMALLEST_BITS ? 0 : 32 - Math.clz32(length - 1) - SMALLEST_BITS;
}

/** Buffers for other threads to use. No caller ever holds one, so none can be detached under a thread. */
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
