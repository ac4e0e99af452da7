import assert from 'node:assert/strict';
import type { InetAddress } from '@anyloop/core';
import { LOOPBACK } from '../../toolkit/context.js';
import { suite } from '../../toolkit/suite.js';
import { type UdpSocket, udp } from './helpers.js';

/** Only Linux has these without being set up. Abstract addresses are what marks it. */
const OTHER_LOOPBACKS = ['127.0.0.2', '127.0.0.3'];

async function nextSender(socket: UdpSocket): Promise<string> {
  return ((await socket.read(Buffer.alloc(8))).from as InetAddress).host;
}

export const datagramReplies = suite(
  'replies to datagrams',
  (it) => {
    for (const host of ['0.0.0.0', '::']) {
      it(`those of a socket on ${host} leave from the addresses that were asked`, async (t) => {
        const [server, client] = [await udp(t, { host }), await udp(t)];
        const asked = [...OTHER_LOOPBACKS, LOOPBACK].flatMap((each) => [each, each]);
        for (const each of asked) void client.send('?', { host: each, port: server.address.port });
        const senders = [];
        for (const _ of asked) senders.push((await server.read(Buffer.alloc(1))).from);
        // These are alike in all but their source, so a backend that merges datagrams must tell them apart by that.
        await Promise.all(senders.map((from) => server.send('!', from)));
        for (const each of asked) assert.equal(await nextSender(client), each);
        server.trySend(Buffer.from('!'), senders[0]);
        assert.equal(await nextSender(client), asked[0]);
      });
    }

    it('the same `from` is only an address to another socket', async (t) => {
      const [server, other, client] = [await udp(t, { host: '0.0.0.0' }), await udp(t), await udp(t)];
      await client.send('?', { host: OTHER_LOOPBACKS[0] as string, port: server.address.port });
      const { from } = await server.read(Buffer.alloc(1));
      assert.deepEqual(from, client.address);
      await other.send('!', from);
      assert.equal(await nextSender(client), LOOPBACK);
    });

    it('a broadcast is answered from an address of this host', { needs: ['multicast'] }, async (t) => {
      const client = await udp(t, { broadcast: true });
      for (const host of ['0.0.0.0', '::']) {
        const server = await udp(t, { host });
        void server.receive((data, from) => server.send(data, from));
        await client.send('?', { host: '127.255.255.255', port: server.address.port });
        assert.equal(await nextSender(client), LOOPBACK);
      }
    });
  },
  { needs: ['replySource', 'abstractAddresses'] },
);
