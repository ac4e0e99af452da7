import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { LARGE, serveSite } from './site.js';
import { startServer } from './start-server.js';

const run = async (command: string, ...args: string[]) =>
  (await promisify(execFile)(command, args, { encoding: 'buffer', maxBuffer: 2 * LARGE.length })).stdout;

test('curl gets files from the static file server, also through the proxy', async () => {
  const { url, port } = await serveSite();
  const curl = (...args: string[]) => run('curl', '--silent', '--fail', '--location', '--noproxy', '*', ...args);
  expect(String(await curl(`${url}/`, `${url}/sub`))).toBe('homesub');
  const proxy = await startServer('proxy.mjs', 'auto', String(port));
  expect((await curl(`http://127.0.0.1:${proxy}/large.bin`)).equals(LARGE)).toBe(true);
});

test('wrk loads the static file server without an error', async () => {
  const { url } = await serveSite();
  const report = String(await run('wrk', '--threads', '1', '--connections', '16', '--duration', '2s', url));
  expect(report).toMatch(/\b[1-9]\d* requests in/);
  expect(report).not.toMatch(/Socket errors|Non-2xx/);
});

test('dig gets answers from the DNS responder', async () => {
  const port = String(await startServer('dns/server.mjs'));
  const dig = async (...args: string[]) => String(await run('dig', '@127.0.0.1', '-p', port, ...args));
  expect(await dig('+short', 'www.example.test')).toBe('192.0.2.10\n192.0.2.11\n');
  expect(await dig('missing.example.test')).toContain('status: NXDOMAIN');
});
