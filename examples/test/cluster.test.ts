import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { connect } from 'node:net';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { createLoop } from 'anyloop';
import { expect, onTestFinished, test } from 'vitest';
import { backends, exchange } from './start-server.js';

const sharing = backends.filter((backend) => backend !== 'node' && backend !== 'iocp');

test.each(sharing)('on %s, workers share a listener and are replaced without losing a client', async (backend) => {
  const env = { ...process.env, ANYLOOP_BACKEND: backend };
  const primary = spawn(process.execPath, [join(import.meta.dirname, '../all-cores/cluster.mjs'), '0', '2'], { env });
  onTestFinished(() => void primary.kill('SIGKILL'));
  const [errors, exited] = [text(primary.stderr), once(primary, 'exit')];
  const lines = createInterface({ input: primary.stdout })[Symbol.asyncIterator]();
  const port = Number(/port (\d+)/.exec((await lines.next()).value)?.[1]);

  /** Keeps clients coming until each of these workers has answered one. */
  async function reach(...ids: number[]) {
    for (const missing = new Set(ids); missing.size > 0; ) {
      for (const reply of await Promise.all(Array.from({ length: 8 }, () => exchange(port, 'hello')))) {
        expect(String(reply)).toMatch(/^worker \d\nhello$/);
        missing.delete(Number(String(reply)[7]));
      }
    }
  }

  await reach(1, 2);
  const early = connect({ host: '127.0.0.1', port, allowHalfOpen: true });
  await once(early, 'readable');
  primary.kill('SIGHUP');
  await reach(3, 4);
  expect((await lines.next()).value).toBe('Replaced the workers');
  await reach(3, 4);
  expect(await text(early.end('still here'))).toMatch(/^worker [12]\nstill here$/);

  primary.kill('SIGTERM');
  expect([await exited, await errors]).toEqual([[0, null], '']);
});

test.runIf(sharing.length > 0)('the node backend serves an inherited listener too', async () => {
  const loop = createLoop();
  onTestFinished(() => loop.close());
  const listener = await loop.listen({ host: '127.0.0.1', port: 0 });
  const program = `require('anyloop').createLoop({ backend: 'node' }).listen({ fd: 3 }).then(async (listener) => {
    const socket = await listener.accept();
    socket.write(String(listener.address.port));
    await Promise.all([socket.close(), listener.close()]);
  })`;
  const stdio = ['ignore', 'inherit', 'inherit', listener.fd];
  const exited = once(spawn(process.execPath, ['-e', program], { cwd: import.meta.dirname, stdio }), 'exit');
  expect(Number(await exchange(listener.address.port, ''))).toBe(listener.address.port);
  expect(await exited).toEqual([0, null]);
});
