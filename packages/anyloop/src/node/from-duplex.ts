import type { Duplex } from 'node:stream';
import { wrapDuplex } from '@anyloop/backend-node';
import { argumentError, type Socket } from '@anyloop/core';

/**
 * Takes over a connected byte stream, such as a `net.Socket` or a child's pipes, as a `Socket`.
 * Closing the socket ends and destroys the stream. The socket belongs to none of your loops, but any can watch it.
 */
export function fromDuplex(stream: Duplex): Socket {
  // Not `instanceof`: many packages bring a copy of Node's streams.
  if (typeof stream?.write !== 'function' || typeof stream.resume !== 'function') {
    const expected = 'a Duplex stream; Duplex.from({ readable, writable }) joins two halves';
    throw argumentError('ERR_INVALID_ARG_TYPE', 'stream', expected, stream);
  }
  if (stream.readableObjectMode || stream.readableEncoding) {
    throw argumentError('ERR_INVALID_ARG_VALUE', 'stream', 'a stream of bytes, not of objects or decoded text', stream);
  }
  return wrapDuplex(stream);
}
