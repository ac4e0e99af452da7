// No peer, however fast or slow, makes a socket hold more than it should.
import assert from 'node:assert/strict';
import { errorCode, type Socket } from '@anyloop/core';
import { PEER_GONE, rejectsWith, track } from '../toolkit/assertions.js';
import { assertPattern, KIB, MIB, pattern } from '../toolkit/bytes.js';
import { connections } from '../toolkit/connections.js';
import type { Context } from '../toolkit/context.js';
import { assertStream, congest, patternFile, tooMuch, writeUntilFailure } from '../toolkit/situations.js';
import { readExactly, readToEnd } from '../toolkit/styles.js';
import { streamSuite } from '../toolkit/suite.js';

/** Read-ahead stops at 64 KiB, and the delivery that takes it there has at most 256 KiB. */
const READ_AHEAD = 320 * KIB;

/** What a backend that completes reads itself may have under way for all of a loop's sockets together. */
const UNDER_WAY = 12 * MIB;

function assertBounded(t: Context, ahead: number, sockets = 1): void {
  // One socket alone is held to less than a whole loop's allowance, or that would hide any growth here.
  const underWay = t.capabilities.nativeCompletions ? Math.min(UNDER_WAY, sockets * 2 * MIB) : 0;
  assert.ok(ahead <= sockets * READ_AHEAD + underWay, `${ahead} bytes were read ahead`);
}

/** Writes the `pattern` stream until the connection ends. */
function flood(socket: Socket): void {
  const pour = async () => {
    for (let offset = 0; ; offset += MIB) await socket.write(pattern(MIB, offset));
  };
  track(pour());
}

const REQUEST_SIZE = 16;
const REQUESTS = 200;

/** Parsers that take one request from whatever they get, give the rest back, and await `handle`. */
const parsers: Record<string, (socket: Socket, handle: (bytes: Buffer) => Promise<void>) => Promise<unknown>> = {
  async read(socket, handle) {
    for (const buffer = Buffer.alloc(4 * KIB); ; ) await handle(buffer.subarray(0, await socket.read(buffer)));
  },
  receive: (socket, handle) => socket.receive(handle),
  async iteration(socket, handle) {
    for await (const chunk of socket) await handle(chunk);
  },
  async tryRead(socket, handle) {
    for (const buffer = Buffer.alloc(4 * KIB); ; ) {
      const count = socket.tryRead(buffer);
      await (count === null ? socket.readable() : handle(buffer.subarray(0, count)));
    }
  },
};

/** Ways to write 64 KiB. */
const excesses: Record<string, (socket: Socket) => Promise<unknown>> = {
  bytes: (socket) => socket.write(Buffer.alloc(64 * KIB)),
  'a string': (socket) => socket.write('é'.repeat(32 * KIB)),
  'an array, with options': (socket) => socket.write(Array(64).fill(Buffer.alloc(KIB)), { timeout: 60_000 }),
  'small writes': (socket) => Promise.all(Array.from({ length: 64 }, () => socket.write(Buffer.alloc(KIB)))),
};

export const limits = streamSuite('limits', (it) => {
  for (const [style, parse] of Object.entries(parsers)) {
    it(`a parser that uses ${style} and unread still slows a flood`, async (t) => {
      const [client, server] = await t.tcp();
      flood(client);
      const enough = new Error('enough');
      let [consumed, requests] = [0, 0];
      const handle = async (bytes: Buffer) => {
        const request = bytes.subarray(0, REQUEST_SIZE);
        assertPattern(request, consumed);
        consumed += request.length;
        server.unread(bytes.subarray(request.length));
        assertBounded(t, server.bytesRead - consumed);
        if (++requests === REQUESTS) throw enough;
        await t.loop.sleep(0);
      };
      await assert.rejects(parse(server, handle), (error) => error === enough || assert.fail(error as Error));
      await Promise.all([client.reset(), server.reset()]);
    });
  }

  it('a parser that peeks at everything before each request still slows a flood', async (t) => {
    const [client, server] = await t.tcp();
    flood(client);
    const chunks = server[Symbol.asyncIterator]();
    for (let consumed = 0; consumed < 60 * REQUEST_SIZE; ) {
      for (const wanted of [0, REQUEST_SIZE]) {
        const chunk: Buffer = (await chunks.next()).value;
        server.unread(chunk.subarray(wanted));
        consumed += Math.min(wanted, chunk.length);
        await t.loop.sleep(0);
      }
      // Giving everything back may be a request for more, which is worth one delivery.
      assertBounded(t, server.bytesRead - consumed - 256 * KIB);
    }
    await Promise.all([client.reset(), server.reset()]);
  });

  it('many peers that flood after one small message cannot multiply the read-ahead', async (t) => {
    const pairs = await Promise.all(Array.from({ length: 24 }, () => t.tcp()));
    await Promise.all(pairs.map(([client, server]) => Promise.all([client.write('.'), readExactly(server, 1)])));
    const bytes = pattern(4 * MIB);
    for (const [client] of pairs) void client.write(bytes);
    for (let before = -1; before < t.loop.metrics().bytesRead; await t.quiet()) before = t.loop.metrics().bytesRead;
    assertBounded(t, t.loop.metrics().bytesRead, pairs.length);
    await Promise.all(pairs.flat().map((socket) => socket.reset()));
  });

  for (const [form, write] of Object.entries(excesses)) {
    it(`passing maxQueuedBytes with ${form} ends the connection with ENOBUFS`, async (t) => {
      const { writer, reader, write: blocked } = await congest(t);
      const receiving = writer.receive(() => {});
      writer.setOptions({ maxQueuedBytes: writer.queuedBytes + 32 * KIB });
      await Promise.all([write(writer), blocked.promise, receiving].map((wait) => rejectsWith(wait, 'ENOBUFS')));
      assert.equal(errorCode(await writer.closed), 'ENOBUFS');
      assert.equal(writer.queuedBytes, 0);
      await rejectsWith(writer.write('x'), 'ENOBUFS');
      await rejectsWith(readToEnd(t, reader), 'ECONNRESET');
    });
  }

  for (const [kind, open] of Object.entries(connections)) {
    it(`a subscriber on ${kind} that never reads is dropped at maxQueuedBytes, with no write awaited`, async (t) => {
      const [publisher, subscriber] = await open(t);
      publisher.setOptions({ maxQueuedBytes: 256 * KIB });
      const closed = track(publisher.closed);
      for (let sent = 0; !closed.settled; sent += 128 * KIB) {
        assert.ok(sent < 8 * tooMuch(t), 'The connection stays open');
        void publisher.write(Buffer.alloc(128 * KIB));
        await t.loop.sleep(0);
      }
      assert.equal(errorCode(await closed.promise), 'ENOBUFS');
      await rejectsWith(writeUntilFailure(t, subscriber), ...PEER_GONE);
    });
  }

  it('one write that the kernel leaves more than maxQueuedBytes of ends the connection', async (t) => {
    const [client] = await t.narrowTcp();
    client.setOptions({ maxQueuedBytes: 64 * KIB });
    // Windows can take one write of any size.
    const writes = [client.write(pattern(tooMuch(t))), t.quiet().then(() => client.write(pattern(tooMuch(t))))];
    await rejectsWith(Promise.all(writes), 'ENOBUFS');
  });

  it("a turn's burst that the kernel takes does not count for maxQueuedBytes", { needs: ['realHost'] }, async (t) => {
    const [client, server] = await t.tcp({ maxQueuedBytes: KIB });
    const writes = Array.from({ length: 16 }, (_, index) => client.write(pattern(500, 500 * index)));
    await Promise.all([...writes, client.shutdown(), assertStream(t, server, 8000)]);
  });

  it('a file that waits to be sent does not count for maxQueuedBytes', async (t) => {
    const [client, server] = await t.narrowTcp();
    client.setOptions({ maxQueuedBytes: 16 * KIB });
    const sending = track(client.sendFile(await patternFile(t, tooMuch(t))));
    await t.quiet();
    await Promise.all([sending.promise, client.shutdown(), assertStream(t, server, tooMuch(t))]);
  });
});
