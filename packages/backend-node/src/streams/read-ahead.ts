/** Reading pauses once what the loop has not taken costs this much memory. */
const LIMIT = 256 * 1024;
/** About what a chunk costs besides its bytes. A peer chooses how small they are. */
const CHUNK_OVERHEAD = 256;

interface Link {
  chunk: Uint8Array;
  next: Link | undefined;
}

/** The chunks that Node has read and the loop has not taken, oldest first. */
export class ReadAhead {
  #first: Link | undefined;
  #last: Link | undefined;
  #cost = 0;

  get isEmpty(): boolean {
    return this.#first === undefined;
  }

  get hasRoom(): boolean {
    return this.#cost < LIMIT;
  }

  push(chunk: Uint8Array): void {
    const link = { chunk, next: undefined };
    if (this.#last) this.#last.next = link;
    else this.#first = link;
    this.#last = link;
    this.#cost += chunk.length + CHUNK_OVERHEAD;
  }

  /** Takes the oldest chunk, or `most` bytes of it. There must be one. */
  take(most = Infinity): Uint8Array {
    const first = this.#first as Link;
    const { chunk } = first;
    if (chunk.length > most) {
      first.chunk = chunk.subarray(most);
      this.#cost -= most;
      return chunk.subarray(0, most);
    }
    this.#first = first.next;
    if (!first.next) this.#last = undefined;
    this.#cost -= chunk.length + CHUNK_OVERHEAD;
    return chunk;
  }

  clear(): void {
    this.#first = this.#last = undefined;
    this.#cost = 0;
  }
}
