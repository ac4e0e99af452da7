// Needs wine and MinGW, which the rig installs, and redis-benchmark, from Debian's redis-tools.
import { execFile, spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect, type Socket } from 'node:net';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { buffer, text } from 'node:stream/consumers';
import { promisify } from 'node:util';
import type { Report } from '@anyloop/conformance';
import { beforeAll, expect, onTestFinished, test } from 'vitest';

const root = join(import.meta.dirname, '../../..');
const SLOW = 600_000;

function start(nodeArguments: string[], env = {}) {
  return spawn('scripts/node-on', ['windows', ...nodeArguments], { cwd: root, env: { ...process.env, ...env } });
}

async function run(nodeArguments: string[], input = '', env = {}) {
  const node = start(nodeArguments, env);
  node.stdin.end(input);
  const [stdout, stderr, [code]] = await Promise.all([text(node.stdout), text(node.stderr), once(node, 'exit')]);
  return { stdout, stderr, code };
}

/** Runs an example until the test ends, and gives its port. */
async function startExample(example: string): Promise<number> {
  const server = start([join('examples', example), '0']);
  const errors = text(server.stderr);
  onTestFinished(async () => {
    server.kill();
    expect(await errors).toBe('');
  });
  const [line] = await once(createInterface({ input: server.stdout }), 'line');
  expect(line).toContain('iocp');
  return Number(/port (\d+)/.exec(line)?.[1]);
}

beforeAll(async () => {
  expect(await run(['-p', 'process.platform'])).toMatchObject({ stdout: 'win32\n', code: 0 });
}, SLOW);

test('the rig relays the environment, all three streams and the exit code', async () => {
  const script = 'process.stdin.pipe(process.stdout); console.error(process.env.GREETING); process.exitCode = 3';
  const result = await run(['-e', script], 'input', { GREETING: 'hello' });
  expect(result).toEqual({ stdout: 'input', stderr: 'hello\n', code: 3 });
});

test('iocp passes the conformance kit, but for what wine gets wrong', { timeout: SLOW }, async () => {
  const faults = 'scripts/rigs/windows-faults.json';
  const kit = 'packages/conformance/bin/anyloop-conformance.js';
  const { stdout, code } = await run([kit, '--backend', 'iocp', '--json', '--rig-faults', faults]);
  const { results, capabilities, passed, excused }: Report = JSON.parse(stdout);
  expect(results.filter(({ status }) => status === 'failed')).toEqual([]);
  expect(code).toBe(0);
  expect(passed).toBeGreaterThan(400);
  expect(excused).toBe(Object.keys(JSON.parse(readFileSync(join(root, faults), 'utf8'))).length);
  const present = Object.entries(capabilities).flatMap(([name, has]) => (has ? [name] : []));
  expect(present.sort().join(' ')).toBe(
    'adopt bufferSizes datagrams descriptors handOver hangupEvents multicast nativeCompletions rawOptions realHost resetDropsInput',
  );
});

test('what is particular to Windows holds', { timeout: SLOW }, async () => {
  const { stdout, code } = await run(['packages/backend-iocp/test/windows/behaviour.mjs']);
  expect(code, stdout).toBe(0);
  expect(stdout).toMatch(/pass [1-9]/);
});

test('the addon loads in a host that is not named node.exe', async () => {
  const script = `
    const host = path.join(fs.mkdtempSync(path.join(os.tmpdir(), 'anyloop-')), 'host.exe');
    fs.copyFileSync(process.execPath, host);
    child_process.spawnSync(host, ['-p', 'require("anyloop").createLoop().backend'], { stdio: 'inherit' });
    fs.rmSync(path.dirname(host), { recursive: true, maxRetries: 10 });`;
  expect(await run(['-e', script])).toEqual({ stdout: 'iocp\n', stderr: '', code: 0 });
});

test("Linux's redis-benchmark runs against the Redis example", async () => {
  const port = await startExample('redis/server.mjs');
  const redis = async (program: string, words: string) =>
    (await promisify(execFile)(program, ['-h', '127.0.0.1', '-p', String(port), ...words.split(' ')])).stdout;
  const report = await redis('redis-benchmark', '-t ping,set,get,incr -n 1000 -c 20 --csv');
  expect(report.match(/^"[A-Z_]+"/gm)).toEqual(['"PING_INLINE"', '"PING_MBULK"', '"SET"', '"GET"', '"INCR"']);
  expect(await redis('redis-cli', 'get counter:__rand_int__')).toBe('1000\n');
});

test('2,000 connections are open at once, and each gets its own bytes back', { timeout: SLOW }, async () => {
  const port = await startExample('echo/receive.mjs');
  const clients: Socket[] = [];
  while (clients.length < 2000) {
    const client = connect({ host: '127.0.0.1', port, allowHalfOpen: true });
    clients.push(client);
    // The answer shows that the server has this connection too.
    client.write('?');
    await once(client, 'readable');
    expect(String(client.read())).toBe('?');
  }
  const echoes = clients.map(async (client, index) => {
    const bytes = randomBytes(1 + index * 10);
    return bytes.equals(await buffer(client.end(bytes)));
  });
  expect(await Promise.all(echoes)).toEqual(Array(2000).fill(true));
});
