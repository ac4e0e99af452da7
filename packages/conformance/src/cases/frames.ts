import assert from 'node:assert/strict';
import { AsyncLocalStorage } from 'node:async_hooks';
import { delimited, type Framing, lengthPrefixed, lines, type Socket } from '@anyloop/core';
import { failsWith, latch, refusesArgument, rejectsWith, track, unlessInterrupted } from '../toolkit/assertions.js';
import { assertWholePattern, KIB, MIB, pattern } from '../toolkit/bytes.js';
import type { Context } from '../toolkit/context.js';
import { assertRest, congest, sendAll } from '../toolkit/situations.js';
import { readToEnd } from '../toolkit/styles.js';
import { BARE_STREAM, streamSuite } from '../toolkit/suite.js';

/** Reads frames to the end of the stream, and gives each to `sink`. */
type FrameReader = <T>(socket: Socket, framing: Framing<T>, sink: (frame: T) => void) => Promise<unknown>;

const frameReaders: Record<string, FrameReader> = {
  async readFrame(socket, framing, sink) {
    for (let frame = await socket.readFrame(framing); frame !== null; frame = await socket.readFrame(framing)) {
      sink(frame);
    }
  },
  async frames(socket, framing, sink) {
    for await (const frame of socket.frames(framing)) sink(frame);
  },
  receive: (socket, framing, sink) => socket.receive(sink, { framing }),
};

const bytesOf = (hex: string): Buffer => Buffer.from(hex.replaceAll(' ', ''), 'hex');

/** Sends `data`, and waits until all of it has arrived at `to`, where it stays unread. */
async function deliver(from: Socket, to: Socket, data: string | Buffer): Promise<void> {
  const [, arrived] = await Promise.all([from.write(data), to.readExactly(Buffer.byteLength(data))]);
  to.unread(arrived as Buffer);
}

/** A socket at which `data` has arrived, and its peer. */
async function withInput(t: Context, data: string | Buffer): Promise<[socket: Socket, peer: Socket]> {
  const [peer, socket] = await t.tcp();
  await deliver(peer, socket, data);
  return [socket, peer];
}

const anyLines = lines();
const shortLines = lines({ maxLength: 3 });
const twoByteLength = lengthPrefixed({ size: 2 });

/** Frames of 100 bytes for `twoByteLength`, whose contents differ with `seed`. */
function tenFrames(seed: number): Buffer {
  const bytes = pattern(1000, seed);
  for (let start = 0; start < bytes.length; start += 100) bytes.writeUInt16BE(98, start);
  return bytes;
}

/** What a handler has to work with, in the middle of a delivery. */
interface Interruption {
  socket: Socket;
  /** Ends the `receive`. */
  abort(): void;
  /** Takes what the handler has read from `socket` by itself. */
  record(bytes: Buffer): void;
  /** A socket that has input, and no read. */
  neighbour: Socket;
  /** Resolves once other deliveries have used the memory that this one came in. */
  later: Promise<void>;
}

const interruptions: Record<string, (situation: Interruption) => Promise<void> | void> = {
  pauses: ({ later }) => later,
  'aborts and reads in another style'({ socket, abort, record }) {
    abort();
    const bytes = Buffer.alloc(25);
    record(bytes.subarray(0, socket.tryRead(bytes) ?? 0));
  },
  'reads from another socket': ({ neighbour }) => void neighbour.tryRead(Buffer.alloc(64 * KIB)),
};

/** Has other connections receive frames, alone and together, so that a backend uses its shared buffers again. */
async function overwriteSharedMemory(t: Context): Promise<void> {
  const others = [await t.tcp(), await t.tcp(), await t.tcp()];
  for (const group of [others.slice(0, 1), others]) {
    const reads = group.map(([, to]) => to.readExactly(3 * KIB));
    await Promise.all([...reads, ...group.map(([from]) => from.write(Buffer.alloc(3 * KIB)))]);
  }
}

export const frames = streamSuite('frames', (it) => {
  for (const [style, readAll] of Object.entries(frameReaders)) {
    it(`${style} gives lines without their endings, also when they come byte by byte`, async (t) => {
      const [client, server] = await t.tcp();
      const found: string[] = [];
      const reading = readAll(server, anyLines, (line) => void found.push(line));
      const input = Buffer.from('one\r\n\nZürich 🌍\na\rb\r\n\r\nlast');
      for (const [index, byte] of input.entries()) {
        await client.write(Uint8Array.of(byte));
        await t.until(() => server.bytesRead > index);
      }
      await sendAll(client, `\n${input}`);
      await reading;
      const expected = ['one', '', 'Zürich 🌍', 'a\rb', '', 'last'];
      assert.deepEqual(found, [...expected, ...expected]);
    });

    it(`${style} gives frames that are longer than what is read ahead`, async (t) => {
      const [client, server] = await t.tcp();
      const lengths = [1, 700 * KIB, 0, 20 * KIB, 20 * KIB, 3, MIB];
      for (const length of lengths) client.write([bytesOf(length.toString(16).padStart(8, '0')), pattern(length)]);
      client.shutdown();
      const found: Buffer[] = [];
      await readAll(server, lengthPrefixed({ size: 4 }), (frame) => void found.push(frame));
      assert.equal(found.length, lengths.length);
      for (const [index, frame] of found.entries()) assertWholePattern(frame.subarray(4), lengths[index] as number);
    });

    it(`${style} reports an end inside a frame after the whole ones, and leaves the rest`, async (t) => {
      const [client, server] = await t.tcp();
      await sendAll(client, 'a;b;unfinished');
      const found: string[] = [];
      await rejectsWith(
        readAll(server, delimited(';'), (frame) => void found.push(String(frame))),
        'ERR_FRAME_TRUNCATED',
      );
      assert.deepEqual(found, ['a', 'b']);
      await assertRest(t, server, 'unfinished');
    });

    it(`${style} does not take a line that a reset has cut for the last one`, async (t) => {
      const [server, client] = await withInput(t, 'half a li');
      const reading = rejectsWith(readAll(server, anyLines, assert.fail), 'ECONNRESET');
      await client.reset();
      await reading;
    });
  }

  for (const [what, interrupt] of Object.entries(interruptions)) {
    it(`the rest of a delivery is intact when a handler ${what}`, async (t) => {
      for (const socketCount of [1, 3]) {
        const [stranger, neighbour] = await t.tcp();
        const connections = await Promise.all(Array.from({ length: socketCount }, () => t.tcp()));
        const later = latch();
        const readings = connections.map(async ([, socket]) => {
          const stop = new AbortController();
          const parts: Buffer[] = [];
          const record = (bytes: Buffer) => void parts.push(bytes);
          const situation = { socket, abort: () => stop.abort(), record, neighbour, later: later.promise };
          const handler = (frame: Buffer) => {
            assert.equal(frame.length, 100);
            return parts.push(frame) === 2 ? interrupt(situation) : undefined;
          };
          const receiving = socket.receive(handler, { framing: twoByteLength, signal: stop.signal });
          await Promise.all([unlessInterrupted(receiving, 'ABORT_ERR'), later.promise]);
          return Buffer.concat([...parts, await readToEnd(t, socket)]);
        });
        await Promise.all([stranger.write(Buffer.alloc(3 * KIB)), t.quiet()]);
        const expected = connections.map((_, index) => tenFrames(index));
        // The first delivery ends inside a frame.
        for (const [index, [peer]] of connections.entries()) void peer.write(tenFrames(index).subarray(0, 950));
        await t.until(() => connections.every(([, socket]) => socket.bytesRead > 0));
        await overwriteSharedMemory(t);
        later.open();
        await Promise.all(connections.map(([peer], index) => sendAll(peer, tenFrames(index).subarray(950))));
        assert.deepEqual(await Promise.all(readings), expected);
      }
    });
  }

  it('bytes that a handler puts back come before the rest of its delivery', async (t) => {
    const [client, server] = await t.tcp();
    const found: string[] = [];
    const handler = (line: string): void => {
      found.push(line);
      if (line === 'first') server.unread(Buffer.from('1\n'));
      if (line === 'second') server.unread(Buffer.from('more than was taken so far\nand '));
    };
    const receiving = server.receive(handler, { framing: anyLines });
    await client.write('first\nsecond\nthird\nfou');
    await t.until(() => found.length >= 5);
    await overwriteSharedMemory(t);
    await Promise.all([sendAll(client, 'rth\n'), receiving]);
    assert.deepEqual(found, ['first', '1', 'second', 'more than was taken so far', 'and third', 'fourth']);
  });

  it('readExactly gives that many bytes, null at the end, and an error for fewer', async (t) => {
    const [client, server] = await t.tcp();
    void sendAll(client, Buffer.concat([pattern(300 * KIB), Buffer.from('abcde')]));
    assertWholePattern((await server.readExactly(300 * KIB)) as Buffer, 300 * KIB);
    assert.deepEqual(await server.readExactly(0), Buffer.alloc(0));
    assert.equal(String(await server.readExactly(2)), 'ab');
    await rejectsWith(server.readExactly(4), 'ERR_FRAME_TRUNCATED');
    assert.equal(String(await server.readExactly(3)), 'cde');
    assert.equal(await server.readExactly(1), null);
  });

  it('a length may be anywhere in the header, of any size and byte order', async (t) => {
    const examples: [Parameters<typeof lengthPrefixed>[0], string][] = [
      [{ size: 1 }, '00'],
      [{ size: 2, littleEndian: true }, '0200 aabb'],
      [{ size: 3, littleEndian: true, adjust: 1 }, '010000 07 aa'],
      [{ offset: 1, size: 4, adjust: -4 }, '5a 00000005 49'],
      [{ size: 8 }, '0000000000000001 aa'],
    ];
    const [server] = await withInput(t, bytesOf(examples.map(([, frame]) => frame).join('')));
    for (const [prefix, frame] of examples) {
      assert.deepEqual(await server.readFrame(lengthPrefixed(prefix)), bytesOf(frame));
    }
  });

  it('a delimiter may be several bytes, and may be cut', async (t) => {
    const [server, client] = await withInput(t, 'head\r\n\r');
    const head = track(server.readFrame(delimited('\r\n\r\n')));
    await t.quiet();
    await sendAll(client, '\nbody');
    assert.equal(String(await head.promise), 'head');
    await assertRest(t, server, 'body');
  });

  it('a frame is too long as soon as that is known, and not before', async (t) => {
    const examples: [Framing<unknown>, fits: string | Buffer, tooLong: string | Buffer][] = [
      [shortLines, 'abc\r\n', 'abcd'],
      [delimited('--', { maxLength: 3 }), 'abc--', 'abc-d'],
      [lengthPrefixed({ size: 1, maxLength: 3 }), bytesOf('02 aabb'), bytesOf('03')],
      [lengthPrefixed({ size: 4 }), bytesOf('00000001 aa'), bytesOf('01000000')],
    ];
    for (const [framing, fits, tooLong] of examples) {
      const [server, client] = await withInput(t, Buffer.from(fits).subarray(0, -1));
      const first = server.readFrame(framing);
      await client.write([Buffer.from(fits).subarray(-1), Buffer.from(tooLong)]);
      assert.notEqual(await first, null);
      await rejectsWith(server.readFrame(framing), 'ERR_FRAME_TOO_LONG');
      assert.deepEqual(await server.readExactly(tooLong.length), Buffer.from(tooLong));
    }
  });

  it('a length that cannot be is invalid', async (t) => {
    const [server] = await withInput(t, bytesOf('00000003'));
    await rejectsWith(server.readFrame(lengthPrefixed({ size: 4, adjust: -4 })), 'ERR_FRAME_INVALID');
    for (const length of [0, -1, 1.5, Number.NaN]) {
      await rejectsWith(server.readFrame({ measure: () => length }), 'ERR_FRAME_INVALID');
    }
  });

  it('a claimed length takes no memory', async (t) => {
    const [server] = await withInput(t, bytesOf('3fffffff'));
    const before = process.memoryUsage().arrayBuffers;
    track(server.readFrame(lengthPrefixed({ size: 4, adjust: -4, maxLength: Infinity })));
    await t.quiet();
    assert.ok(process.memoryUsage().arrayBuffers - before < 500 * MIB);
  });

  it('an abort or a timeout in the middle of a frame consumes nothing', async (t) => {
    const [server, client] = await withInput(t, 'hal');
    await rejectsWith(server.readFrame(anyLines, { timeout: 5 }), 'ETIMEDOUT');
    await rejectsWith(server.readExactly(4, { signal: t.loop.deadline(5) }), 'ABORT_ERR');
    await rejectsWith(server.frames(anyLines, { timeout: 5 }).next(), 'ETIMEDOUT');
    await rejectsWith(server.receive(assert.fail, { framing: anyLines, signal: t.loop.deadline(5) }), 'ABORT_ERR');
    await client.write('f\n');
    assert.equal(await server.readFrame(anyLines), 'half');
  });

  it('styles and framings take turns at any boundary', async (t) => {
    const [server, client] = await withInput(t, 'one\ntwo\nthree\nXY\x00\x02hifour;five\nrest');
    assert.equal(await server.readFrame(anyLines), 'one');
    for await (const line of server.frames(anyLines)) {
      assert.equal(line, 'two');
      break;
    }
    const stop = new AbortController();
    const next = latch<number | null>();
    const takeOne = (line: string): void => {
      assert.equal(line, 'three');
      stop.abort();
      next.open(server.tryRead(Buffer.alloc(2)));
    };
    await rejectsWith(server.receive(takeOne, { framing: anyLines, signal: stop.signal }), 'ABORT_ERR');
    assert.equal(await next.promise, 2);
    assert.equal(String(await server.readFrame(twoByteLength)), '\x00\x02hi');
    assert.equal(String(await server.readFrame(delimited(';'))), 'four');
    server.unread(Buffer.from('and '));
    assert.equal(await server.readFrame(anyLines), 'and five');
    await client.shutdown();
    await assertRest(t, server, 'rest');
  });

  it('a second read is refused while a frame is awaited, and a close cancels the first', async (t) => {
    const [server] = await withInput(t, 'hal');
    const first = server.readFrame(anyLines);
    await rejectsWith(server.readExactly(1), 'EBUSY');
    await rejectsWith(server.frames(anyLines).next(), 'EBUSY');
    await server.close();
    await rejectsWith(first, 'ECANCELED');
    await rejectsWith(server.readFrame(anyLines), 'EBADF');
  });

  it('a close ends an iteration and a receive, with frames still undelivered', async (t) => {
    for (const readAll of [frameReaders.frames, frameReaders.receive] as FrameReader[]) {
      const [server] = await withInput(t, 'a\nb\n');
      const found: string[] = [];
      await readAll(server, anyLines, (line) => void (found.push(line) && server.close()));
      assert.deepEqual(found, ['a']);
    }
  });

  it('frames that arrived together reach a handler in one go, in its context, as views of one block', async (t) => {
    const [server, client] = await withInput(t, Buffer.alloc(300, bytesOf('0001aa')));
    const storage = new AsyncLocalStorage<string>();
    const blocks = new Set<unknown>();
    let microtasks = 0;
    const handler = (frame: Buffer): void => {
      assert.deepEqual([microtasks, storage.getStore()], [0, 'mine']);
      blocks.add(frame.buffer);
      void Promise.resolve().then(() => microtasks++);
    };
    await client.shutdown();
    await storage.run('mine', () => server.receive(handler, { framing: twoByteLength }));
    assert.equal(microtasks, 100);
    assert.ok(blocks.size < 10, `100 frames came in ${blocks.size} blocks`);
  });

  it("a handler's promise holds back the next frame, and the peer", async (t) => {
    const ends = await t.narrowTcp();
    const release = latch();
    let count = 0;
    const handler = (): Promise<void> | undefined => (++count === 1 ? release.promise : undefined);
    const receiving = ends[1].receive(handler, { framing: { measure: () => KIB } });
    const { writer, length } = await congest(t, ends);
    assert.equal(count, 1);
    release.open();
    await Promise.all([writer.shutdown(), receiving]);
    assert.equal(count, length / KIB);
  });

  it('replies that a handler returns leave together, and large ones hold back the next frame', async (t) => {
    const [server, client] = await withInput(t, `${'small\n'.repeat(100)}${'large\n'.repeat(100)}`);
    const sendsBefore = t.loop.metrics().operations.sends;
    const large = pattern(100 * KIB);
    const answer = (line: string): Promise<void> => {
      assert.ok(server.queuedBytes < large.length);
      return server.write(line === 'small' ? '.' : large);
    };
    const receiving = server.receive(answer, { framing: anyLines });
    await client.readExactly(100);
    assert.ok(t.loop.metrics().operations.sends - sendsBefore < 50);
    for (let count = 0; count < 100; count++) assert.deepEqual(await client.readExactly(large.length), large);
    await Promise.all([client.shutdown(), receiving]);
  });

  it('detaching a block loses no frame that is still to come', async (t) => {
    for (const readAll of Object.values(frameReaders)) {
      const [client, server] = await t.tcp();
      await sendAll(client, pattern(50 * 100));
      const copies: Buffer[] = [];
      await readAll<Buffer>(server, { measure: () => 100 }, (frame) => {
        copies.push(Buffer.from(frame));
        structuredClone(frame.buffer, { transfer: [frame.buffer as ArrayBuffer] });
      });
      assertWholePattern(Buffer.concat(copies), 50 * 100);
    }
  });

  it("a block holds no other connection's bytes", async (t) => {
    for (const fill of ['secret', 'public']) {
      const [server] = await withInput(t, Buffer.alloc(fill === 'secret' ? 3000 : 2400, fill));
      for (const length of fill === 'secret' ? [3000] : [6, 6, 600, 1788]) {
        const { buffer } = (await server.readExactly(length)) as Buffer;
        assert.deepEqual(Buffer.from(buffer), Buffer.alloc(buffer.byteLength, fill));
      }
    }
  });

  it("a user's framing is asked again only when it can know more, and told what it has seen", async (t) => {
    const [server, client] = await withInput(t, 'ab');
    const calls: [arrived: number, seen: number][] = [];
    const framing: Framing<string> = {
      measure(bytes, start, seen) {
        calls.push([bytes.length - start, seen]);
        return 5;
      },
      decode: (bytes, start, end) => bytes.toString('utf8', start, end).toUpperCase(),
    };
    const frame = server.readFrame(framing);
    await client.write('cd');
    await t.until(() => server.bytesRead === 4);
    await client.write('e');
    assert.equal(await frame, 'ABCDE');
    assert.deepEqual(calls, [
      [2, 0],
      [5, 2],
    ]);
  });

  it('a frame that cannot be decoded is consumed, and one that cannot be measured is not', async (t) => {
    const [server] = await withInput(t, '{\n1\n');
    const json = {
      ...anyLines,
      decode: (bytes: Buffer, start: number, end: number) => JSON.parse(`${bytes.subarray(start, end)}`),
    };
    await assert.rejects(server.readFrame({ measure: () => assert.fail('mine') }), /mine/);
    await assert.rejects(server.readFrame(json), SyntaxError);
    assert.equal(await server.readFrame(json), 1);
  });

  it("serve does not print a peer's bad frames", BARE_STREAM, async (t) => {
    const printed: unknown[] = [];
    const { error } = console;
    t.defer(() => Object.assign(console, { error }));
    console.error = (what: unknown) => void printed.push(what);
    const listener = await t.listen();
    const serving = listener.serve((socket) => socket.readFrame(lengthPrefixed({ size: 1, adjust: -1, maxLength: 9 })));
    for (const input of ['00', '0a', '05']) {
      const client = await t.loop.connect(listener.address);
      void sendAll(client, bytesOf(input)).catch(() => {});
      await rejectsWith(client.readExactly(1), 'ECONNRESET');
    }
    await Promise.all([listener.close(), serving]);
    assert.deepEqual(printed, []);
  });

  it('wrong framings and lengths are refused', async (t) => {
    const [server] = await withInput(t, 'untouched\n');
    const wrong = (value: unknown): never => value as never;
    for (const framing of [undefined, lines, {}, { ...anyLines, decode: 1 }, { ...anyLines, maxLength: 0 }]) {
      await refusesArgument(() => server.readFrame(wrong(framing)));
      await refusesArgument(() => server.frames(wrong(framing)).next());
    }
    await refusesArgument(() => server.receive(() => {}, { framing: wrong(lines) }));
    await refusesArgument(() => server.receive(() => {}, wrong(anyLines)));
    for (const length of [-1, 1.5, '1', 2 ** 40]) await refusesArgument(() => server.readExactly(wrong(length)));
    for (const prefix of [undefined, {}, { size: 9 }, { size: 2, offset: -1 }, { size: 2, littleendian: true }]) {
      await refusesArgument(() => lengthPrefixed(wrong(prefix)));
    }
    for (const delimiter of ['', 10, undefined]) await refusesArgument(() => delimited(wrong(delimiter)));
    await failsWith(() => lines({ maxLength: 0 }), 'ERR_OUT_OF_RANGE');
    assert.equal(await server.readFrame(anyLines), 'untouched');
  });
});
