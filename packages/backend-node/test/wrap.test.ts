// What a socket promises about delivery holds for a wrapped stream too.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { Duplex } from 'node:stream';
import { buffer, text } from 'node:stream/consumers';
import { wrapDuplex } from '@anyloop/backend-node';
import { expect, onTestFinished, test } from 'vitest';

const host = '127.0.0.1';
const MIB = 1 << 20;

/** A port, and its first connection, which reads nothing until it is resumed. */
async function listen(): Promise<[number, Promise<Socket>]> {
  const server = createServer({ pauseOnConnect: true, allowHalfOpen: true });
  onTestFinished(() => void server.close());
  await once(server.listen(0, host), 'listening');
  const accepted = once(server, 'connection').then(([peer]) => peer);
  onTestFinished(async () => void (await accepted).destroy());
  return [(server.address() as AddressInfo).port, accepted];
}

async function connected() {
  const [port, accepted] = await listen();
  const stream = connect(port, host);
  await once(stream, 'connect');
  return { socket: wrapDuplex(stream), peer: await accepted };
}

function run(source: string) {
  const prelude = `import { connect } from 'node:net'; import { once } from 'node:events';
    import { Duplex } from 'node:stream'; import { wrapDuplex } from '@anyloop/backend-node';`;
  return spawn(process.execPath, ['--input-type=module', '--eval', prelude + source], {
    cwd: import.meta.dirname,
    stdio: ['pipe', 'pipe', 'inherit'],
  });
}

const LAST_WORDS = `socket.write('one, '); await new Promise(process.nextTick).then(() => new Promise(process.nextTick));
  socket.write('two, '); process.on('exit', () => socket.write('three')); process.exit();`;

test('process.exit() sends what was written to a net.Socket', async () => {
  const [port, accepted] = await listen();
  run(`const stream = connect(${port}, '${host}'); await once(stream, 'connect');
    const socket = wrapDuplex(stream); ${LAST_WORDS}`);
  expect(await text((await accepted).resume())).toBe('one, two, three');
});

test.skipIf(process.platform === 'win32')('process.exit() sends what was written to a pair of pipes', async () => {
  const child = run(`const socket = wrapDuplex(Duplex.from({ readable: process.stdin, writable: process.stdout }));
    ${LAST_WORDS}`);
  expect(await text(child.stdout)).toBe('one, two, three');
});

test.runIf(process.platform === 'linux')('a natural exit waits until the peer has an awaited upload', async () => {
  const [port, accepted] = await listen();
  // An unreferenced timer fires only if something keeps the process alive. The peer reads only after that.
  const child = run(`const socket = wrapDuplex(connect(${port}, '${host}'));
    await socket.write(Buffer.alloc(${MIB}));
    process.once('beforeExit', () => setTimeout(() => console.log('still here'), 100).unref());`);
  expect(String((await once(child.stdout, 'data'))[0])).toBe('still here\n');
  const peer = await accepted;
  const exited = once(child, 'exit');
  expect((await buffer(peer.resume())).length).toBe(MIB);
  expect(await exited).toEqual([0, null]);
});

test('close rejects if the peer resets with bytes unacknowledged', async () => {
  const { socket, peer } = await connected();
  socket.write(Buffer.alloc(32 * MIB));
  const closing = socket.close();
  peer.resetAndDestroy();
  await expect(closing).rejects.toMatchObject({ code: expect.stringMatching(/ECONNRESET|EPIPE/) });
});

test('closed tells of a reset that follows the end of the stream', async () => {
  const { socket, peer } = await connected();
  peer.end();
  expect(await socket.read(Buffer.alloc(1))).toBe(0);
  await (peer.writableFinished || once(peer, 'finish'));
  peer.resetAndDestroy();
  expect(await socket.closed).toMatchObject({ code: expect.stringMatching(/ECONNRESET|EPIPE/) });
});

test('maxQueuedBytes lets a burst pass that the stream takes, and ends a stream that takes nothing', async () => {
  let isTaking = true;
  const stream = new Duplex({ read() {}, write: (_chunk, _encoding, done) => isTaking && setImmediate(done) });
  const socket = wrapDuplex(stream);
  socket.setOptions({ maxQueuedBytes: 1000 });
  await socket.write(Buffer.alloc(MIB));
  isTaking = false;
  await expect(socket.write(Buffer.alloc(MIB))).rejects.toMatchObject({ code: 'ENOBUFS' });
  expect(stream.destroyed).toBe(true);
  await socket.reset();
});

test('read-ahead is bounded although the stream never runs dry', async () => {
  let made = 0;
  const flood = new Duplex({
    readableHighWaterMark: 1,
    read() {
      made += 16_384;
      this.push(Buffer.alloc(16_384));
    },
  });
  const socket = wrapDuplex(flood);
  onTestFinished(() => socket.reset());
  await socket.read(Buffer.alloc(1));
  for (let turn = 0; turn < 20; turn++) await new Promise(setImmediate);
  expect(made).toBeLessThanOrEqual((64 + 256) * 1024);
});
