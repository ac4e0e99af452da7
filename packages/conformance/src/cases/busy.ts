// A backend may treat a socket differently when it has been busy for a while, among others or alone. Nothing may show.
import assert from 'node:assert/strict';
import { errorCode } from '@anyloop/core';
import { latch, PEER_GONE, rejectsWith, track } from '../toolkit/assertions.js';
import { assertPattern, assertWholePattern, KIB, MIB, pattern } from '../toolkit/bytes.js';
import { chatter } from '../toolkit/connections.js';
import type { Context, Ends } from '../toolkit/context.js';
import { EventLog } from '../toolkit/events.js';
import { assertIdle, assertNoLeak } from '../toolkit/host.js';
import { assertCarries, assertRest, assertStream, congest, sendAll } from '../toolkit/situations.js';
import { readExactly, readers, readToEnd, writers } from '../toolkit/styles.js';
import { BARE_STREAM, streamSuite } from '../toolkit/suite.js';

const OTHERS = 5;

const converse = (ends: Ends, rounds?: number) => Promise.all(ends.map((socket) => chatter(socket, rounds)));

/** Keeps `ends` busy at the same time as other connections, which are then closed. */
async function converseInCompany(t: Context, ends: Ends): Promise<void> {
  const others = await Promise.all(Array.from({ length: OTHERS }, () => t.tcp()));
  await Promise.all([ends, ...others].map((pair) => converse(pair)));
  await Promise.all(others.flat().map((socket) => socket.close()));
}

async function busyTcp(t: Context): Promise<Ends> {
  const ends = await t.narrowTcp();
  await converseInCompany(t, ends);
  return ends;
}

export const busy = streamSuite('a busy socket', (it) => {
  for (const [style, reader] of Object.entries(readers)) {
    it(`gives small messages, bulk and the end to ${style}`, async (t) => {
      const [client, server] = await busyTcp(t);
      const chunks: Buffer[] = [];
      let arrival = latch();
      const reading = reader(t, server, (chunk) => chunks.push(chunk) && arrival.open());
      for (let offset = 0; offset < 100; offset++) {
        arrival = latch();
        await Promise.all([client.write(pattern(1, offset)), arrival.promise]);
      }
      await Promise.all([sendAll(client, pattern(MIB, 100)), reading]);
      assertWholePattern(Buffer.concat(chunks), MIB + 100);
    });
  }

  it('sends bulk in every style', async (t) => {
    for (const writer of Object.values(writers)) {
      const [client, server] = await busyTcp(t);
      await Promise.all([writer(t, client, pattern(MIB)).then(() => client.close()), assertStream(t, server, MIB)]);
    }
  });

  it('goes from company to being alone to bulk, and back again', async (t) => {
    const ends = await t.tcp();
    for (let round = 0; round < 3; round++) {
      await converseInCompany(t, ends);
      await converse(ends, 300);
      const [bytes] = await Promise.all([readExactly(ends[1], MIB), ends[0].write(pattern(MIB, round))]);
      assertPattern(bytes, round);
    }
  });

  it('hears of a reset in both directions', async (t) => {
    const [client, server] = await busyTcp(t);
    const { write } = await congest(t, [server, client]);
    const read = rejectsWith(server.read(Buffer.alloc(1)), 'ECONNRESET');
    await Promise.all([client.reset(), read, rejectsWith(write.promise, ...PEER_GONE)]);
  });

  it('tells closed of a reset', async (t) => {
    const [client, server] = await busyTcp(t);
    const [error] = await Promise.all([server.closed, client.reset()]);
    assert.equal(errorCode(error), 'ECONNRESET');
  });

  it('resets its peer although a read was waiting', async (t) => {
    const [client, server] = await busyTcp(t);
    track(server.read(Buffer.alloc(1)));
    await t.loop.sleep(1);
    await Promise.all([server.reset(), rejectsWith(readToEnd(t, client), 'ECONNRESET')]);
  });

  it('tells a watcher of a hangup', { needs: ['hangupEvents'] }, async (t) => {
    const [client, server] = await busyTcp(t);
    const log = new EventLog(t, server, { readable: true });
    await log.assertNotRepeating();
    await Promise.all([log.next((event) => event.hangup), client.shutdown()]);
  });

  it('can wait for room to write, and read meanwhile', async (t) => {
    const [client, server] = await busyTcp(t);
    const { write, length } = await congest(t, [server, client]);
    for (let round = 0; round < 50; round++) await assertCarries(client, server);
    await Promise.all([assertStream(t, client, length), write.promise, server.shutdown()]);
  });

  it('slows its peer, idly, while nobody reads', async (t) => {
    const [client, server] = await busyTcp(t);
    const { length } = await congest(t, [client, server]);
    await assertIdle(t);
    await Promise.all([assertStream(t, server, length), client.shutdown()]);
  });

  it('is handed over with bytes under way', { ...BARE_STREAM, needs: ['handOver', 'adopt'] }, async (t) => {
    const [client, server] = await busyTcp(t);
    const [{ fd, unread }] = await Promise.all([server.handOver(), sendAll(client, pattern(10 * KIB))]);
    const adopted = t.newLoop().adopt(fd);
    adopted.unread(unread);
    await assertStream(t, adopted, 10 * KIB);
  });

  it('ends when it is closed, and leaves nothing to the next with its number', async (t) => {
    await assertNoLeak(t, async () => {
      const [client, server] = await busyTcp(t);
      await Promise.all([server.write('goodbye'), server.close(), assertRest(t, client, 'goodbye')]);
      await client.close();
    });
    const reads = (await t.tcp()).map((socket) => track(socket.read(Buffer.alloc(KIB))));
    await t.quiet();
    assert.ok(reads.every((read) => !read.settled));
  });
});
