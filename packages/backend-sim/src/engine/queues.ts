interface Link<T> {
  item: T;
  next: Link<T> | undefined;
}

/** A queue whose `shift`, unlike an array's, stays cheap when it is long. */
export class Fifo<T> {
  length = 0;
  #head: Link<T> | undefined;
  #tail: Link<T> | undefined;

  get first(): T | undefined {
    return this.#head?.item;
  }

  push(item: T): void {
    const link = { item, next: undefined };
    if (this.#tail) this.#tail.next = link;
    else this.#head = link;
    this.#tail = link;
    this.length++;
  }

  shift(): T | undefined {
    const head = this.#head;
    if (!head) return undefined;
    this.#head = head.next;
    if (--this.length === 0) this.#tail = undefined;
    return head.item;
  }

  clear(): void {
    this.#head = this.#tail = undefined;
    this.length = 0;
  }
}

/** A copy of bytes that were only lent. */
export function copyOf(bytes: Uint8Array, start: number, length: number): Uint8Array {
  const copy = Buffer.allocUnsafe(length);
  copy.set(length === bytes.length ? bytes : new Uint8Array(bytes.buffer, bytes.byteOffset + start, length));
  return copy;
}

/** A socket buffer. It keeps the chunks that it is given, and never changes them. */
export class ByteQueue {
  size = 0;
  readonly #chunks = new Fifo<Uint8Array>();
  #taken = 0;

  push(chunk: Uint8Array): void {
    this.#chunks.push(chunk);
    this.size += chunk.length;
  }

  /** The bytes that `take` can give in one piece. */
  get contiguous(): number {
    return (this.#chunks.first?.length ?? 0) - this.#taken;
  }

  /** Removes from 1 to `contiguous` bytes. */
  take(length: number): Uint8Array {
    const chunk = this.#chunks.first as Uint8Array;
    const piece = length === chunk.length ? chunk : chunk.subarray(this.#taken, this.#taken + length);
    this.size -= length;
    this.#taken += length;
    if (this.#taken === chunk.length) {
      this.#chunks.shift();
      this.#taken = 0;
    }
    return piece;
  }

  /** Moves up to `size` bytes into `target`. */
  moveTo(target: Uint8Array, start: number, length: number): void {
    for (let moved = 0; moved < length; ) {
      const piece = this.take(Math.min(this.contiguous, length - moved));
      target.set(piece, start + moved);
      moved += piece.length;
    }
  }

  clear(): void {
    this.#chunks.clear();
    this.size = this.#taken = 0;
  }
}
