const HEADER_SIZE = 5;

/** Follows the headers of a stream of TLS records, only to tell whether it ends between two of them. */
export class RecordBoundaries {
  #headerBytes = 0;
  /** While a header is coming: its length field so far. After it: what is left of the record. */
  #remaining = 0;

  get isInsideRecord(): boolean {
    return this.#headerBytes > 0;
  }

  pass(bytes: Uint8Array, start: number, length: number): void {
    const end = start + length;
    let headerBytes = this.#headerBytes;
    let remaining = this.#remaining;
    for (let offset = start; offset < end; ) {
      if (headerBytes < HEADER_SIZE) {
        // The length is in the header's last two bytes.
        remaining = ((remaining << 8) | (bytes[offset++] as number)) & 0xffff;
        headerBytes++;
      } else {
        const count = Math.min(remaining, end - offset);
        offset += count;
        remaining -= count;
      }
      if (headerBytes === HEADER_SIZE && remaining === 0) headerBytes = 0;
    }
    this.#headerBytes = headerBytes;
    this.#remaining = remaining;
  }
}
