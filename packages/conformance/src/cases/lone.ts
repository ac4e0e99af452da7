// A backend may treat a socket differently once it has been the only busy one for a while. Nothing may show.
import assert from 'node:assert/strict';
import type { Socket } from '@anyloop/core';
import { latch, rejectsWith, track } from '../toolkit/assertions.js';
import { assertWholePattern, KIB, pattern } from '../toolkit/bytes.js';
import type { Context } from '../toolkit/context.js';
import { EventLog } from '../toolkit/events.js';
import { assertIdle, assertNoLeak } from '../toolkit/host.js';
import { assertCarries, assertRest, assertStream, congest } from '../toolkit/situations.js';
import { readExactly, readers } from '../toolkit/styles.js';
import { suite } from '../toolkit/suite.js';
import { nextTexts, udp } from './datagrams/helpers.js';

const MESSAGES = 100;

/** Sends single bytes of the `pattern` stream, each once `arrived` says that the one before has. */
async function trickle(from: Socket, arrived: () => Promise<unknown>, count = MESSAGES): Promise<void> {
  for (const byte of pattern(count)) {
    const arrival = arrived();
    // Not `write`, with which a proactor could deliver the byte without a wake-up.
    while (from.tryWrite(Uint8Array.of(byte)) === null) await from.writable();
    await arrival;
  }
}

/** Makes `to` the only busy socket for a while. */
function keepBusy(from: Socket, to: Socket, count?: number): Promise<void> {
  return trickle(from, () => readExactly(to, 1), count);
}

async function loneTcp(t: Context): Promise<[peer: Socket, lone: Socket]> {
  const ends = await t.narrowTcp();
  await keepBusy(...ends);
  return ends;
}

export const lone = suite('a lone socket', (it) => {
  for (const [style, read] of Object.entries(readers)) {
    it(`gives every byte and then the end to ${style}`, async (t) => {
      const [client, server] = await t.tcp();
      const chunks: Buffer[] = [];
      let arrival = latch();
      const reading = read(t, server, (chunk) => {
        chunks.push(chunk);
        arrival.open();
      });
      await trickle(client, () => {
        arrival = latch();
        return arrival.promise;
      });
      await Promise.all([client.shutdown(), reading]);
      assertWholePattern(Buffer.concat(chunks), MESSAGES);
    });
  }

  it('goes on for thousands of messages', async (t) => {
    const [client, server] = await t.tcp();
    await keepBusy(client, server, 2500);
    await assertCarries(client, server);
  });

  it('hears of a reset', async (t) => {
    const [client, server] = await loneTcp(t);
    await Promise.all([rejectsWith(server.read(Buffer.alloc(1)), 'ECONNRESET'), client.reset()]);
  });

  it('tells a watcher of a hangup with the event that ends the stream', { needs: ['hangupEvents'] }, async (t) => {
    const [client, server] = await t.tcp();
    const log = new EventLog(t, server, { readable: true });
    await trickle(client, async () => {
      do await log.next();
      while (!server.tryRead(Buffer.alloc(1)));
    });
    await log.assertNotRepeating();
    const [event] = await Promise.all([log.next(), client.shutdown()]);
    assert.equal(event.hangup, true);
  });

  it('can wait for room to write, and read meanwhile', async (t) => {
    const [client, server] = await loneTcp(t);
    const { write, length } = await congest(t, [server, client]);
    await keepBusy(client, server);
    await Promise.all([assertStream(t, client, length), write.promise, server.shutdown()]);
  });

  it('uses no CPU while nobody reads what has come', async (t) => {
    const [client, server] = await loneTcp(t);
    const { length } = await congest(t, [client, server]);
    await assertIdle(t);
    await Promise.all([assertStream(t, server, length), client.shutdown()]);
  });

  it('ends when it is closed, and leaves nothing to the next with its number', async (t) => {
    await assertNoLeak(t, async () => {
      const [client, server] = await loneTcp(t);
      await server.close();
      await assertRest(t, client, '');
      await client.close();
    });
    const [client, server] = await t.tcp();
    const reads = [client, server].map((socket) => track(socket.read(Buffer.alloc(KIB))));
    await t.quiet();
    assert.ok(reads.every((read) => !read.settled));
  });

  it('is still served when many have been lone in turn, and all are busy', async (t) => {
    const pairs: [Socket, Socket][] = [];
    while (pairs.length < 12) pairs.push(await loneTcp(t));
    await Promise.all(pairs.map((ends) => keepBusy(...ends)));
  });

  it('receives datagrams again after one of its own was refused', { needs: ['datagrams'] }, async (t) => {
    const peer = await udp(t);
    const socket = await udp(t, { remote: peer.address });
    for (let count = 0; count < MESSAGES; count++)
      await Promise.all([nextTexts(socket), peer.send('.', socket.address)]);
    await peer.close();
    await Promise.all([rejectsWith(socket.read(Buffer.alloc(1)), 'ECONNREFUSED'), socket.send('anyone?')]);
    const successor = await udp(t, peer.address);
    const [texts] = await Promise.all([nextTexts(socket), successor.send('back', socket.address)]);
    assert.deepEqual(texts, ['back']);
  });
});
