import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { connect } from 'node:net';
import { Duplex, PassThrough } from 'node:stream';
import { defaultLoop } from 'anyloop';
import { fromDuplex } from 'anyloop/node';
import { expect, test } from 'vitest';
import { collect, HOST, listen, loopOn, runScript, text } from './support/network.js';

test('carries every byte in order, although the stream keeps what it is given', async () => {
  const socket = fromDuplex(new PassThrough());
  const data = randomBytes(3_000_000);
  const echoed = collect(socket);
  for (let start = 0; start < data.length; start += 100_000) await socket.write(data.subarray(start, start + 100_000));
  await socket.shutdown();
  expect((await echoed).equals(data)).toBe(true);
  await socket.close();
});

test('has both styles, and can be watched from another loop', async () => {
  const socket = fromDuplex(new PassThrough());
  const buffer = Buffer.alloc(8);
  expect(socket.tryRead(buffer)).toBeNull();
  await expect(socket.read(buffer, { timeout: 1 })).rejects.toMatchObject({ code: 'ETIMEDOUT' });
  expect(socket.tryWrite(Buffer.from('ping'))).toBe(4);
  await new Promise((resolve) => defaultLoop().watch(socket, { readable: true, trigger: 'oneshot' }, resolve));
  expect(socket.tryRead(buffer)).toBe(4);
  await socket.close();
});

test('takes the addresses of a net.Socket, half-closes it and resets it', async () => {
  const listener = await listen(loopOn('auto'));
  const stream = connect(listener.address.port, HOST);
  const [peer] = await Promise.all([listener.accept(), once(stream, 'connect')]);
  const socket = fromDuplex(stream);
  expect([socket.remoteAddress, socket.localAddress]).toEqual([listener.address, peer.remoteAddress]);
  await peer.shutdown();
  expect(await text(socket)).toBe('');
  await socket.write('still open');
  expect(await peer.read(Buffer.alloc(32))).toBe(10);
  await socket.reset();
  await expect(peer.write('anyone?')).rejects.toThrow(/EPIPE|ECONNRESET/);
});

test("talks to a child process through the child's pipes", async () => {
  const child = spawn(process.execPath, ['-e', 'process.stdin.pipe(process.stdout)']);
  const socket = fromDuplex(Duplex.from({ readable: child.stdout, writable: child.stdin }));
  void socket.write('through the child');
  void socket.shutdown();
  expect(await text(socket)).toBe('through the child');
  await socket.close();
});

test('close ends the stream after what is queued, and destroys it', async () => {
  const written: string[] = [];
  const stream = new Duplex({
    read() {},
    write: (chunk, _encoding, done) => void setTimeout(() => done(void written.push(`${chunk}`))),
    final: (done) => done(void written.push('end')),
  });
  const socket = fromDuplex(stream);
  void socket.write('data');
  await socket.close();
  expect([written, stream.destroyed]).toEqual([['data', 'end'], true]);
});

test.each([
  ['ETIMEDOUT', Object.assign(new Error('slow'), { code: 'ETIMEDOUT' })],
  ['EIO', new Error('broken')],
  ['ECONNRESET', undefined],
])('a destroyed stream is %s, never a clean end', async (code, error) => {
  const stream = new PassThrough();
  const socket = fromDuplex(stream);
  stream.destroy(error);
  await expect(socket.read(Buffer.alloc(1))).rejects.toMatchObject({ code });
  await socket.reset();
});

test('only a waiting operation keeps the process alive', async () => {
  const output = await runScript(
    'auto',
    `import { once } from 'node:events';
     import { connect } from 'node:net';
     import { defaultLoop } from 'anyloop';
     import { fromDuplex } from 'anyloop/node';
     const listener = await defaultLoop().listen({ host: '${HOST}', port: 0 });
     const stream = connect(listener.address);
     const [peer] = await Promise.all([listener.accept(), once(stream, 'connect')]);
     setTimeout(() => peer.write('late'), 20).unref();
     console.log(await fromDuplex(stream).read(Buffer.alloc(8)));`,
  );
  expect(output).toBe('4\n');
});

test('refuses what is not a stream of bytes', () => {
  expect(() => fromDuplex({} as never)).toThrow(/must be a Duplex/);
  expect(() => fromDuplex(new PassThrough({ objectMode: true }))).toThrow(/stream of bytes/);
  expect(() => fromDuplex(new PassThrough().setEncoding('utf8'))).toThrow(/stream of bytes/);
});
