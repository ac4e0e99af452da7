const PAGE_SIZE = 4096;

/** A file's bytes. Pages that were never written take no memory and read as zeros. */
export class Pages {
  size = 0;
  readonly #pages = new Map<number, Uint8Array>();

  /** `length` bytes, all of which lie within `size`. */
  read(position: number, length: number): Uint8Array {
    const bytes = new Uint8Array(length);
    forEachPage(position, length, (index, offset, done, count) => {
      const page = this.#pages.get(index);
      if (page) bytes.set(page.subarray(offset, offset + count), done);
    });
    return bytes;
  }

  write(position: number, bytes: Uint8Array): void {
    forEachPage(position, bytes.length, (index, offset, done, count) => {
      const page = this.#pages.get(index) ?? new Uint8Array(PAGE_SIZE);
      page.set(bytes.subarray(done, done + count), offset);
      this.#pages.set(index, page);
      this.size = Math.max(this.size, position + done + count);
    });
  }

  resize(size: number): void {
    if (size < this.size) {
      for (const [index, page] of this.#pages) {
        if (index * PAGE_SIZE >= size) this.#pages.delete(index);
        else page.fill(0, size - index * PAGE_SIZE);
      }
    }
    this.size = size;
  }

  clone(): Pages {
    const copy = new Pages();
    copy.size = this.size;
    for (const [index, page] of this.#pages) copy.#pages.set(index, page.slice());
    return copy;
  }
}

function forEachPage(
  position: number,
  length: number,
  visit: (index: number, offset: number, done: number, count: number) => void,
): void {
  for (let done = 0; done < length; ) {
    const offset = (position + done) % PAGE_SIZE;
    const count = Math.min(PAGE_SIZE - offset, length - done);
    visit((position + done - offset) / PAGE_SIZE, offset, done, count);
    done += count;
  }
}
