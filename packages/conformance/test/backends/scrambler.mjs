// A layer that shares no byte and no boundary with the stream that it carries. The kit's stream cases pass through it
// only if core does nothing to a stream behind its channel's back.
import { addLayer, failureOf, Layer } from '@anyloop/core';

/** A frame is two bytes of length and then that many scrambled bytes. An empty one is the end of the stream. */
const HEADER_SIZE = 2;
const FRAME_SIZES = [16_000, 1, 700, 16_000, 3, 9000];
const MOST_PER_SEND = 64 * 1024;
const TRUNCATED = failureOf('ECONNRESET');

/** Its own inverse, and never the identity. It depends on the position, so that a lost or repeated frame shows. */
function scramble(source, start, target, at, length, position) {
  for (let index = 0; index < length; index++)
    target[at + index] = source[start + index] ^ (((position + index) & 0xff) | 1);
}

class Scrambler extends Layer {
  #frames = 0;
  #encoded = 0;
  #decoded = 0;
  /** The start of a frame that has not arrived whole. */
  #partial = Buffer.alloc(0);
  #hasEnded = false;

  encode(bytes, start, length) {
    let taken = 0;
    while (taken < Math.min(length, MOST_PER_SEND)) {
      const size = Math.min(length - taken, FRAME_SIZES[this.#frames++ % FRAME_SIZES.length]);
      const frame = Buffer.alloc(HEADER_SIZE + size);
      frame.writeUInt16BE(size);
      scramble(bytes, start + taken, frame, HEADER_SIZE, size, this.#encoded + taken);
      this.emit(frame);
      taken += size;
    }
    this.#encoded += taken;
    return taken;
  }

  encodeEnd() {
    this.emit(Buffer.alloc(HEADER_SIZE));
  }

  decode(bytes, start, length) {
    const input = Buffer.concat([this.#partial, bytes.subarray(start, start + length)]);
    const output = Buffer.alloc(input.length);
    let [read, written, isLast] = [0, 0, false];
    while (!isLast && read + HEADER_SIZE <= input.length) {
      const size = input.readUInt16BE(read);
      if (read + HEADER_SIZE + size > input.length) break;
      scramble(input, read + HEADER_SIZE, output, written, size, this.#decoded + written);
      read += HEADER_SIZE + size;
      written += size;
      isLast = size === 0;
    }
    this.#partial = input.subarray(read);
    this.#decoded += written;
    // Handlers run only now that the state is whole, since they may close the socket or read again.
    if (written > 0) this.events.received(output, 0, written);
    if (isLast && !this.isClosed) this.#end(0);
  }

  decodeEnd(result) {
    if (!this.#hasEnded) this.#end(result || (this.#partial.length > 0 ? TRUNCATED : 0));
  }

  #end(result) {
    this.#hasEnded = true;
    this.events.receiveEnded(result);
  }
}

export const backend = 'auto';
export const layer = (socket) => addLayer(socket, (context) => new Scrambler(context));
