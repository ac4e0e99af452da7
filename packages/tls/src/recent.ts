import { isDeepStrictEqual } from 'node:util';

const MOST_KEPT = 32;

/** Copies what could be changed in place. Functions are compared by identity. */
function snapshotOf(value: unknown): unknown {
  if (ArrayBuffer.isView(value)) return new Uint8Array(value.buffer, value.byteOffset, value.byteLength).slice();
  if (Array.isArray(value)) return Object.isFrozen(value) && value.every(isText) ? value : value.map(snapshotOf);
  if (typeof value !== 'object' || value === null) return value;
  // node:tls reads these three from the items of `key` and `pfx`, where they may be getters.
  const { pem, buf, passphrase } = value as Record<string, unknown>;
  return Object.entries({ ...value, pem, buf, passphrase }).map(([key, each]) => [key, snapshotOf(each)]);
}

function isText(value: unknown): boolean {
  return typeof value === 'string';
}

/** Keeps what is costly to make, for the keys that were used last. Keys are compared by their contents. */
export class Recent<T> {
  /** The most recently used comes first. */
  readonly #entries: { key: unknown; value: T }[] = [];
  readonly #discard: ((value: T) => void) | undefined;

  constructor(discard?: (value: T) => void) {
    this.#discard = discard;
  }

  get(liveKey: unknown, make: () => T): T {
    const key = snapshotOf(liveKey);
    const index = this.#entries.findIndex((each) => isDeepStrictEqual(each.key, key));
    const entry = this.#entries[index] ?? { key, value: make() };
    if (index >= 0) this.#entries.splice(index, 1);
    this.#entries.unshift(entry);
    for (const { value } of this.#entries.splice(MOST_KEPT)) this.#discard?.(value);
    return entry.value;
  }
}
