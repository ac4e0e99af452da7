import assert from 'node:assert/strict';
import { createHook } from 'node:async_hooks';
import type { Address, DatagramSocket, InetAddress } from '@anyloop/core';
import { latch, rejectsWith, throwsWith, track } from '../../toolkit/assertions.js';
import { KIB, pattern } from '../../toolkit/bytes.js';
import { type Context, LOOPBACK } from '../../toolkit/context.js';
import { program } from '../../toolkit/guests.js';
import { detach } from '../../toolkit/host.js';
import { suite } from '../../toolkit/suite.js';
import { closedAddress, LONGEST_UNIX_DATAGRAM, next, nextTexts, udp, udpPair } from './helpers.js';

const TOO_LONG = 70_000;
/** From the range that is set aside for private use. It is sent on the loopback interface alone. */
const GROUP = '239.255.41.8';

function unix(t: Context, name: string, remote?: Address): Promise<DatagramSocket> {
  return t.loop.bind({ path: t.socketPath(name), remote });
}

const sendTooMuch = program('leave a send that is too long unawaited', async (t) => {
  const socket = await udp(t);
  void socket.send(Buffer.alloc(TOO_LONG), socket.address);
});

const replyTooMuch = program('leave a reply that is too long unawaited', async (t) => {
  const socket = await udp(t);
  await socket.send('a', socket.address);
  void socket.send(Buffer.alloc(TOO_LONG), (await socket.read(Buffer.alloc(1))).from);
});

const failInHandler = program<InetAddress>('fail in a datagram handler', async (t, nobody) => {
  const server = await udp(t);
  const failed = latch();
  void server.receive(async () => {
    try {
      await t.loop.connect(nobody);
    } finally {
      failed.open();
    }
  });
  await Promise.all([server.send('a', server.address), failed.promise]);
  await t.quiet();
  await server.close();
});

export const datagramGuarantees = suite(
  'what datagram sockets promise',
  (it) => {
    it('a small datagram is copied at the call', async (t) => {
      const [sender, receiver] = await udpPair(t);
      const reused = new Uint8Array(1);
      for (const letter of 'abc') void sender.send(reused.fill(letter.charCodeAt(0)), receiver.address);
      detach(reused);
      assert.deepEqual(await nextTexts(receiver, 3), ['a', 'b', 'c']);
      await rejectsWith(sender.send(reused, receiver.address), 'ERR_BUFFER_DETACHED');
      throwsWith(() => sender.trySend(reused, receiver.address), 'ERR_BUFFER_DETACHED');
    });

    it('a timeout gives way to a datagram that arrived during a stall', { needs: ['realHost'] }, async (t) => {
      const socket = await udp(t);
      const reading = socket.read(Buffer.alloc(1), { timeout: 10 });
      socket.trySend(Buffer.from('.'), socket.address);
      for (const end = t.loop.now() + 50; t.loop.now() < end; );
      await reading;
    });

    it('each datagram has memory of its own', async (t) => {
      const [sender, receiver] = await udpPair(t);
      const seen: string[] = [];
      void receiver.receive((data) => {
        seen.push(`${data} ${data.buffer.byteLength}`);
        detach(data);
      });
      for (const text of ['one', 'two', 'three']) void sender.send(text, receiver.address);
      await t.until(() => seen.length === 3);
      assert.deepEqual(seen, ['one 3', 'two 3', 'three 5']);
    });

    it('a misspelt setting is named', async (t) => {
      const socket = await udp(t);
      const errors = [
        await rejectsWith(udp(t, { reuseport: true } as never), 'ERR_INVALID_ARG_VALUE'),
        throwsWith(() => socket.setOptions({ multicastTTL: 1 } as never), 'ERR_INVALID_ARG_VALUE'),
        await rejectsWith(socket.receive(Boolean, { onerror() {} } as never), 'ERR_INVALID_ARG_VALUE'),
      ];
      assert.match(errors.join(), /reuseport.*multicastTTL.*onerror/);
    });

    it('closing waits for the lookup of a name that was sent to', { needs: ['realHost'] }, async (t) => {
      const [sender, receiver] = await udpPair(t);
      void sender.send('named', { host: 'localhost', port: receiver.address.port });
      await sender.close();
      assert.deepEqual(await nextTexts(receiver), ['named']);
    });

    it('an IPv4 socket takes an address as an IPv6 socket reported it', { needs: ['realHost'] }, async (t) => {
      const [client, other, dual] = [...(await udpPair(t)), await udp(t, { host: '::' })];
      await client.send('?', { host: LOOPBACK, port: dual.address.port });
      const { from } = await dual.read(Buffer.alloc(1));
      await other.send('sent', from);
      await (await udp(t, { remote: from })).send('connected', from);
      assert.deepEqual(await nextTexts(client, 2), ['sent', 'connected']);
    });

    it('a socket on :: joins an IPv4 group', { needs: ['multicast', 'abstractAddresses'] }, async (t) => {
      // Abstract addresses mark Linux. Other systems have other rules for this.
      const member = await udp(t, { host: '::' });
      const sender = await udp(t, { multicastInterface: `::ffff:${LOOPBACK}`, multicastTtl: 0 });
      member.join(GROUP, LOOPBACK);
      void member.receive((data, from) => member.send(data, from));
      await sender.send('heard', { host: GROUP, port: member.address.port });
      assert.deepEqual(await nextTexts(sender), ['heard']);
      member.leave(`::ffff:${GROUP}`, `::ffff:${LOOPBACK}`);
    });

    it('an unawaited send that fails through no peer is an unhandled rejection', { guests: true }, async (t) => {
      const { code, errors } = await t.spawn(sendTooMuch, undefined).exited;
      assert.notEqual(code, 0);
      assert.match(errors, /EMSGSIZE/);
    });

    it('an unawaited reply ends nothing, however it fails', { guests: true }, async (t) => {
      await t.spawn(replyTooMuch, undefined).finished();
    });

    it("a handler's failure to reach another server is printed", { guests: true }, async (t) => {
      const { code, errors } = await t.spawn(failInHandler, await closedAddress(t)).exited;
      assert.equal(code, 0);
      assert.match(errors, /ECONNREFUSED/);
    });

    it("a receive's async context is destroyed after its last handler", { needs: ['realHost'] }, async (t) => {
      const socket = await udp(t);
      const live = new Set<number>();
      const hook = createHook({
        init: (id, type) => void (type === 'anyloop' && live.add(id)),
        destroy: (id) => void live.delete(id),
      }).enable();
      t.defer(() => hook.disable());
      const [started, finish] = [latch(), latch()];
      void socket.receive(() => {
        started.open();
        return finish.promise;
      });
      const contexts = [...live];
      await Promise.all([socket.send('a', socket.address), started.promise]);
      await socket.close();
      await t.quiet();
      assert.ok(contexts.every((id) => live.has(id)));
      finish.open();
      await t.until(() => !contexts.some((id) => live.has(id)));
    });
  },
  { needs: ['datagrams'] },
);

export const slowReceivers = suite(
  'slow receivers of Unix datagrams',
  (it) => {
    it('closing waits for a receiver that keeps reading', async (t) => {
      const receiver = await unix(t, 'receiver');
      const sender = await unix(t, 'sender', receiver.address);
      const size = Math.min(16 * KIB, LONGEST_UNIX_DATAGRAM);
      const datagrams = Array.from({ length: 100 }, (_, index) => pattern(size, index));
      for (const data of datagrams) void sender.send(data);
      const closing = sender.close();
      for (const data of datagrams) assert.deepEqual(await next(receiver), data);
      await closing;
    });

    it('a watched socket gets no more events while its close waits for one', async (t) => {
      const [stuck, sender] = [await unix(t, 'stuck'), await unix(t, 'sender')];
      t.loop.watch(sender, { readable: true }, () => {});
      const data = Buffer.alloc(Math.min(16 * KIB, LONGEST_UNIX_DATAGRAM));
      for (let count = 0; count < 100; count++) void sender.send(data, stuck.address);
      await t.quiet();
      const closing = sender.close();
      const before = t.loop.metrics().batches.events;
      await stuck.send('never read', sender.address);
      await t.quiet();
      assert.equal(t.loop.metrics().batches.events, before);
      await Promise.all([stuck.close(), closing]);
    });

    it('the sends that wait for one are bounded', async (t) => {
      const [stuck, sender] = [await unix(t, 'stuck'), await unix(t, 'sender')];
      const data = Buffer.alloc(LONGEST_UNIX_DATAGRAM);
      // One turn's sends are never refused, since the receiver has not had its chance. These are about 100 MB.
      const burst = Array.from({ length: (100_000 * KIB) / data.length }, () => sender.send(data, stuck.address));
      const last = track(burst.at(-1) as Promise<void>);
      await t.quiet();
      assert.equal(last.settled, false);
      await rejectsWith(sender.send(data, stuck.address), 'ENOBUFS');
      await stuck.close();
      await rejectsWith(last.promise, 'ENOENT', 'ECONNREFUSED');
    });

    it('one that never reads its answers does not keep a server from hearing others', async (t) => {
      const server = await unix(t, 'server');
      const [deaf, other] = [await unix(t, 'deaf', server.address), await unix(t, 'other', server.address)];
      const heard = latch();
      void server.receive((data, from) => (data.length > 1 ? heard.open() : server.send(data, from)));
      await Promise.all(Array.from({ length: 1700 }, () => deaf.send('a')));
      await Promise.all([other.send('hello'), heard.promise]);
      await deaf.close();
    });
  },
  { needs: ['unixDatagrams', 'realHost'] },
);
