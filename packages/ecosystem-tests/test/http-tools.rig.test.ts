import { createHash, randomBytes } from 'node:crypto';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import * as http from 'node:http';
import * as http2 from 'node:http2';
import * as https from 'node:https';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Readable, Writable } from 'node:stream';
import { afterAll, describe, expect, test } from 'vitest';
import { localhost } from './support/certificates.js';
import { collect, HOST, loopOn, run, serve } from './support/network.js';

const directory = mkdtempSync(join(tmpdir(), 'anyloop-curl-'));
const [authority, upload, download] = ['ca.pem', 'upload', 'download'].map((name) => join(directory, name)) as string[];
const payload = randomBytes(5_000_000);
writeFileSync(authority, localhost.cert);
writeFileSync(upload, payload);
afterAll(() => rmSync(directory, { recursive: true }));

const digest = (bytes: Buffer) => createHash('sha256').update(bytes).digest('hex');
const echo = async (request: Readable, response: Writable) => response.end(await collect(request));
const hello = (_request: Readable, response: Writable) => response.end('hello');
type Handler = typeof hello | typeof echo;

const servers = {
  http: (handler: Handler) => http.createServer(handler),
  https: (handler: Handler) => https.createServer(localhost, handler),
  h2c: (handler: Handler) => http2.createServer(handler),
  h2: (handler: Handler) => http2.createSecureServer({ ...localhost, allowHTTP1: true }, handler),
};

describe.each(['epoll', 'uring', 'node'] as const)('real HTTP clients on %s', (backend) => {
  test.each([
    ['http', 'http', '--http1.1', '1.1'],
    ['https', 'https', '--http1.1', '1.1'],
    ['h2c', 'http', '--http2-prior-knowledge', '2'],
    ['h2', 'https', '--http2', '2'],
  ] as const)('curl uploads to and downloads from %s', async (kind, scheme, flag, version) => {
    const { port } = await serve(loopOn(backend), servers[kind](echo));
    const route = ['--noproxy', '*', '--resolve', `localhost:${port}:${HOST}`, '--cacert', authority];
    const transfer = ['--data-binary', `@${upload}`, '-o', download, '-w', '%{http_code} %{http_version}'];
    expect(await run('curl', ['-sS', flag, ...route, ...transfer, `${scheme}://localhost:${port}/`])).toBe(
      `200 ${version}`,
    );
    expect(digest(readFileSync(download))).toBe(digest(payload));
  });

  // wrk speaks HTTP/1.1 alone, which the secure HTTP/2 server also accepts.
  test.each([
    ['http', 'http'],
    ['https', 'https'],
    ['h2', 'https'],
  ] as const)('wrk gets only good answers from %s', async (kind, scheme) => {
    const { port } = await serve(loopOn(backend), servers[kind](hello));
    const report = await run('wrk', ['-t1', '-c8', '-d1s', '--timeout', '30s', `${scheme}://${HOST}:${port}/`]);
    expect(report).toMatch(/[1-9]\d* requests in/);
    expect(report).not.toMatch(/Socket errors|Non-2xx/);
  });
});
