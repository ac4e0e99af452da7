import assert from 'node:assert/strict';
import { closeSync, openSync, readFileSync, writeFileSync } from 'node:fs';
import type { PathAddress } from '@anyloop/core';
import { BAD_ARGUMENT, failsWith, refusesArgument, throwsWith } from '../toolkit/assertions.js';
import { KIB, pattern } from '../toolkit/bytes.js';
import type { Context } from '../toolkit/context.js';
import { program } from '../toolkit/guests.js';
import { assertNoLeak } from '../toolkit/host.js';
import { assertCarries, assertRest, congest } from '../toolkit/situations.js';
import { readExactly, readers, readToEnd } from '../toolkit/styles.js';
import { suite } from '../toolkit/suite.js';

// These two numbers are the same on every system.
const IPPROTO_TCP = 6;
const TCP_NODELAY = 1;

const connectAndWait = program<PathAddress>('connect and wait', async (t, address, report) => {
  const socket = await t.loop.connect(address);
  report(process.pid);
  await readToEnd(t, socket);
});

/** An open file that holds `text`. */
function fileWith(t: Context, text: string): number {
  writeFileSync(t.path(text), text);
  const fd = openSync(t.path(text), 'r');
  t.defer(() => closeSync(fd));
  return fd;
}

/** Deno's node:fs knows only the descriptors that it opened itself, so there neither step gives it the number. */
function readAndClose(t: Context, fd: number): string {
  const text = readFileSync('deno' in process.versions ? `/dev/fd/${fd}` : fd, 'utf8');
  void t.loop.adopt(fd).close();
  return text;
}

async function passingPair(t: Context) {
  const [sender, receiver] = await t.loop.pair();
  receiver.setOptions({ acceptDescriptors: true });
  return { sender, receiver };
}

export const options = suite('options', (it) => {
  it('TCP options can be changed on a live connection', async (t) => {
    const [client, server] = await t.tcp({ keepAlive: true });
    for (const settings of [{ noDelay: false }, { keepAlive: 500 }, { keepAlive: false, noDelay: true }, {}]) {
      client.setOptions(settings);
      await assertCarries(client, server);
    }
  });

  it('TCP options are harmless on a pair', async (t) => {
    const [first, second] = await t.loop.pair();
    first.setOptions({ noDelay: true, keepAlive: true });
    await assertCarries(first, second);
  });

  it('noDelay is on by default at both ends, and can be turned off', { needs: ['rawOptions'] }, async (t) => {
    for (const [settings, expected] of [[{}, true] as const, [{ noDelay: false }, false] as const]) {
      for (const socket of await t.tcp(settings)) {
        assert.equal(socket.getOption(IPPROTO_TCP, TCP_NODELAY).some(Boolean), expected);
      }
    }
  });

  it('setOption takes a number or bytes', { needs: ['rawOptions'] }, async (t) => {
    const [client] = await t.tcp();
    client.setOption(IPPROTO_TCP, TCP_NODELAY, 0);
    assert.equal(client.getOption(IPPROTO_TCP, TCP_NODELAY).some(Boolean), false);
    client.setOption(IPPROTO_TCP, TCP_NODELAY, new Uint8Array(Int32Array.of(1).buffer));
    assert.equal(client.getOption(IPPROTO_TCP, TCP_NODELAY).some(Boolean), true);
  });

  it('a wrong raw option is a coded error', { needs: ['rawOptions'] }, async (t) => {
    const [client] = await t.tcp();
    throwsWith(() => client.getOption(IPPROTO_TCP, 31_000), 'ENOPROTOOPT', 'EINVAL');
    throwsWith(() => client.setOption(IPPROTO_TCP, 31_000, 1), 'ENOPROTOOPT', 'EINVAL');
    throwsWith(() => client.getOption(IPPROTO_TCP, TCP_NODELAY, -1), ...BAD_ARGUMENT);
    throwsWith(() => client.setOption(IPPROTO_TCP, TCP_NODELAY, 'on' as never), ...BAD_ARGUMENT);
    await client.close();
    throwsWith(() => client.getOption(IPPROTO_TCP, TCP_NODELAY), 'EBADF');
  });

  it('tcpInfo gives figures in milliseconds and bytes', { needs: ['tcpInfo'] }, async (t) => {
    const [client, server] = await t.tcp();
    await assertCarries(client, server);
    const { rtt, rttVariance, retransmits, congestionWindow } = client.tcpInfo();
    assert.ok(rtt >= 0 && rtt < 1000 && rttVariance >= 0, `rtt ${rtt}, variance ${rttVariance}`);
    assert.ok(Number.isInteger(retransmits) && congestionWindow >= 500, `congestion window ${congestionWindow}`);
  });

  it('tcpInfo is ENOTSUP on a pair', { needs: ['tcpInfo'] }, async (t) => {
    const [first] = await t.loop.pair();
    throwsWith(() => first.tcpInfo(), 'ENOTSUP');
  });

  it('peerCredentials names the other process', { needs: ['peerCredentials'], guests: true }, async (t) => {
    const listener = await t.loop.listen({ path: t.socketPath() });
    const pid = await t.spawn(connectAndWait, listener.address as PathAddress).next();
    const credentials = (await listener.accept()).peerCredentials();
    assert.deepEqual({ pid, ...credentials }, { pid, uid: process.getuid?.(), gid: process.getgid?.() });
  });

  it('peerCredentials is ENOTSUP on TCP', { needs: ['peerCredentials'] }, async (t) => {
    const [client] = await t.tcp();
    throwsWith(() => client.peerCredentials(), 'ENOTSUP');
  });
});

export const passing = suite(
  'passing descriptors',
  (it) => {
    it('they arrive in order with their bytes, in every style', async (t) => {
      for (const reader of Object.values(readers)) {
        const { sender, receiver } = await passingPair(t);
        const reading = readToEnd(t, receiver, reader);
        void sender.write('a');
        void sender.sendDescriptors('b', [fileWith(t, 'one'), fileWith(t, 'two')]);
        void sender.sendDescriptors(Buffer.from('c'), [fileWith(t, 'three')]);
        await sender.close();
        assert.equal((await reading).toString(), 'abc');
        assert.deepEqual(
          receiver.takeDescriptors().map((fd) => readAndClose(t, fd)),
          ['one', 'two', 'three'],
        );
        assert.deepEqual(receiver.takeDescriptors(), []);
      }
    });

    it('they wait their turn behind a blocked write, and go once with long data', async (t) => {
      const { sender, receiver } = await passingPair(t);
      const { length } = await congest(t, [sender, receiver]);
      const sending = sender.sendDescriptors(pattern(900 * KIB), [fileWith(t, 'late')]);
      await Promise.all([readExactly(receiver, length + 900 * KIB), sending]);
      assert.deepEqual(
        receiver.takeDescriptors().map((fd) => readAndClose(t, fd)),
        ['late'],
      );
    });

    it('a passed socket can be adopted', { needs: ['descriptors'] }, async (t) => {
      const { sender, receiver } = await passingPair(t);
      const [client, server] = await t.tcp();
      await Promise.all([sender.sendDescriptors('x', [server.fd]), readExactly(receiver, 1)]);
      const [fd = -1] = receiver.takeDescriptors();
      await assertCarries(client, t.loop.adopt(fd));
    });

    for (const acceptDescriptors of [true, false]) {
      it(`those that are ${acceptDescriptors ? 'never taken' : 'not asked for'} do not leak`, async (t) => {
        const fd = fileWith(t, 'unwanted');
        await assertNoLeak(t, async () => {
          const [sender, receiver] = await t.loop.pair();
          receiver.setOptions({ acceptDescriptors });
          await Promise.all([sender.sendDescriptors('x', [fd, fd]), sender.close(), assertRest(t, receiver, 'x')]);
          await receiver.close();
        });
      });
    }

    it('empty data, a closed descriptor and TCP are refused', async (t) => {
      const { sender } = await passingPair(t);
      const [client] = await t.tcp();
      await refusesArgument(() => sender.sendDescriptors('', [fileWith(t, 'file')]));
      await failsWith(() => sender.sendDescriptors('x', [900]), 'EBADF');
      await failsWith(() => client.sendDescriptors('x', [fileWith(t, 'file')]), 'ENOTSUP');
    });
  },
  { needs: ['descriptorPassing', 'adopt', 'realHost'] },
);
