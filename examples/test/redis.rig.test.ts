// Needs redis-cli and redis-benchmark, from Debian's redis-tools.
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { backends, startServer } from './start-server.js';

async function run(program: string, port: number, words: string): Promise<string> {
  const { stdout } = await promisify(execFile)(program, ['-h', '127.0.0.1', '-p', String(port), ...words.split(' ')]);
  return stdout.trim();
}

test.each(backends)('redis-cli and redis-benchmark work against the Redis example on %s', async (backend) => {
  const port = await startServer('redis/server.mjs', backend);
  expect(await run('redis-cli', port, 'ping')).toBe('PONG');
  expect(await run('redis-cli', port, 'set city Zürich')).toBe('OK');
  expect(await run('redis-cli', port, 'get city')).toBe('Zürich');
  expect(await run('redis-cli', port, 'incr city')).toBe('ERR value is not an integer or out of range');

  const report = await run('redis-benchmark', port, '-t ping,set,get,incr -n 1600 -P 16 -c 1 --csv');
  expect(report.match(/^"[A-Z_]+"/gm)).toEqual(['"PING_INLINE"', '"PING_MBULK"', '"SET"', '"GET"', '"INCR"']);
  expect(await run('redis-cli', port, 'get counter:__rand_int__')).toBe('1600');
});
