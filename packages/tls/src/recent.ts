const MOST_KEPT = 32;

type Fields = Record<string, unknown>;

function bytesOf({ buffer, byteOffset, byteLength }: ArrayBufferView): Buffer {
  return Buffer.from(buffer, byteOffset, byteLength);
}

/** An item of `key` or `pfx` may have getters, which only asking by name finds. */
function fieldsOf(value: object): Fields {
  const fields = value as Fields;
  if (Object.getPrototypeOf(value) === Object.prototype) return fields;
  return { ...fields, pem: fields.pem, buf: fields.buf, passphrase: fields.passphrase };
}

/** Copies what could be changed in place. Node's list of roots is long, and cannot be. */
function snapshotOf(value: unknown): unknown {
  if (typeof value !== 'object' || value === null) return value;
  if (ArrayBuffer.isView(value)) return new Uint8Array(bytesOf(value));
  if (!Array.isArray(value))
    return new Map(Object.entries(fieldsOf(value)).map(([key, each]) => [key, snapshotOf(each)]));
  return Object.isFrozen(value) && value.every((each) => typeof each === 'string') ? value : value.map(snapshotOf);
}

/** This runs for every handshake, to which a new snapshot and `isDeepStrictEqual` would add a tenth. */
function matches(snapshot: unknown, value: unknown): boolean {
  if (snapshot === value) return true;
  if (typeof value !== 'object' || value === null) return false;
  if (ArrayBuffer.isView(value)) return snapshot instanceof Uint8Array && bytesOf(value).equals(snapshot);
  if (Array.isArray(value)) {
    const isAsLong = Array.isArray(snapshot) && snapshot.length === value.length;
    return isAsLong && snapshot.every((each, index) => matches(each, value[index]));
  }
  const fields = fieldsOf(value);
  const keys = Object.keys(fields);
  const isAsLarge = snapshot instanceof Map && snapshot.size === keys.length;
  return isAsLarge && keys.every((key) => snapshot.has(key) && matches(snapshot.get(key), fields[key]));
}

/** Keeps what is costly to make, for the keys that were used last. Keys are compared by their contents. */
export class Recent<T> {
  /** The most recently used comes first. */
  readonly #entries: { snapshot: unknown; value: T }[] = [];
  readonly #discard: ((value: T) => void) | undefined;

  constructor(discard?: (value: T) => void) {
    this.#discard = discard;
  }

  get(key: unknown, make: () => T): T {
    const index = this.#entries.findIndex(({ snapshot }) => matches(snapshot, key));
    const entry = this.#entries[index] ?? { snapshot: snapshotOf(key), value: make() };
    if (index === 0) return entry.value;
    if (index > 0) this.#entries.splice(index, 1);
    this.#entries.unshift(entry);
    for (const { value } of this.#entries.splice(MOST_KEPT)) this.#discard?.(value);
    return entry.value;
  }
}
