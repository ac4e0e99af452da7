import { Buffer } from 'node:buffer';
import type { Address, Options } from './api/common.js';
import { currentLength } from './bytes.js';
import { argumentError, detachedError } from './errors.js';

/** The largest value that fits the `int` of a system call. */
export const LARGEST_INT = 2 ** 31 - 1;

const typedArray: object = Object.getPrototypeOf(Uint8Array.prototype);
const realType = Object.getOwnPropertyDescriptor(typedArray, Symbol.toStringTag)?.get as (this: unknown) => unknown;

/** A Uint8Array's length, also one from another realm. -1 for anything else, and for one that lies about its length. */
function honestLength(value: unknown): number {
  if (realType.call(value) !== 'Uint8Array') return -1;
  const length = currentLength(value as Uint8Array);
  return length === 0 || length === (value as Uint8Array).length ? length : -1;
}

export function isBytes(value: unknown): value is Uint8Array {
  return honestLength(value) >= 0;
}

export function checkBytes(name: string, value: unknown): asserts value is Uint8Array {
  if (!isBytes(value)) throw argumentError('ERR_INVALID_ARG_TYPE', name, 'a Buffer or Uint8Array', value);
}

/** A read into nothing would give 0, which means the end of the stream. */
export function checkReadBuffer(buffer: unknown): asserts buffer is Uint8Array {
  if (honestLength(buffer) > 0) return;
  checkBytes('buffer', buffer);
  throw argumentError('ERR_INVALID_ARG_VALUE', 'buffer', 'at least one byte long', buffer);
}

/** Checks what is given to a write, and gives its size in bytes. */
export function byteLengthOf(data: Uint8Array | string | readonly Uint8Array[]): number {
  if (typeof data === 'string') return Buffer.byteLength(data);
  const length = honestLength(data);
  return length > 0 ? length : unusualLength(data);
}

/** Apart, so that the rest is small enough to be inlined. */
function unusualLength(data: Uint8Array | readonly Uint8Array[]): number {
  if (!Array.isArray(data))
    return attachedLength('data', data, 'a Buffer, a Uint8Array, an array of them, or a string');
  let length = 0;
  for (const part of data) length += attachedLength('data[i]', part);
  return length;
}

/** Checks bytes that are to be passed on, and gives their count. */
export function attachedLength(name: string, bytes: unknown, expected = 'a Buffer or Uint8Array'): number {
  const length = honestLength(bytes);
  if (length > 0) return length;
  if (length < 0) throw argumentError('ERR_INVALID_ARG_TYPE', name, expected, bytes);
  try {
    // A detached array looks empty, but no method of it works. Sending nothing in its place would lose data silently.
    (bytes as Uint8Array).at(0);
    return 0;
  } catch {
    throw detachedError('write');
  }
}

export function checkType(name: string, value: unknown, type: 'string' | 'boolean' | 'function' | 'number'): void {
  if (typeof value !== type) throw argumentError('ERR_INVALID_ARG_TYPE', name, `a ${type}`, value);
}

export function checkObject(name: string, value: unknown): asserts value is object {
  if (typeof value !== 'object' || value === null)
    throw argumentError('ERR_INVALID_ARG_TYPE', name, 'an object', value);
}

/** Refuses a key that is not among the `known` ones, since a misspelt setting would otherwise be ignored silently. */
export function checkKeys(name: string, value: unknown, known: readonly string[]): asserts value is object {
  checkObject(name, value);
  for (const key of Object.keys(value)) {
    if (known.includes(key)) continue;
    const meant = known.find((each) => isMisspelling(key, each));
    const expected = meant ? `spelt "${meant}"` : `one of ${known.join(', ')}`;
    throw argumentError('ERR_INVALID_ARG_VALUE', `a key of ${name}`, expected, key);
  }
}

/** Whether `key` is `name` in another letter case, or for a long name, with one slip of the finger. */
function isMisspelling(key: string, name: string): boolean {
  const [typed, meant] = [key.toLowerCase().replace(/[_-]/g, ''), name.toLowerCase()];
  if (typed === meant || meant.length < 6) return typed === meant;
  let [head, tail] = [0, 0];
  const shorter = Math.min(typed.length, meant.length);
  while (head < shorter && typed[head] === meant[head]) head++;
  while (head + tail < shorter && typed.at(-1 - tail) === meant.at(-1 - tail)) tail++;
  const [wrong, right] = [typed.slice(head, typed.length - tail), meant.slice(head, meant.length - tail)];
  return (wrong.length <= 1 && right.length <= 1) || (right.length === 2 && wrong === `${right[1]}${right[0]}`);
}

/**
 * Gives a check for an object that may rightly carry foreign keys, as a driver's whole configuration does when it is
 * passed to `connect`. It refuses only a key that looks like a misspelling of a `known` one.
 */
export function spellChecker(known: readonly string[]): (name: string, value: object) => void {
  const MOST_REMEMBERED = 256;
  const harmless = new Set(known);
  return (name, value) => {
    for (const key in value) {
      if (harmless.has(key)) continue;
      const meant = known.find((each) => isMisspelling(key, each) && !(each in value));
      if (meant) throw argumentError('ERR_INVALID_ARG_VALUE', `a key of ${name}`, `spelt "${meant}"`, key);
      if (harmless.size < MOST_REMEMBERED && !known.some((each) => isMisspelling(key, each))) harmless.add(key);
    }
  };
}

export function checkFlag(name: string, value: unknown): void {
  if (value !== undefined) checkType(name, value, 'boolean');
}

export function checkInteger(name: string, value: number, least: number, most = Number.MAX_SAFE_INTEGER): void {
  checkType(name, value, 'number');
  if (Number.isInteger(value) && value >= least && value <= most) return;
  const range = most === Number.MAX_SAFE_INTEGER ? `of at least ${least}` : `from ${least} to ${most}`;
  throw argumentError('ERR_OUT_OF_RANGE', name, `an integer ${range}`, value);
}

/** A limit is a positive integer, or `Infinity` for none. */
export function checkLimit(name: string, value: number): void {
  if (value !== Infinity) checkInteger(name, value, 1);
}

export function checkDuration(name: string, value: number): void {
  checkType(name, value, 'number');
  if (!(value >= 0)) throw argumentError('ERR_OUT_OF_RANGE', name, 'a number of milliseconds, 0 or more', value);
}

export function checkSignal(signal: AbortSignal | undefined): void {
  if (signal === undefined || typeof signal?.addEventListener === 'function') return;
  throw argumentError('ERR_INVALID_ARG_TYPE', 'signal', 'an AbortSignal', signal);
}

const checkOptionKeys = spellChecker(['signal', 'timeout', 'ref']);

export function checkOptions(options: Options): void {
  checkObject('options', options);
  // Taking a bare signal for an object without options would make the operation impossible to abort.
  if ('aborted' in options) throw argumentError('ERR_INVALID_ARG_TYPE', 'options', '{ signal }, not a signal', options);
  checkOptionKeys('options', options);
  checkSignal(options.signal);
  if (options.timeout !== undefined) checkDuration('timeout', options.timeout);
  checkFlag('ref', options.ref);
}

/** Checks the address within `value`, and gives a copy of it alone. */
export function addressFrom(name: string, value: Address): Address {
  checkObject(name, value);
  const { path, host, port } = value as { path?: string; host?: string; port?: number };
  if (path !== undefined) {
    checkType('path', path, 'string');
    if (host !== undefined || port !== undefined) {
      throw argumentError('ERR_INVALID_ARG_VALUE', name, 'either { host, port } or { path }, not both', value);
    }
    if (path === '' || (path.includes('\0') && !path.startsWith('\0'))) {
      throw argumentError('ERR_INVALID_ARG_VALUE', 'path', 'a path, not empty and without null bytes', path);
    }
    return { path };
  }
  if (typeof host !== 'string') {
    const expected = "a string, such as '127.0.0.1' for this machine alone or '::' for every interface";
    throw argumentError('ERR_INVALID_ARG_TYPE', 'host', expected, host);
  }
  if (!/^[^\s\0/[\]]{1,250}$/.test(host)) {
    const expected = 'a host name or an IP address, without spaces, brackets or a scheme';
    throw argumentError('ERR_INVALID_ARG_VALUE', 'host', expected, host);
  }
  checkInteger('port', port as number, 0, 65_535);
  return { host, port: port as number };
}
