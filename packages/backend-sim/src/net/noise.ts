// Some protocols send bytes that come from the system's randomness, which no seed decides.
import type { Subject } from '../engine/timeline.js';

const HANDSHAKE_RECORD = 0x16;
const CLIENT_HELLO = 1;
const LONGEST_REQUEST = 4096;

/** Recognises the write with which a client starts TLS, or a WebSocket on a new connection. */
export function noiseIn(bytes: Uint8Array, start: number, length: number, isFirst: boolean): Subject['noise'] {
  if (length > 5 && bytes[start] === HANDSHAKE_RECORD && bytes[start + 1] === 3 && bytes[start + 5] === CLIENT_HELLO) {
    return 'tls';
  }
  if (!isFirst) return undefined;
  const text = Buffer.from(bytes.buffer, bytes.byteOffset + start, Math.min(length, LONGEST_REQUEST)).toString(
    'latin1',
  );
  return /^GET .*\nsec-websocket-key:/is.test(text) ? 'masks' : undefined;
}
