import { once } from 'node:events';
import { connect } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { backends, exchange, startServer } from './start-server.js';

test.each(backends)('the Redis example answers a pipeline in order on %s', async (backend) => {
  const port = await startServer('redis/server.mjs', backend);
  const replies = await exchange(port, 'PING\r\nGET n\r\nSET n 41\r\nINCR n\r\nGET n\r\nGET\r\n');
  expect(String(replies)).toBe(
    "+PONG\r\n$-1\r\n+OK\r\n:42\r\n$2\r\n42\r\n-ERR wrong number of arguments for 'GET' command\r\n",
  );
});

test('a client that breaks the protocol is told why and dropped, and others are still served', async () => {
  const port = await startServer('redis/server.mjs');
  const replies = await exchange(port, 'PING\r\n*1\r\n$-5\r\nPING\r\n');
  expect(String(replies)).toBe('+PONG\r\n-ERR Protocol error: invalid bulk length\r\n');
  expect(String(await exchange(port, 'PING\r\n'))).toBe('+PONG\r\n');
});

test('a short pipeline cannot make the server queue gigabytes of replies', async () => {
  const port = await startServer('redis/server.mjs');
  await exchange(port, `*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$8000000\r\n${'v'.repeat(8e6)}\r\n`);
  const greedy = connect({ host: '127.0.0.1', port });
  onTestFinished(() => void greedy.destroy());
  greedy.write(`${'GET k\r\n'.repeat(100)}SET finished yes\r\n`);
  await once(greedy, 'readable');
  expect(String(await exchange(port, 'GET finished\r\n'))).toBe('$-1\r\n');
});
