// No way of cutting the stream, aborting or switching styles changes the frames. MODEL_RUNS and MODEL_SEED vary the search.
import { createLoop, delimited, lengthPrefixed, lines } from 'anyloop';
import fc from 'fast-check';
import { describe, expect, onTestFinished, test } from 'vitest';
import { isTestable } from './support/command.js';

const search = {
  numRuns: Number(process.env.MODEL_RUNS ?? 150),
  seed: Number(process.env.MODEL_SEED ?? 1),
  includeErrorInReport: true,
};

const LIMIT = 6;
const turn = () => new Promise(setImmediate);

/** Each framing, with a reference that takes the first frame of a whole stream: `[value, length]` or an error's code. */
function framings(maxLength) {
  const within = (value, length) => (value.length > maxLength ? 'ERR_FRAME_TOO_LONG' : [value, length]);
  return {
    lines: {
      framing: lines({ maxLength }),
      first(text) {
        const [whole, line] = /^([^\n]*?)(?:\r?\n|$)/.exec(text);
        const found = within(line, whole.length);
        return Array.isArray(found) ? [Buffer.from(line, 'latin1').toString(), whole.length] : found;
      },
    },
    delimited: {
      framing: delimited('aab', { maxLength }),
      first(text) {
        const end = text.indexOf('aab');
        if (end >= 0) return within(text.slice(0, end), end + 3);
        return text.replace(/a{1,2}$/, '').length > maxLength ? 'ERR_FRAME_TOO_LONG' : 'ERR_FRAME_TRUNCATED';
      },
    },
    lengthPrefixed: {
      framing: lengthPrefixed({ offset: 1, size: 2, littleEndian: true, adjust: -1, maxLength }),
      first(text) {
        if (text.length < 3) return 'ERR_FRAME_TRUNCATED';
        const length = 2 + text.charCodeAt(1) + 256 * text.charCodeAt(2);
        if (length < 3) return 'ERR_FRAME_INVALID';
        if (length > maxLength) return 'ERR_FRAME_TOO_LONG';
        return length > text.length ? 'ERR_FRAME_TRUNCATED' : [text.slice(0, length), length];
      },
    },
  };
}

/** A frame as text. Its memory is then taken away if `detach` is set, as posting it to a worker would. */
function keep(frame, detach) {
  if (frame === null || typeof frame === 'string') return frame;
  const text = frame.toString('latin1');
  if (detach) structuredClone(frame.buffer, { transfer: [frame.buffer] });
  return text;
}

/** Each way to take one frame. It gives `null` at the end. */
const styles = {
  readFrame: (socket, framing, signal) => socket.readFrame(framing, { signal }),
  async frames(socket, framing, signal) {
    for await (const frame of socket.frames(framing, { signal })) return frame;
    return null;
  },
  receive: (socket, framing, signal) =>
    new Promise((resolve, reject) => {
      const stop = new AbortController();
      signal.addEventListener('abort', () => stop.abort());
      const handler = (frame) => {
        stop.abort();
        resolve(frame);
      };
      socket.receive(handler, { framing, signal: stop.signal }).then(() => resolve(null), reject);
    }),
};

/** Reads some bytes in another style and gives them back, which must change nothing. */
const detours = {
  none() {},
  async read(socket, buffer) {
    socket.unread(buffer.subarray(0, await socket.read(buffer)));
  },
  tryRead: (socket, buffer) => socket.unread(buffer.subarray(0, socket.tryRead(buffer) ?? 0)),
  readExactly: (socket) => socket.readExactly(2).then((bytes) => bytes && socket.unread(bytes), Object),
  async iterate(socket) {
    for await (const chunk of socket) return socket.unread(chunk);
  },
};

const aborts = { never() {}, now: (abort) => abort(), microtask: queueMicrotask, turn: setImmediate };
const keyOf = (object) => fc.constantFrom(...Object.keys(object));
const move = fc.record({ style: keyOf(styles), abort: keyOf(aborts), detour: keyOf(detours), detach: fc.boolean() });
const moves = fc.array(move, { minLength: 1 });

async function takeFrame(socket, framing, { style, abort, detour, detach }) {
  await detours[detour](socket, Buffer.alloc(5));
  const controller = new AbortController();
  const taking = styles[style](socket, framing, controller.signal);
  aborts[abort](() => controller.abort());
  try {
    return keep(await taking, detach);
  } catch (error) {
    if (error.code !== 'ABORT_ERR') throw error;
    return takeFrame(socket, framing, { style, abort: 'never', detour, detach });
  }
}

async function sendInPieces(socket, text, cuts) {
  const bytes = Buffer.from(text, 'latin1');
  for (let start = 0, count = 0; start < bytes.length; count++) {
    const piece = bytes.subarray(start, start + cuts[count % cuts.length]);
    await socket.write(piece);
    await turn();
    start += piece.length;
  }
  await socket.shutdown();
}

describe.each(['uring', 'epoll', 'node'].filter(isTestable))('on %s', (backend) => {
  /** Checks `property(socket, input, …rest)`. The first two arbitraries are the input, and the pieces in which it comes. */
  async function check(arbitraries, property) {
    const loop = createLoop({ backend });
    onTestFinished(() => loop.close());
    const listener = await loop.listen({ host: '127.0.0.1', port: 0 });
    const run = async (text, cuts, ...rest) => {
      const [peer, socket] = await Promise.all([loop.connect(listener.address), listener.accept()]);
      await Promise.all([sendInPieces(peer, text.text ?? text, cuts), property(socket, text, ...rest)]);
      await Promise.all([peer.reset(), socket.reset()]);
    };
    await fc.assert(fc.asyncProperty(...arbitraries, run), search);
  }

  const junk = fc.string({
    unit: fc.constantFrom(...'aaab\r\n\n\0\0\x01\x03\xc3\xbc', 'aab', 'x\x02\0'),
    maxLength: 40,
  });
  const smallCuts = fc.array(fc.integer({ min: 1, max: 12 }), { minLength: 1 });
  const kinds = fc.array(keyOf(framings(LIMIT)), { minLength: 1 });

  test('any input gives the frames and errors of the reference, whichever styles and framings take turns', () =>
    check([junk, smallCuts, kinds, moves], async (socket, text, kinds, moves) => {
      const all = framings(LIMIT);
      for (let rest = text, count = 0; ; count++) {
        const { framing, first } = all[kinds[count % kinds.length]];
        const taken = await takeFrame(socket, framing, moves[count % moves.length]).catch(({ code }) => ({ code }));
        if (rest === '') return expect(taken).toBe(null);
        const expected = first(rest);
        expect(taken).toEqual(Array.isArray(expected) ? expected[0] : { code: expected });
        // An error consumes nothing, so reading can go on from the next byte.
        if (!Array.isArray(expected)) expect(keep(await socket.readExactly(1))).toBe(rest[0]);
        rest = rest.slice(Array.isArray(expected) ? expected[1] : 1);
      }
    }));

  // Around the sizes of a block, of a frame that gets a block to itself, and of what is read ahead.
  const size = fc.oneof(fc.nat(40), fc.integer({ min: 3000, max: 20_000 }), fc.integer({ min: 60_000, max: 65_000 }));
  const largeCuts = fc.array(fc.integer({ min: 1000, max: 200_000 }), { minLength: 1 });
  const wrappers = {
    lines: (body) => `${body}\r\n`,
    delimited: (body) => `${body}aab`,
    lengthPrefixed: (body) => `x${String.fromCharCode((body.length + 1) % 256, (body.length + 1) >> 8)}${body}`,
  };
  const stream = fc.tuple(keyOf(wrappers), fc.array(size)).map(([kind, sizes]) => {
    const bodies = sizes.map((length, index) => ''.padEnd(length, `frame ${index}, `));
    const wire = bodies.map(wrappers[kind]);
    return { kind, text: wire.join(''), frames: kind === 'lengthPrefixed' ? wire : bodies };
  });

  test('long frames come out whole, taken singly and then by a handler that sometimes waits', () =>
    check([stream, largeCuts, fc.array(move, { maxLength: 4 })], async (socket, { kind, frames }, moves) => {
      const { framing } = framings(100_000)[kind];
      const found = [];
      for (const each of moves.slice(0, frames.length)) found.push(await takeFrame(socket, framing, each));
      const handler = (frame) => (found.push(keep(frame, found.length % 3 === 2)) % 4 === 0 ? turn() : undefined);
      await socket.receive(handler, { framing });
      expect(found).toEqual(frames);
    }));
});
