import assert from 'node:assert/strict';
import { once } from 'node:events';
import { type AddressInfo, connect, createServer } from 'node:net';
import { buffer as collect } from 'node:stream/consumers';
import type { Socket } from '@anyloop/core';
import { assertPattern, assertWholePattern, KIB, MIB, pattern, seededRandom } from '../toolkit/bytes.js';
import { type Context, LOOPBACK } from '../toolkit/context.js';
import { assertIdle } from '../toolkit/host.js';
import { assertCarries, assertStream, congest, echo, sendAll, tooMuch } from '../toolkit/situations.js';
import { readExactly, readers, readToEnd, writers } from '../toolkit/styles.js';
import { streamSuite } from '../toolkit/suite.js';

/** Takes some bytes, at least one unless the stream has ended, in one of four styles. */
async function readSome(socket: Socket, style: number, size: number): Promise<Buffer> {
  const buffer = Buffer.alloc(size);
  if (style === 0) return buffer.subarray(0, await socket.read(buffer));
  if (style === 1) {
    for await (const chunk of socket) return chunk;
    return Buffer.alloc(0);
  }
  if (style === 2) {
    const chunks: Buffer[] = [];
    const enough = new AbortController();
    const take = (chunk: Buffer) => chunks.push(chunk) && enough.abort();
    await socket.receive(take, { signal: enough.signal }).catch((error) => assert.equal(error.code, 'ABORT_ERR'));
    return Buffer.concat(chunks);
  }
  for (;;) {
    const count = socket.tryRead(buffer);
    if (count !== null) return buffer.subarray(0, count);
    await socket.readable();
  }
}

async function exchange(t: Context, socket: Socket, length: number): Promise<void> {
  await Promise.all([sendAll(socket, pattern(length)), assertStream(t, socket, length)]);
}

export const streams = streamSuite('streams', (it) => {
  for (const [style, reader] of Object.entries(readers)) {
    it(`${style} gets a large stream whole`, async (t) => {
      const [client, server] = await t.narrowTcp();
      const [bytes] = await Promise.all([readToEnd(t, server, reader), sendAll(client, pattern(MIB))]);
      assertWholePattern(bytes, MIB);
    });

    it(`${style} gets bytes and an end that arrived before it began`, async (t) => {
      const [client, server] = await t.tcp();
      await sendAll(client, 'early');
      await t.quiet();
      assert.equal((await readToEnd(t, server, reader)).toString(), 'early');
    });
  }

  for (const [style, writer] of Object.entries(writers)) {
    it(`${style} sends a large stream whole`, async (t) => {
      const [client, server] = await t.narrowTcp();
      const sending = writer(t, client, pattern(MIB)).then(() => client.shutdown());
      await Promise.all([assertStream(t, server, MIB), sending]);
    });
  }

  it('reading styles may alternate in the middle of a stream', async (t) => {
    const [client, server] = await t.narrowTcp();
    const random = seededRandom(2);
    void sendAll(client, pattern(4 * MIB));
    let offset = 0;
    for (let chunk: Buffer | undefined; chunk?.length !== 0; offset += chunk.length) {
      chunk = await readSome(server, random(4), 1 + random(40 * KIB));
      assertPattern(chunk, offset);
    }
    assert.equal(offset, 4 * MIB);
  });

  it('reading styles may alternate between small messages', async (t) => {
    const [client, server] = await t.tcp();
    const random = seededRandom(3);
    for (let offset = 0; offset < 200; offset++) {
      const [chunk] = await Promise.all([readSome(server, random(4), 64), client.write(pattern(1, offset))]);
      assert.deepEqual(chunk, pattern(1, offset));
    }
  });

  it('writing styles may alternate in the middle of a stream', async (t) => {
    const [client, server] = await t.narrowTcp();
    const random = seededRandom(4);
    const styles = Object.values(writers);
    const received = readToEnd(t, server);
    let offset = 0;
    while (offset < 2 * MIB) {
      const bytes = pattern(1 + random(random(2) ? 100 : 150 * KIB), offset);
      await styles[random(styles.length)]?.(t, client, bytes);
      offset += bytes.length;
    }
    await client.shutdown();
    assertWholePattern(await received, offset);
  });

  it('bulk and small messages may alternate on one connection', async (t) => {
    const [client, server] = await t.tcp();
    const echoing = echo(server);
    for (const [offset, size] of [1, MIB, 3, 5, 300 * KIB, 1, 4096, 4097, 16 * KIB, 64 * KIB, MIB, 2].entries()) {
      const [, reply] = await Promise.all([client.write(pattern(size, offset)), readExactly(client, size)]);
      assertPattern(reply, offset);
    }
    await client.shutdown();
    assert.equal(await echoing, 'end');
  });

  it('sizes around every power of two arrive exactly', async (t) => {
    const [client, server] = await t.tcp();
    for (let power = 2; power <= 256 * KIB; power *= 2) {
      for (const size of [power - 1, power, power + 1]) {
        const [bytes] = await Promise.all([readExactly(server, size), client.write(pattern(size, power))]);
        assertPattern(bytes, power);
      }
    }
  });

  it('both directions of one socket can be saturated at once', async (t) => {
    const ends = await t.narrowTcp();
    await Promise.all(ends.map((socket) => exchange(t, socket, tooMuch(t))));
  });

  it('a peer that has half-closed gets all of a large reply, without spinning', async (t) => {
    const [server, client] = await t.narrowTcp();
    await client.shutdown();
    assert.equal(await server.receive(() => {}), 'end');
    const { length } = await congest(t, [server, client]);
    await assertIdle(t);
    await Promise.all([server.close(), assertStream(t, client, length)]);
  });

  for (const [index, side] of ['connected', 'accepted'].entries()) {
    it(`a socket that was ${side} can half-close and go on reading`, async (t) => {
      const ends = await t.tcp();
      const [first, second] = index === 0 ? ends : [ends[1], ends[0]];
      await first.shutdown();
      assert.equal(await second.read(Buffer.alloc(1)), 0);
      await assertCarries(second, first);
    });
  }

  it('hundreds of sockets that are ready at once each get their own bytes, once', async (t) => {
    const listener = await t.listen();
    void listener.serve(echo);
    const clients: Socket[] = [];
    while (clients.length < 300) clients.push(await t.loop.connect(listener.address));
    const roundTrip = async (client: Socket, index: number) => {
      const [reply] = await Promise.all([readToEnd(t, client), sendAll(client, pattern(100 + index, index))]);
      assert.deepEqual(reply, pattern(100 + index, index));
    };
    await Promise.all(clients.map(roundTrip));
    await assertIdle(t);
  });

  it('many paused receivers with bytes waiting stay idle, then resume whole', async (t) => {
    const resumers: (() => void)[] = [];
    const length = 256 * KIB;
    const transfers: Promise<void>[] = [];
    for (let index = 0; index < 40; index++) {
      const [client, server] = await t.tcp();
      const paused = new Promise<void>((resume) => resumers.push(resume));
      const chunks: Buffer[] = [];
      const receiving = server.receive((chunk) => chunks.push(chunk) && paused);
      transfers.push(receiving.then(() => assertWholePattern(Buffer.concat(chunks), length)));
      transfers.push(sendAll(client, pattern(length)));
    }
    await assertIdle(t);
    for (const resume of resumers) resume();
    await Promise.all(transfers);
  });

  it('two loops talk to each other', async (t) => {
    const listener = await t.listen();
    void listener.serve(echo);
    await exchange(t, await t.newLoop().connect(listener.address), 200 * KIB);
  });

  it('a node:net client talks to a listener', { needs: ['realHost'] }, async (t) => {
    const listener = await t.listen();
    void listener.serve(echo);
    const client = connect({ ...listener.address, allowHalfOpen: true }).end(pattern(MIB));
    t.defer(() => client.destroy());
    assertWholePattern(await collect(client), MIB);
  });

  it('a socket talks to a node:net server', { needs: ['realHost'] }, async (t) => {
    const server = createServer({ allowHalfOpen: true }, (peer) => peer.pipe(peer)).listen(0, LOOPBACK);
    t.defer(() => void server.close());
    await once(server, 'listening');
    await exchange(t, await t.loop.connect({ host: LOOPBACK, port: (server.address() as AddressInfo).port }), MIB);
  });
});
