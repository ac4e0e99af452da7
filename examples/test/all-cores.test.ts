import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { connect } from 'node:net';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { createLoop } from 'anyloop';
import { describe, expect, onTestFinished, test } from 'vitest';
import { backends, exchange } from './start-server.js';

const modes = backends.flatMap((backend) => {
  const loop = createLoop({ backend });
  loop.close();
  const { reusePort, handOver } = loop.capabilities;
  return [
    ...(reusePort ? [{ backend, mode: 'share it', flags: [] }] : []),
    ...(handOver ? [{ backend, mode: 'are handed its connections', flags: ['--hand-over'] }] : []),
  ];
});

describe.each(modes)('on $backend, workers that $mode', ({ backend, mode, flags }) => {
  async function start() {
    const example = join(import.meta.dirname, '../all-cores/main.mjs');
    const env = { ...process.env, ANYLOOP_BACKEND: backend };
    const server = spawn(process.execPath, [example, '0', '--workers', '2', ...flags], { env });
    const errors = text(server.stderr);
    onTestFinished(async () => {
      server.kill('SIGKILL');
      expect(await errors).toBe('');
    });
    const lines = createInterface({ input: server.stdout })[Symbol.asyncIterator]();
    const { value: greeting } = await lines.next();
    expect(greeting).toContain(mode);
    return { server, lines, port: Number(/port (\d+)/.exec(greeting)?.[1]) };
  }

  test('all get connections, and lose no byte that was sent early', async () => {
    const { port } = await start();
    const replies = await Promise.all(Array.from({ length: 64 }, () => exchange(port, 'hello')));
    expect(new Set(replies.map(String))).toEqual(new Set(['worker 1\nhello', 'worker 2\nhello']));
  });

  // Windows has no signal that a test could send and the server catch.
  test.skipIf(process.platform === 'win32')('finish an open connection after SIGTERM, and then exit', async () => {
    const { server, lines, port } = await start();
    const exited = once(server, 'exit');
    const client = connect({ host: '127.0.0.1', port, allowHalfOpen: true });
    await once(client, 'readable');
    server.kill('SIGTERM');
    expect((await lines.next()).value).toBe('Stopping');
    expect(await text(client.end('still here'))).toMatch(/^worker \d\nstill here$/);
    expect(await exited).toEqual([0, null]);
  });
});
