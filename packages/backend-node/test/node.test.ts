import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { connect, type Socket as NetSocket } from 'node:net';
import { promisify } from 'node:util';
import { node } from '@anyloop/backend-node';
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

test('a reset straight after a shutdown still closes the descriptor', async () => {
  const [socket, peer] = await withPlainPeer();
  await socket.shutdown();
  await socket.reset();
  const failed = once(peer, 'error');
  const timer = setInterval(() => peer.write('anyone?'), 1);
  onTestFinished(() => clearInterval(timer));
  expect(await failed).toMatchObject([{ code: expect.stringMatching(/EPIPE|ECONNRESET/) }]);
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
