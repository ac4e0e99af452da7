import { execFile } from 'node:child_process';
import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { once } from 'node:events';
import { connect, type Socket as NetSocket } from 'node:net';
import { Duplex } from 'node:stream';
import { promisify } from 'node:util';
import { node, wrapDuplex } from '@anyloop/backend-node';
import { type InetAddress, openLoop, type Socket } from '@anyloop/core';
import { expect, onTestFinished, test } from 'vitest';

/** A socket of the backend, and a plain peer that can write and reset within one tick. */
async function withPlainPeer(): Promise<[Socket, NetSocket]> {
  const loop = openLoop(node);
  onTestFinished(() => loop.close());
  const listener = await loop.listen({ host: '127.0.0.1', port: 0 });
  const peer = connect({ ...(listener.address as InetAddress), allowHalfOpen: true });
  const [socket] = await Promise.all([listener.accept(), once(peer, 'connect')]);
  return [socket, peer.resume()];
}

test.each(['open', 'shut'])(
  'bytes and a reset that arrive together are a reset, with the write side %s',
  async (side) => {
    const [socket, peer] = await withPlainPeer();
    if (side === 'shut') await Promise.all([socket.shutdown(), once(peer, 'end')]);
    peer.write('partial');
    peer.resetAndDestroy();
    await expect(socket.receive(() => {})).rejects.toMatchObject({ code: 'ECONNRESET' });
  },
);

test('a reset while a shutdown is under way still closes the descriptor', async () => {
  const [socket, peer] = await withPlainPeer();
  socket.shutdown();
  // By now libuv has been asked, and it answers only in its next turn.
  for (let tick = 0; tick < 10; tick++) await new Promise(process.nextTick);
  await socket.reset();
  const failed = once(peer, 'error');
  const timer = setInterval(() => peer.write('anyone?'), 1);
  onTestFinished(() => clearInterval(timer));
  expect(await failed).toMatchObject([{ code: expect.stringMatching(/EPIPE|ECONNRESET/) }]);
});

test('one-byte chunks meet back-pressure early, and all arrive in order', async () => {
  const total = 50_000;
  let made = 0;
  const drip = new Duplex({
    readableHighWaterMark: 1,
    read() {
      this.push(made < total ? Buffer.of(made++ % 251) : null);
    },
  });
  const socket = wrapDuplex(drip);
  onTestFinished(() => socket.reset());
  await Promise.race([once(drip, 'pause'), once(drip, 'end')]);
  expect(made).toBeLessThan(2000);
  const got: number[] = [];
  const buffer = Buffer.alloc(700);
  while (got.length < total) got.push(...buffer.subarray(0, await socket.read(buffer)));
  expect(got.every((byte, index) => byte === index % 251)).toBe(true);
});

test('the input of a connection stays in the kernel until it is accepted', async () => {
  const loop = openLoop(node);
  onTestFinished(() => loop.close());
  const [near, far] = await loop.pair();
  const listener = await loop.listen({ host: '127.0.0.1', port: 0 });
  const arrival = new Promise<NetSocket>((resolve) => {
    const note = (message: unknown) => resolve((message as { socket: NetSocket }).socket);
    subscribe('net.server.socket', note);
    onTestFinished(() => void unsubscribe('net.server.socket', note));
  });
  await (await loop.connect(listener.address)).write('early');
  const waiting = await arrival;
  // Each of these takes Node through a poll, in which it would have read.
  for (let trip = 0; trip < 3; trip++) await Promise.all([near.write('x'), far.read(Buffer.alloc(1))]);
  expect(waiting.bytesRead).toBe(0);
  expect(await (await listener.accept()).read(Buffer.alloc(9))).toBe(5);
});

test('anyloop falls back to it under --no-addons, and says why', async () => {
  const source = `
    import { createLoop, probeBackends } from 'anyloop';
    const loop = createLoop();
    const [near, far] = await loop.pair();
    await near.write('ping');
    const count = await far.read(Buffer.alloc(8));
    const unexplained = probeBackends().filter(({ available, reason }) => available || !reason);
    console.log(loop.backend, count, unexplained.map(({ name }) => name).join());`;
  const options = { cwd: new URL('../../..', import.meta.url), env: { ...process.env, ANYLOOP_BACKEND: '' } };
  const args = ['--no-addons', '--input-type=module', '--eval', source];
  expect((await promisify(execFile)(process.execPath, args, options)).stdout).toBe('node 4 node\n');
});
