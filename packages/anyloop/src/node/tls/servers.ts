// Parsing a key takes longer than a handshake, and resuming a session needs the same ticket keys. So calls with equal
// options share a `tls.Server`.
import { createServer, type Server, type TlsOptions } from 'node:tls';
import { isDeepStrictEqual } from 'node:util';
import { argumentError } from '@anyloop/core';
import { LONGEST_DELAY } from '../idle-timer.js';

const MOST_KEPT = 32;

/** The most recently used comes first. */
const kept: { snapshot: object; server: Server }[] = [];

/** These mistakes would otherwise show only as failed handshakes, which look like the clients' fault. */
function check({ secureContext, cert, key, pfx, privateKeyEngine, SNICallback, pskCallback }: TlsOptions): void {
  if (secureContext) {
    const expected = 'left out for a server: pass "key" and "cert", which are parsed once and reused';
    throw argumentError('ERR_INVALID_ARG_VALUE', 'secureContext', expected, secureContext);
  }
  if (!(cert || pfx || SNICallback || pskCallback)) {
    throw argumentError('ERR_INVALID_ARG_VALUE', 'cert', 'given, with "key", for a server', cert);
  }
  if (cert && !(key || pfx || privateKeyEngine)) {
    throw argumentError('ERR_INVALID_ARG_VALUE', 'key', 'given with "cert"', key);
  }
}

/** A server for `options`. It leaves timing the handshake to the caller. */
export function serverFor(options: TlsOptions): Server {
  check(options);
  // Arrays are copied and compared by element, so that literals match and a list changed in place does not.
  const entries = Object.entries(options).map(([key, value]) => [key, Array.isArray(value) ? [...value] : value]);
  const snapshot = Object.fromEntries(entries);
  const index = kept.findIndex((each) => isDeepStrictEqual(each.snapshot, snapshot));
  const entry = kept[index] ?? { snapshot, server: createServer({ ...options, handshakeTimeout: LONGEST_DELAY }) };
  if (index >= 0) kept.splice(index, 1);
  if (kept.unshift(entry) > MOST_KEPT) kept.pop();
  return entry.server;
}
