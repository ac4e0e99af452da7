import assert from 'node:assert/strict';
import type { InetAddress } from '@anyloop/core';
import { BAD_ARGUMENT, rejectsWith, throwsWith } from '../../toolkit/assertions.js';
import { assertWholePattern, pattern } from '../../toolkit/bytes.js';
import { LOOPBACK } from '../../toolkit/context.js';
import { program } from '../../toolkit/guests.js';
import { suite } from '../../toolkit/suite.js';
import { closedAddress, next, nextTexts, udp, udpPair } from './helpers.js';

const LARGEST = 65_507;

const sendAndExit = program<InetAddress>('send a datagram and exit', async (t, to) => {
  const socket = await udp(t);
  void socket.send('last words', to);
  process.on('exit', () => void socket.send('and after them', to));
  process.exit(0);
});

const failUnawaited = program('leave failing sends unawaited', async (t) => {
  const socket = await udp(t);
  void socket.send('a', { host: LOOPBACK, port: 0 });
  await socket.close();
  void socket.send('a', socket.address);
});

export const datagramSending = suite(
  'sending datagrams',
  (it) => {
    it('three empty datagrams and a full one are four deliveries', async (t) => {
      const [sender, receiver] = await udpPair(t);
      for (const data of ['', Buffer.alloc(0), '', 'full']) void sender.send(data, receiver.address);
      assert.deepEqual(await nextTexts(receiver, 4), ['', '', '', 'full']);
      assert.equal(t.loop.metrics().operations.datagramsIn, 4);
      assert.equal(t.loop.metrics().operations.datagramsOut, 4);
    });

    it('a burst keeps its bounds and order, whatever the sizes and peers', async (t) => {
      const sender = await udp(t);
      const receivers = await udpPair(t);
      const sizes = [
        ...Array(60).fill(1200),
        700,
        1200,
        1200,
        0,
        1200,
        1201,
        1,
        1,
        1,
        9000,
        9000,
        ...Array(70).fill(8),
      ];
      const expected: Buffer[][] = [[], []];
      for (const [index, size] of sizes.entries()) {
        const peer = index % 23 === 22 ? 1 : 0;
        const data = pattern(size, index);
        expected[peer]?.push(data);
        void sender.send(data, receivers[peer].address);
        // Half a burst fits the smallest default receive buffer.
        if (index % 36 < 35 && index < sizes.length - 1) continue;
        for (const [which, receiver] of receivers.entries()) {
          for (const sent of expected[which]?.splice(0) ?? []) assert.deepEqual(await next(receiver), sent);
        }
      }
    });

    it('the largest datagram arrives whole', async (t) => {
      const sizes = t.capabilities.bufferSizes ? { sendBufferSize: 131_072, receiveBufferSize: 131_072 } : {};
      const [sender, receiver] = await udpPair(t, sizes);
      await sender.send(pattern(LARGEST), receiver.address);
      assertWholePattern(await next(receiver), LARGEST);
    });

    it('one that is too long fails alone', async (t) => {
      const [sender, receiver] = await udpPair(t);
      const send = (data: Buffer | string) => sender.send(data, receiver.address);
      const tooLong = (size: number) => rejectsWith(send(Buffer.alloc(size)), 'EMSGSIZE');
      await Promise.all([send('a'), tooLong(LARGEST + 1), send('b'), tooLong(5_000_000), send('c')]);
      assert.deepEqual(await nextTexts(receiver, 3), ['a', 'b', 'c']);
    });

    it('the address may be changed as soon as send returns', async (t) => {
      const sender = await udp(t);
      const [first, second] = await udpPair(t);
      const to = { ...first.address };
      void sender.send('first', to);
      to.port = second.address.port;
      void sender.send('second', to);
      assert.deepEqual([await nextTexts(first), await nextTexts(second)], [['first'], ['second']]);
    });

    it('a host name is resolved, to the family of the socket', { needs: ['realHost'] }, async (t) => {
      const [sender, receiver] = await udpPair(t);
      const to = { host: 'localhost', port: receiver.address.port };
      await Promise.all(['a', 'b', 'c'].map((data) => sender.send(data, to)));
      await (await udp(t, { remote: to })).send('d');
      assert.deepEqual(await nextTexts(receiver, 4), ['a', 'b', 'c', 'd']);
      throwsWith(() => sender.trySend(Buffer.from('a'), to), 'ERR_INVALID_ARG_VALUE');
    });

    it('an aborted send is withdrawn, and transferred data fails its own send', async (t) => {
      const [sender, receiver] = await udpPair(t);
      const controller = new AbortController();
      const data = new Uint8Array(20_000);
      const aborted = sender.send('aborted', receiver.address, { signal: controller.signal });
      const detached = sender.send(data, receiver.address);
      const kept = sender.send('kept', receiver.address);
      controller.abort();
      structuredClone(data.buffer, { transfer: [data.buffer] });
      await Promise.all([rejectsWith(aborted, 'ABORT_ERR'), rejectsWith(detached, 'ERR_BUFFER_DETACHED'), kept]);
      assert.deepEqual(await nextTexts(receiver), ['kept']);
    });

    it('trySend sends at once, but does not overtake a queued send', async (t) => {
      const [sender, receiver] = await udpPair(t);
      assert.equal(sender.trySend(Buffer.from('one'), receiver.address), 3);
      const queued = sender.send('two', receiver.address);
      assert.equal(sender.trySend(Buffer.from('early'), receiver.address), null);
      await queued;
      assert.equal(sender.trySend(Buffer.alloc(0), receiver.address), 0);
      assert.deepEqual(await nextTexts(receiver, 3), ['one', 'two', '']);
    });

    it('close sends what is queued', async (t) => {
      const [sender, receiver] = await udpPair(t);
      await Promise.all([sender.send('goodbye', receiver.address), sender.close()]);
      assert.deepEqual(await nextTexts(receiver), ['goodbye']);
    });

    it('a wrong destination or wrong data names its cause', async (t) => {
      const socket = await udp(t);
      await socket.send('a', socket.address);
      await rejectsWith(socket.send('a'), 'EDESTADDRREQ');
      await rejectsWith(socket.send('a', { host: '::1', port: 9 }), 'EAFNOSUPPORT');
      await rejectsWith(socket.send('a', { path: 'socket' }), 'EAFNOSUPPORT');
      await rejectsWith(socket.send('a', { host: LOOPBACK, port: 0 }), 'EINVAL');
      for (const to of [9, null, {}, { host: LOOPBACK, port: 65_536 }, { host: LOOPBACK, port: '9' }]) {
        await rejectsWith(socket.send('a', to as never), ...BAD_ARGUMENT);
      }
      await rejectsWith(socket.send(1 as never, socket.address), ...BAD_ARGUMENT);
    });

    it('a connected socket talks to its peer alone', async (t) => {
      const [peer, stranger] = await udpPair(t);
      const socket = await udp(t, { remote: peer.address });
      await stranger.send('stranger', socket.address);
      await peer.send('peer', socket.address);
      const { from } = await socket.read(Buffer.alloc(10));
      assert.deepEqual(from, peer.address);
      await Promise.all([socket.send('plain'), socket.send('to from', from)]);
      assert.deepEqual(await nextTexts(peer, 2), ['plain', 'to from']);
      await rejectsWith(socket.send('a', stranger.address), 'EISCONN');
    });

    it('a connected socket learns that nobody is there', { lacks: ['silentRefusals'] }, async (t) => {
      const gone = await udp(t);
      const socket = await udp(t, { remote: gone.address });
      await gone.close();
      await Promise.all([rejectsWith(socket.read(Buffer.alloc(1)), 'ECONNREFUSED'), socket.send('anyone?')]);
      const successor = await udp(t, gone.address);
      const [texts] = await Promise.all([nextTexts(socket), successor.send('back', socket.address)]);
      assert.deepEqual(texts, ['back']);
    });

    it('sending to a closed port does not disturb an unconnected socket', async (t) => {
      const [socket, peer] = await udpPair(t);
      const nobody = await closedAddress(t);
      const receiving = socket.receive((data, from) => socket.send(data, from));
      for (const text of ['a', 'b', 'c']) {
        await socket.send('anyone?', nobody);
        await peer.send(text, socket.address);
        assert.deepEqual(await nextTexts(peer), [text]);
      }
      await Promise.all([receiving, socket.close()]);
    });

    it('process.exit() sends what is queued', { guests: true }, async (t) => {
      const receiver = await udp(t);
      await t.spawn(sendAndExit, receiver.address).finished();
      assert.deepEqual(await nextTexts(receiver, 2), ['last words', 'and after them']);
    });

    it('an unawaited send that cannot reach its receiver does not end the process', { guests: true }, async (t) => {
      await t.spawn(failUnawaited, undefined).finished();
    });
  },
  { needs: ['datagrams'] },
);
