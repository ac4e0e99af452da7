import { realpathSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { createLoop } from 'anyloop';
import { expect, onTestFinished, test } from 'vitest';
import { respond } from '../static-files/respond.mjs';
import { LARGE, serveSite } from './site.js';
import { backends, exchange } from './start-server.js';

const get = (target: string) => `GET ${target} HTTP/1.1\r\n\r\n`;
const statuses = async (port: number, request: string) =>
  [...String(await exchange(port, request)).matchAll(/HTTP\/1\.1 (\d+)/g)].map((match) => Number(match[1]));

test.each(backends)('serves files, indexes and heads on %s', async (backend) => {
  const { url } = await serveSite(backend);
  const pages = { '/': 'home', '/sub': 'sub', '/größe 1.txt?query': 'text', '/empty': '' };
  for (const [path, text] of Object.entries(pages)) expect(await (await fetch(url + path)).text()).toBe(text);
  expect(LARGE.equals(Buffer.from(await (await fetch(`${url}/large.bin`)).arrayBuffer()))).toBe(true);
  const { headers } = await fetch(url, { method: 'HEAD' });
  expect([headers.get('content-type'), headers.get('content-length')]).toEqual(['text/html; charset=utf-8', '4']);
});

test('serves nothing that is hidden or outside its folder', async () => {
  const { port, root } = await serveSite();
  symlinkSync(join(root, '../site-private.txt'), join(root, 'link'));
  const targets = ['/.env', '/../site-private.txt', '/..%2fsite-private.txt', '/%2e%2e%2f', '/link', '/empty/x'];
  expect(await statuses(port, targets.map(get).join(''))).toEqual(targets.map(() => 404));
});

test('tells nothing of the folders around its own', async () => {
  const { port } = await serveSite();
  expect(await statuses(port, get('/..%2fsite/index.html') + get('/..%2fother/index.html'))).toEqual([404, 404]);
});

test('a response to HEAD is not over until its write is', async () => {
  const loop = createLoop();
  onTestFinished(() => loop.close());
  const stalled = new Error('the client never read it');
  const write = Promise.reject(stalled);
  write.catch(() => {});
  const request = { method: 'HEAD', target: '/site.ts' };
  await expect(respond(loop, realpathSync(import.meta.dirname), { write: () => write }, request)).rejects.toBe(stalled);
});

test('answers pipelined requests in order, and says what is wrong with a bad one', async () => {
  const { port } = await serveSite();
  expect(await statuses(port, ['/', '/%zz', '/%00', '/missing', '/'].map(get).join(''))).toEqual([
    200, 400, 400, 404, 200,
  ]);
  expect(await statuses(port, `POST / HTTP/1.1\r\nContent-Length: 18\r\n\r\n${get('/')}`)).toEqual([405]);
  expect(await statuses(port, 'nonsense\r\n\r\n')).toEqual([400]);
  expect(await statuses(port, get(`/${'a'.repeat(20_000)}`))).toEqual([431]);
});
