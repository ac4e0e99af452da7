import { Queue } from '@anyloop/core';

/** Reading pauses once what the loop has not taken costs this much memory. */
const LIMIT = 256 * 1024;
/** About what a chunk costs besides its bytes. A peer chooses how small they are. */
const CHUNK_OVERHEAD = 256;

/** The chunks that Node has read and the loop has not taken, oldest first. */
export class ReadAhead {
  #chunks = new Queue<Uint8Array>();
  /** How much of the oldest chunk has been taken. */
  #taken = 0;
  #cost = 0;

  get isEmpty(): boolean {
    return this.#chunks.length === 0;
  }

  get hasRoom(): boolean {
    return this.#cost < LIMIT;
  }

  push(chunk: Uint8Array): void {
    this.#chunks.push(chunk);
    this.#cost += chunk.length + CHUNK_OVERHEAD;
  }

  /** Takes the oldest chunk, or `most` bytes of it. There must be one. */
  take(most = Infinity): Uint8Array {
    const oldest = this.#chunks.first as Uint8Array;
    const rest = this.#taken === 0 ? oldest : oldest.subarray(this.#taken);
    if (rest.length > most) {
      this.#taken += most;
      this.#cost -= most;
      return rest.subarray(0, most);
    }
    this.#chunks.shift();
    this.#taken = 0;
    this.#cost -= rest.length + CHUNK_OVERHEAD;
    return rest;
  }

  clear(): void {
    this.#chunks = new Queue();
    this.#taken = 0;
    this.#cost = 0;
  }
}
