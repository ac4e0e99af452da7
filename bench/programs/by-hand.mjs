// What an author would write on anyloop without its framings.
import { Buffer } from 'node:buffer';
import { serve } from './anyloop.mjs';
import { frameCounter } from './messages.mjs';

export { about } from './anyloop.mjs';

const LONGEST = 16 * 1024 * 1024;

/** Cuts chunks into frames with a four-byte length. Only a frame that spans two chunks is copied, and only once. */
function parser(onFrame) {
  const header = Buffer.alloc(4);
  let partial;
  let filled = 0;
  const lengthAt = (bytes, at) => {
    const length = 4 + bytes.readUInt32BE(at);
    if (length > LONGEST) throw new Error('a frame is too long');
    return length;
  };
  return (chunk) => {
    for (let at = 0; at < chunk.length; ) {
      if (partial === undefined) {
        const length = chunk.length - at < 4 ? Infinity : lengthAt(chunk, at);
        if (at + length <= chunk.length) {
          onFrame(chunk.subarray(at, at + length));
          at += length;
          continue;
        }
        partial = length === Infinity ? header : Buffer.allocUnsafe(length);
        filled = 0;
      }
      const copied = chunk.copy(partial, filled, at);
      at += copied;
      filled += copied;
      if (partial === header && filled === 4) {
        partial = Buffer.allocUnsafe(lengthAt(header, 0));
        partial.set(header);
      }
      if (filled === partial.length) {
        onFrame(partial);
        partial = undefined;
      }
    }
  };
}

export const frames = (parameters) => serve((socket) => socket.receive(parser(frameCounter(parameters, socket))));
