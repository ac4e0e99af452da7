// What is particular to Windows, and so is not in the conformance kit. It runs on a Windows Node, real or under wine.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { randomBytes, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import fs from 'node:fs';
import net from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { Worker } from 'node:worker_threads';
import { openLoop } from '@anyloop/core';
import { requireAddon } from '@anyloop/native';
import { iocp } from '../../dist/index.js';

const addon = requireAddon('iocp', fileURLToPath(new URL('../../dist', import.meta.url)), 'iocp');
const host = '127.0.0.1';
const ERROR_NOT_SUPPORTED = 50;
const ERROR_SEM_TIMEOUT = 121;
const guest = fileURLToPath(new URL('guest.mjs', import.meta.url));
const pipeName = () => `\\\\.\\pipe\\anyloop-test-${randomUUID()}`;

function it(name, body) {
  test(name, { timeout: 20_000 }, (t) => {
    const loop = openLoop(iocp);
    t.after(() => loop.close());
    return body(loop, t);
  });
}

function scratchPath(t, name) {
  const folder = fs.mkdtempSync(join(tmpdir(), 'anyloop-'));
  t.after(() => fs.rmSync(folder, { recursive: true, maxRetries: 10 }));
  return join(folder, name);
}

/** Calls `tryWrite` until the socket has stayed full for a while, and gives what it took. */
async function fill(socket) {
  const taken = [];
  for (;;) {
    const bytes = randomBytes(50_000);
    const count = socket.tryWrite(bytes);
    if (count !== null) taken.push(bytes.subarray(0, count));
    else if (await socket.writable({ timeout: 50 }).catch(() => true)) return Buffer.concat(taken);
  }
}

it('a file path names a pipe, however it is spelled, and no file is made or opened', async (loop, t) => {
  const path = scratchPath(t, 'app.sock');
  fs.writeFileSync(path, 'a file');
  await assert.rejects(loop.connect({ path }), { code: 'ENOENT' });
  const listener = await loop.listen({ path });
  listener.serve((socket) => socket.write('a pipe'));
  assert.equal(String(await buffer(await loop.connect({ path: path.replaceAll('\\', '/') }))), 'a pipe');
  await listener.close();
  assert.equal(fs.readFileSync(path, 'utf8'), 'a file');
});

it('a pipe name that is too long, or that leads out of the pipes, is refused', async (loop) => {
  await assert.rejects(loop.listen({ path: pipeName() + 'x'.repeat(256) }), { code: 'ENAMETOOLONG' });
  await assert.rejects(loop.connect({ path: '\\\\.\\pipe\\..\\NUL' }), { code: 'EINVAL' });
});

it('clients of a pipe with no free instance wait their turn, and may give up', async (loop) => {
  const listener = await loop.listen({ path: pipeName(), backlog: 1 });
  const first = await loop.connect(listener.address);
  await assert.rejects(loop.connect({ ...listener.address, timeout: 20 }), { code: 'ETIMEDOUT' });
  const others = Array.from({ length: 5 }, () => loop.connect(listener.address));
  listener.serve((socket) => socket.write('served'));
  for (const client of [first, ...others]) assert.equal(String(await buffer(await client)), 'served');
});

it('node:net talks to a pipe, and its empty writes are not the end', async (loop) => {
  const listener = await loop.listen({ path: pipeName() });
  const client = net.connect(listener.address.path);
  const received = buffer(await listener.accept());
  for (const text of ['', 'one', '', 'two']) await new Promise((resolve) => client.write(text, resolve));
  client.destroy();
  assert.equal(String(await received), 'onetwo');
});

it('what tryWrite gave a full pipe arrives although the pipe is closed at once', async (loop) => {
  const [writer, reader] = await loop.pair();
  const written = await fill(writer);
  const closing = writer.close();
  assert.ok((await buffer(reader)).equals(written));
  await closing;
});

it('two full ends of a pipe do not wait for each other to close', async (loop) => {
  const ends = await loop.pair();
  await Promise.all(ends.map(fill));
  await Promise.all(ends.map((end) => end.close()));
  assert.equal(loop.metrics().open.socket, 0);
});

it('a port that was bound on all addresses is free while its connections live on', async (loop) => {
  const listener = await loop.listen({ host: '0.0.0.0', port: 0 });
  const { port } = listener.address;
  await Promise.all([loop.connect({ host, port }), listener.accept()]);
  await assert.rejects(loop.listen({ host: '0.0.0.0', port }), { code: 'EADDRINUSE' });
  await listener.close();
  assert.equal((await loop.listen({ host: '0.0.0.0', port })).address.port, port);
});

it('nobody can take one address of a UDP port that is bound on all', async (loop) => {
  const datagrams = await loop.bind({ host: '0.0.0.0', port: 0 });
  await assert.rejects(loop.bind({ host, port: datagrams.address.port, reuseAddress: true }), { code: 'EADDRINUSE' });
});

it('a socket that another loop owns cannot be adopted, nor can a number next to it', async (loop, t) => {
  const other = openLoop(iocp);
  t.after(() => other.close());
  const { fd } = await other.connect((await loop.listen({ host, port: 0 })).address);
  assert.throws(() => loop.adopt(fd), { code: 'EBUSY' });
  assert.throws(() => loop.adopt(fd + 1), { code: 'EBADF' });
});

// Wine cannot bring the next three about, so the system's answers are made up.
it('bytes behind a closed window are unacknowledged, whatever the socket sent before it was adopted', async (loop, t) => {
  const { fd } = await (await loop.connect((await loop.listen({ host, port: 0 })).address)).handOver();
  const before = 2 ** 31 - 100;
  let state = [before, 0, 1];
  t.mock.method(addon, 'sendProgress', (_socket, progress) => progress.set(state) ?? 0);
  const driver = iocp.open({ batch: (deliver) => deliver() });
  t.after(() => driver.close());
  const channel = driver.proactor.adopt(fd);
  assert.equal(channel.send(new Uint8Array(1000), 0, 1000), 1000);
  state = [before + 300, 20, 0];
  assert.equal(channel.unacknowledged(), 720);
  state = [before + 1000, 0, 0];
  assert.equal(channel.unacknowledged(), 0);
});

it('a client that timed out before it was accepted is no failure of the listener', async (loop, t) => {
  const startAccept = t.mock.method(addon, 'startAccept', () => -ERROR_SEM_TIMEOUT, { times: 1 });
  const listener = await loop.listen({ host, port: 0 });
  const [accepted, client] = await Promise.all([listener.accept(), loop.connect(listener.address)]);
  assert.deepEqual(accepted.remoteAddress, client.localAddress);
  assert.equal(startAccept.mock.callCount(), 1);
});

for (const [release, calls] of [
  ['10.0.14393', '0'],
  ['10.0.16299', '1'],
]) {
  test(`Windows ${release} is asked ${calls} times not to retry a connect`, { timeout: 20_000 }, async () => {
    const child = spawn(process.execPath, [guest, 'oneSyn', release], { stdio: ['ignore', 'pipe', 'inherit'] });
    assert.equal(String(await buffer(child.stdout)), calls);
  });
}

it('file reads do without the thread pool', async (loop, t) => {
  const path = scratchPath(t, 'data');
  const bytes = randomBytes(3_000_000);
  fs.writeFileSync(path, bytes);
  const pooledRead = t.mock.method(fs, 'read');
  const file = await loop.open(path, 'r');
  const read = Buffer.alloc(bytes.length);
  assert.equal(await file.read(read, 5), bytes.length - 5);
  await file.close();
  assert.ok(read.subarray(0, -5).equals(bytes.subarray(5)));
  assert.equal(pooledRead.mock.callCount(), 0);
});

test('inherited pipes carry a stream both ways', async () => {
  const child = spawn(process.execPath, [guest, 'copy'], { stdio: ['pipe', 'pipe', 'inherit'] });
  const bytes = randomBytes(500_000);
  child.stdin.end(bytes);
  const [output, [code]] = await Promise.all([buffer(child.stdout), once(child, 'exit')]);
  assert.ok(output.equals(bytes));
  assert.equal(code, 0);
});

test('an inherited overlapped pipe is read while a write waits', { timeout: 20_000 }, async (t) => {
  const child = spawn(process.execPath, [guest, 'duplex'], { stdio: ['ignore', 'ignore', 'inherit', 'overlapped'] });
  t.after(() => child.kill());
  const pipe = child.stdio[3];
  // Nothing is read here until the child has taken all of this.
  await new Promise((resolve) => pipe.write(Buffer.alloc(1_000_000), resolve));
  assert.equal((await buffer(pipe)).length, 1_000_000);
});

for (const way of ['close', 'exit']) {
  test(`a read of a silent inherited pipe does not hold up ${way}()`, { timeout: 20_000 }, async () => {
    const child = spawn(process.execPath, [guest, way], { stdio: ['pipe', 'pipe', 'inherit'] });
    const [output, [code]] = await Promise.all([buffer(child.stdout), once(child, 'exit')]);
    assert.deepEqual([String(output), code], ['ETIMEDOUT', 0]);
  });
}

test('process.exit() sends every write that an inherited pipe has room for', { timeout: 20_000 }, async () => {
  const child = spawn(process.execPath, [guest, 'lastWords'], { stdio: ['ignore', 'pipe', 'inherit'] });
  assert.equal(String(await buffer(child.stdout)), 'one, two, three');
});

// Wine does not reset the sockets that are left open, so only the closing itself can be seen.
for (const end of ['process.exit()', 'an uncaught exception']) {
  test(`at ${end}, the completion port closes after the last 'exit' listener`, { timeout: 20_000 }, async () => {
    const child = spawn(process.execPath, [guest, 'closingOrder', end], { stdio: ['ignore', 'pipe', 'ignore'] });
    assert.equal(String(await buffer(child.stdout)), 'listener, port');
  });
}

it('workers that are terminated in mid-flight free their ports, pipes and files', async (loop, t) => {
  const [pipe, file] = [pipeName(), scratchPath(t, 'data')];
  fs.writeFileSync(file, randomBytes(100_000));
  let port = 0;
  for (let round = 0; round < 5; round++) {
    const worker = new Worker(guest, { argv: ['churn'], workerData: { port, pipe, file } });
    [port] = await once(worker, 'message');
    await worker.terminate();
  }
  await loop.listen({ host, port });
  await assert.rejects(loop.connect({ path: pipe }), { code: 'ENOENT' });
});

it('the addon refuses calls that would free or reuse what the kernel holds', () => {
  const port = addon.openPort(() => {});
  const pipe = addon.createPipeInstance(port, Buffer.from(pipeName(), 'utf16le'), true, true);
  assert.equal(addon.startPipeAccept(port, 0, pipe), addon.PENDING);
  const refused = (result) => assert.ok(result < 0 && result !== addon.PENDING, String(result));
  refused(addon.startPipeAccept(port, 0, pipe));
  refused(addon.startPipeAccept(port, -1, pipe));
  refused(addon.takeOutput(port, 0, new Uint8Array(8)));
  refused(addon.startFileRead(port, 1, addon.duplicateDescriptor(port, 1), 8, 0));
  const udp = addon.socket(port, addon.AF_INET, addon.SOCK_DGRAM);
  assert.equal(addon.startEmptyReceive(port, 1, udp), -ERROR_NOT_SUPPORTED);
  refused(addon.collect(port, new Int32Array(1)));
  assert.throws(() => addon.startWrite(port, 1, pipe, new Uint8Array(8), 4, 8), { code: 'ERR_INVALID_ARG_VALUE' });
  addon.release(port, pipe);
  addon.closePort(port);
  assert.throws(() => addon.arm(port), { code: 'ERR_INVALID_ARG_VALUE' });
});
