import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { BAD_ARGUMENT, rejectsWith, throwsWith, track } from '../../toolkit/assertions.js';
import { assertWholePattern, KIB, pattern } from '../../toolkit/bytes.js';
import { LOOPBACK } from '../../toolkit/context.js';
import { suite } from '../../toolkit/suite.js';
import { LONGEST_UNIX_DATAGRAM, next, nextTexts, udp, udpPair } from './helpers.js';

/** From the range that is set aside for private use. It is sent on the loopback interface alone. */
const GROUP = '239.255.41.7';

export const datagramAddresses = suite(
  'datagram addresses',
  (it) => {
    it('a port is taken until its socket is closed', async (t) => {
      const first = await udp(t);
      const error = await rejectsWith(udp(t, first.address), 'EADDRINUSE');
      assert.deepEqual([error.syscall, error.address, error.port], ['bind', LOOPBACK, first.address.port]);
      await first.close();
      assert.deepEqual((await udp(t, first.address)).address, first.address);
      assert.equal(t.loop.metrics().open.datagram, 1);
    });

    it('wrong options are refused', async (t) => {
      await rejectsWith(t.loop.bind({ port: 0 } as never), ...BAD_ARGUMENT);
      const wrong = [{ ttl: 0 }, { ttl: 256 }, { ecn: 4 }, { broadcast: 1 }, { multicastInterface: 'eth0' }];
      const socket = await udp(t);
      for (const options of wrong) throwsWith(() => socket.setOptions(options as never), ...BAD_ARGUMENT);
      for (const options of [...wrong, { remote: { host: LOOPBACK, port: 0 } }, { reusePort: 'yes' }]) {
        await rejectsWith(udp(t, options as never), ...BAD_ARGUMENT);
      }
      throwsWith(() => socket.join(LOOPBACK), ...BAD_ARGUMENT);
    });

    it('a hop limit of 1 still reaches this host', async (t) => {
      const socket = await udp(t, { ttl: 200 });
      socket.setOptions({ ttl: 1 });
      await socket.send('near', socket.address);
      assert.deepEqual(await nextTexts(socket), ['near']);
    });

    it('IPv6 works as IPv4 does', { needs: ['realHost'] }, async (t) => {
      const [sender, receiver] = await udpPair(t, { host: '::1', ttl: 1 });
      for (const text of 'abc') void sender.send(text, receiver.address);
      assert.deepEqual((await receiver.read(Buffer.alloc(1))).from, { host: '::1', port: sender.address.port });
      assert.deepEqual(await nextTexts(receiver, 2), ['b', 'c']);
    });

    it('a socket on :: answers both families', { needs: ['realHost'] }, async (t) => {
      const server = await udp(t, { host: '::' });
      void server.receive((_data, from) => server.send('host' in from ? from.host : '', from));
      for (const [host, seenAs] of Object.entries({ [LOOPBACK]: `::ffff:${LOOPBACK}`, '::1': '::1' })) {
        const client = await udp(t, { host });
        await client.send('who am I?', { host, port: server.address.port });
        assert.deepEqual(await nextTexts(client), [seenAs]);
        await server.send('unasked', client.address);
        assert.deepEqual(await nextTexts(client), ['unasked']);
      }
    });

    it('sockets that ask for it share a port', { needs: ['reusePort'] }, async (t) => {
      const { address } = await udp(t, { reusePort: true });
      assert.deepEqual((await udp(t, { ...address, reusePort: true })).address, address);
    });

    it('every member of a multicast group hears it, until it leaves', { needs: ['multicast'] }, async (t) => {
      const first = await udp(t, { host: '0.0.0.0', reuseAddress: true });
      const members = [first, await udp(t, { ...first.address, reuseAddress: true })];
      const sender = await udp(t, { multicastInterface: LOOPBACK, multicastLoopback: true, multicastTtl: 0 });
      const group = { host: GROUP, port: first.address.port };
      for (const member of members) member.join(GROUP, LOOPBACK);
      await Promise.all([sender.send('one', group), sender.send('two', group)]);
      for (const member of members) assert.deepEqual(await nextTexts(member, 2), ['one', 'two']);
      for (const member of members) member.leave(GROUP, LOOPBACK);
      await sender.send('unheard', group);
      await t.quiet();
      assert.equal(first.tryRead(Buffer.alloc(1)), null);
      throwsWith(() => first.join('ff02::1'), 'EAFNOSUPPORT');
    });

    it('ECN marks arrive with each datagram, on both families', { needs: ['ecn', 'realHost'] }, async (t) => {
      for (const host of [LOOPBACK, '::1']) {
        const [sender, receiver] = await udpPair(t, { host, ecn: 0 });
        for (const ecn of [2, 1, 0]) {
          sender.setOptions({ ecn });
          for (const text of 'ab') void sender.send(text, receiver.address);
        }
        for (const ecn of [2, 2, 1, 1, 0, 0]) assert.equal((await receiver.read(Buffer.alloc(1))).from.ecn, ecn);
      }
    });

    it('ECN is refused where it is missing', { lacks: ['ecn'] }, async (t) => {
      await rejectsWith(udp(t, { ecn: 1 }), 'ENOTSUP');
    });

    it('multicast is refused where it is missing', { lacks: ['multicast'] }, async (t) => {
      const socket = await udp(t);
      throwsWith(() => socket.join(GROUP), 'ENOTSUP');
      throwsWith(() => socket.setOptions({ broadcast: true }), 'ENOTSUP');
    });

    it('paths are refused where they are missing', { lacks: ['unixDatagrams'] }, async (t) => {
      await rejectsWith(t.loop.bind({ path: t.socketPath() }), 'ENOTSUP');
    });
  },
  { needs: ['datagrams'] },
);

export const unixDatagrams = suite(
  'Unix datagrams',
  (it) => {
    it('they carry more than UDP can, name their sender, and leave no file', async (t) => {
      const [here, there] = [{ path: t.socketPath('here') }, { path: t.socketPath('there') }];
      const server = await t.loop.bind(there);
      const client = await t.loop.bind({ ...here, remote: there });
      void server.receive((data, from) => server.send(data, from));
      for (const size of [0, LONGEST_UNIX_DATAGRAM, 1]) {
        await client.send(pattern(size));
        assertWholePattern(await next(client, 128 * KIB), size);
      }
      await rejectsWith(server.send('a', { path: t.socketPath('nobody') }), 'ENOENT');
      throwsWith(() => server.setOptions({ ttl: 1 }), 'ENOTSUP');
      await Promise.all([server.close(), client.close()]);
      if (t.capabilities.realHost) assert.ok(!existsSync(here.path) && !existsSync(there.path));
    });

    it('an abstract address works as a path does', { needs: ['abstractAddresses'] }, async (t) => {
      const address = { path: `\0anyloop-${randomUUID()}` };
      const socket = await t.loop.bind(address);
      await socket.send('a', address);
      assert.deepEqual((await socket.read(Buffer.alloc(1))).from, address);
    });

    for (const kind of ['connected', 'unconnected']) {
      it(`a slow receiver slows a sender that is ${kind}, and loses nothing`, { needs: ['realHost'] }, async (t) => {
        const receiver = await t.loop.bind({ path: t.socketPath('receiver') });
        const remote = kind === 'connected' ? receiver.address : undefined;
        const sender = await t.loop.bind({ path: t.socketPath('sender'), remote });
        const datagrams = Array.from({ length: 300 }, (_, index) =>
          pattern(Math.min(16 * KIB, LONGEST_UNIX_DATAGRAM), index),
        );
        const sending = track(Promise.all(datagrams.map((data) => sender.send(data, receiver.address))));
        await t.quiet();
        assert.equal(sending.settled, false);
        for (const data of datagrams) assert.deepEqual(await next(receiver), data);
        await sending.promise;
      });
    }

    it('a watcher does not spin while trySend finds the receiver full', { needs: ['realHost'] }, async (t) => {
      const bind = (name: string) => t.loop.bind({ path: t.socketPath(name) });
      const [receiver, sender] = [await bind('receiver'), await bind('sender')];
      const data = Buffer.from('a');
      let [sent, events] = [0, 0];
      t.loop.watch(sender, { writable: true }, () => {
        events++;
        while (sender.trySend(data, receiver.address) !== null) sent++;
      });
      await t.until(() => sent > 0);
      const [start, filled] = [t.loop.now(), sent];
      await t.quiet();
      assert.ok(events <= t.loop.now() - start + 2, `${events} events`);
      await nextTexts(receiver, filled);
      await t.until(() => sent > filled);
    });

    it('a receiver that never reads holds up only its own datagrams', { needs: ['realHost'] }, async (t) => {
      const bind = (name: string) => t.loop.bind({ path: t.socketPath(name), receiveBufferSize: 4 * KIB });
      const [stuck, other] = [await bind('stuck'), await bind('other')];
      const sender = await t.loop.bind({ path: t.socketPath('sender'), sendBufferSize: 1024 * KIB });
      const sends = Array.from({ length: 1200 }, () => sender.send('a', stuck.address));
      await sender.send('through', other.address);
      assert.deepEqual(await nextTexts(other), ['through']);
      await Promise.all([rejectsWith(sends.at(-1) as Promise<void>, 'ECANCELED'), sender.close()]);
    });
  },
  { needs: ['unixDatagrams'] },
);
