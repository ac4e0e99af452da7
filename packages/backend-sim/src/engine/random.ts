/** A span of milliseconds, or of bytes. */
export interface Range {
  readonly min: number;
  readonly max: number;
}

const TWO_TO_32 = 2 ** 32;

/** The sfc32 generator. It uses only 32-bit integer arithmetic, so a seed means the same on every machine. */
export class Random {
  #a: number;
  #b: number;
  #c: number;
  #counter = 1;

  /** Generators with one `seed` and different `stream` numbers are unrelated. */
  constructor(seed: number, stream: number) {
    this.#a = seed | 0;
    this.#b = Math.floor(seed / TWO_TO_32) | 0;
    this.#c = stream;
    // Neighbouring seeds start almost alike, and need some rounds to part.
    for (let round = 0; round < 20; round++) this.next();
  }

  /** From 0 up to, but not including, 1. */
  next(): number {
    const output = (this.#a + this.#b + this.#counter) | 0;
    this.#counter = (this.#counter + 1) | 0;
    this.#a = this.#b ^ (this.#b >>> 9);
    this.#b = (this.#c + (this.#c << 3)) | 0;
    this.#c = (((this.#c << 21) | (this.#c >>> 11)) + output) | 0;
    return (output >>> 0) / TWO_TO_32;
  }

  chance(probability: number): boolean {
    return this.next() < probability;
  }

  within({ min, max }: Range): number {
    return min + this.next() * (max - min);
  }

  /** Both ends are included. */
  integer(min: number, max: number): number {
    return min + Math.floor(this.next() * (max - min + 1));
  }

  pick<T>(items: readonly T[]): T | undefined {
    return items[this.integer(0, items.length - 1)];
  }

  shuffle(items: unknown[]): void {
    for (let last = items.length - 1; last > 0; last--) {
      const other = this.integer(0, last);
      [items[last], items[other]] = [items[other], items[last]];
    }
  }
}
