// Whose memory is whose: a chunk is its reader's alone, and small written data is its writer's again at once.
import assert from 'node:assert/strict';
import { openSync, readFileSync } from 'node:fs';
import type { Socket } from '@anyloop/core';
import { track } from '../toolkit/assertions.js';
import { assertPattern, assertWholePattern, KIB, MIB, pattern } from '../toolkit/bytes.js';
import { connections } from '../toolkit/connections.js';
import { detach } from '../toolkit/host.js';
import { assertRest, assertStream, congest, patternFile, sendAll } from '../toolkit/situations.js';
import { readExactly, readers } from '../toolkit/styles.js';
import { BARE_STREAM, streamSuite } from '../toolkit/suite.js';

/** The most bytes that `write` promises to copy at the call. */
const SMALL = 16 * KIB;

/** A size that repeats may be read into memory that was made for it, so a shorter and a longer one follow that. */
const REPEATED = [40, 40, 40, 39, 40, 40, 41].map((count) => count * KIB);
const SIZES = [1, 64, 65, 1000, 4 * KIB, SMALL, ...REPEATED, 70 * KIB, 300 * KIB];

function assertOwnsMemory(chunk: Uint8Array): void {
  const { byteOffset, length, buffer } = chunk;
  assert.ok(byteOffset === 0 && buffer.byteLength === length, `${length} bytes lie in ${buffer.byteLength}`);
}

/** Ways to write bytes that are changed as soon as the call has returned. */
const reuses: Record<string, (socket: Socket, scratch: Buffer) => unknown> = {
  'a buffer': (socket, scratch) => socket.write(scratch),
  'a buffer with options': (socket, scratch) => socket.write(scratch, { timeout: 60_000 }),
  'an array and its parts'(socket, scratch) {
    const parts = [scratch.subarray(0, 1), scratch.subarray(1)];
    void socket.write(parts);
    parts.reverse().pop();
  },
};

/** Writes the `pattern` stream from `offset` on, out of one buffer, and gives the offset after it. */
function writeFromScratch(socket: Socket, write: (socket: Socket, scratch: Buffer) => unknown, offset = 0): number {
  const scratch = Buffer.alloc(SMALL);
  let next = offset;
  // More in all than any one turn's writes are likely to be gathered into.
  for (const size of [1, 100, 1000, ...Array(40).fill(SMALL), 1]) {
    write(socket, scratch.subarray(0, pattern(size, next).copy(scratch)));
    scratch.fill(0);
    next += size;
  }
  return next;
}

export const ownership = streamSuite('ownership', (it) => {
  for (const [kind, open] of Object.entries(connections)) {
    for (const style of ['receive', 'iteration'] as const) {
      it(`each chunk that ${style} gets from ${kind} has memory of its own, which may be transferred`, async (t) => {
        const [client, server] = await open(t);
        let [sent, received] = [0, 0];
        const reading = track<unknown>(
          readers[style](t, server, (chunk) => {
            assertOwnsMemory(chunk);
            assertPattern(chunk, received);
            received += chunk.length;
            detach(chunk);
            assert.equal(chunk.length, 0);
          }),
        );
        for (const size of SIZES) {
          void client.write(pattern(size, sent));
          sent += size;
          await t.until(() => received === sent || reading.settled);
        }
        await Promise.all([client.close(), reading.promise]);
      });
    }
  }

  it('what a read left, and what was unread, come as chunks with memory of their own', async (t) => {
    const [client, server] = await t.tcp();
    await sendAll(client, pattern(5000));
    await server.readable();
    server.unread((await readExactly(server, 10)).subarray(3));
    await readExactly(server, 2);
    const chunks: Buffer[] = [];
    await server.receive((chunk) => {
      assertOwnsMemory(chunk);
      chunks.push(Buffer.from(chunk));
      detach(chunk);
    });
    assert.deepEqual(Buffer.concat(chunks), pattern(4995, 5));
  });

  it("a byte stream may take one connection's chunk, and the others' stay", { needs: ['realHost'] }, async (t) => {
    const pairs = [await t.tcp(), await t.tcp(), await t.tcp()];
    const firstChunks = pairs.map(([, server]) => server[Symbol.asyncIterator]().next());
    for (const [client] of pairs) void client.write('x');
    const [taken, ...others] = (await Promise.all(firstChunks)).map(({ value }) => value);
    new ReadableStream({ type: 'bytes', start: (controller) => controller.enqueue(taken) });
    assert.deepEqual(others.map(String), ['x', 'x']);
  });

  it("handOver's unread bytes have memory of their own", {
    ...BARE_STREAM,
    needs: ['handOver', 'adopt'],
  }, async (t) => {
    const [, server] = await t.tcp();
    for (const text of ['two', 'one ']) server.unread(Buffer.from(text));
    const { fd, unread } = await server.handOver();
    t.loop.adopt(fd);
    assertOwnsMemory(unread);
    assert.equal(Buffer.from(unread).toString(), 'one two');
  });

  for (const [form, write] of Object.entries(reuses)) {
    it(`${form} of up to 16 KiB may be reused at once`, async (t) => {
      for (const open of Object.values(connections)) {
        const [client, server] = await open(t);
        const length = writeFromScratch(client, write);
        await Promise.all([client.close(), assertStream(t, server, length)]);
      }
    });

    it(`${form} of up to 16 KiB may be reused at once behind a blocked write`, async (t) => {
      const { writer, reader, length } = await congest(t);
      const total = writeFromScratch(writer, write, length);
      await Promise.all([writer.close(), assertStream(t, reader, total)]);
    });
  }

  it('the small parts of a large array may be reused at once', async (t) => {
    const [client, server] = await t.narrowTcp();
    const [head, tail] = [pattern(10), pattern(SMALL, MIB + 10)];
    void client.write([head, pattern(MIB, 10), tail]);
    for (const part of [head, tail]) part.fill(0);
    await Promise.all([client.close(), assertStream(t, server, MIB + 10 + SMALL)]);
  });

  it('a small buffer may be transferred as soon as it is written', async (t) => {
    const [client, server] = await t.tcp();
    const bytes = new Uint8Array(pattern(1000));
    const write = client.write(bytes);
    detach(bytes);
    await Promise.all([write, client.shutdown(), assertStream(t, server, 1000)]);
  });

  it('a small buffer that is written to a file may be reused at once', {
    ...BARE_STREAM,
    needs: ['adopt', 'realHost'],
  }, async (t) => {
    const output = t.loop.adopt(openSync(t.path('output'), 'w'));
    const length = writeFromScratch(output, (socket, scratch) => socket.write(scratch));
    await output.close();
    assertWholePattern(readFileSync(t.path('output')), length);
  });

  it('a small buffer that goes with descriptors may be reused at once', {
    ...BARE_STREAM,
    needs: ['descriptorPassing', 'descriptors'],
  }, async (t) => {
    const [sender, receiver] = await t.pair();
    const scratch = Buffer.from('first');
    const sending = sender.sendDescriptors(scratch, [receiver.fd]);
    scratch.fill('?');
    await Promise.all([sending, sender.shutdown(), assertRest(t, receiver, 'first')]);
  });

  for (const [kind, open] of Object.entries(connections)) {
    it(`a file may be overwritten once sendFile to ${kind} has resolved`, async (t) => {
      const [client, server] = await open(t);
      const file = await patternFile(t, 4 * KIB);
      await client.sendFile(file);
      await file.write(Buffer.alloc(4 * KIB, 'for the next client'), 0);
      await Promise.all([client.close(), assertStream(t, server, 4 * KIB)]);
    });
  }
});
