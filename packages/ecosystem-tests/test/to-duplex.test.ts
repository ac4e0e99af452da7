import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { BlockList, Socket as NetSocket } from 'node:net';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import * as tls from 'node:tls';
import type { InetAddress } from 'anyloop';
import { SocketStream, toDuplex } from 'anyloop/node';
import { simulate } from 'anyloop/sim';
import { describe, expect, test } from 'vitest';
import { localhost } from './support/certificates.js';
import { BACKENDS, collect, HOST, listen, listenWithNode, loopOn, runScript, tcp, text } from './support/network.js';

const LARGE = 32 * 1024 * 1024;

describe.each(BACKENDS)('toDuplex on %s', (backend) => {
  test('pipes a stream through unchanged', async () => {
    const [client, server] = await tcp(loopOn(backend));
    const echo = toDuplex(server);
    const data = randomBytes(4_000_000);
    const pieces = [1, 700, 20_000, 1_000_000, data.length].map((end, i, ends) => data.subarray(ends[i - 1] ?? 0, end));
    const stream = toDuplex(client);
    const [echoed] = await Promise.all([
      collect(stream),
      pipeline(Readable.from(pieces), stream),
      pipeline(echo, echo),
    ]);
    expect(echoed.equals(data)).toBe(true);
    expect([stream.bytesRead, stream.bytesWritten]).toEqual([data.length, data.length]);
  });

  test('writes strings in their encodings', async () => {
    const [client, server] = await tcp(loopOn(backend));
    const stream = toDuplex(client);
    stream.cork();
    stream.write('é', 'latin1');
    stream.write('é');
    stream.write('');
    stream.uncork();
    stream.end('ff00', 'hex');
    expect((await collect(server)).toString('hex')).toBe('e9c3a9ff00');
  });

  test.each([10, 100_000])('leaves a buffer of %i bytes alone once its callback has run', async (size) => {
    const [client, server] = await tcp(loopOn(backend));
    const stream = toDuplex(client);
    const received = collect(server);
    const buffer = Buffer.alloc(size);
    for (let round = 1; round <= 3; round++) await new Promise((done) => stream.write(buffer.fill(round), done));
    buffer.fill(0);
    stream.end();
    expect((await received).equals(Buffer.concat([1, 2, 3].map((byte) => Buffer.alloc(size, byte))))).toBe(true);
  });

  test('has the addresses of a net.Socket, also once closed', async () => {
    const [client, server] = await tcp(loopOn(backend));
    const { port } = server.localAddress as InetAddress;
    const stream = toDuplex(server);
    expect(stream.address()).toEqual({ address: HOST, family: 'IPv4', port });
    expect(stream).toMatchObject({ localPort: port, readyState: 'open', pending: false, connecting: false });
    await once(stream.destroy(), 'close');
    const remotePort = (client.localAddress as InetAddress).port;
    expect(stream).toMatchObject({ remoteAddress: HOST, remoteFamily: 'IPv4', remotePort, readyState: 'closed' });
  });

  test('ends its own side after the peer, unless it may be half open', async () => {
    const loop = loopOn(backend);
    const [client, server] = await tcp(loop);
    const closed = once(toDuplex(server), 'close');
    await client.shutdown();
    expect([await text(client), await closed]).toEqual(['', [false]]);

    const [asker, answerer] = await tcp(loop);
    const stream = toDuplex(answerer, { allowHalfOpen: true });
    await asker.shutdown();
    await once(stream.resume(), 'end');
    await loop.sleep(10);
    stream.end('late');
    expect(await text(asker)).toBe('late');
  });

  test('pushes back on the writer and on the peer', async () => {
    const loop = loopOn(backend);
    const [client, server] = await tcp(loop);
    const [writer, reader] = [toDuplex(client), toDuplex(server)];
    let drained = false;
    expect(writer.write(Buffer.alloc(LARGE))).toBe(false);
    writer.once('drain', () => {
      drained = true;
      writer.end();
    });
    await loop.sleep(50);
    expect(drained).toBe(false);
    expect(reader.bytesRead).toBeLessThan(LARGE / 4);
    expect((await collect(reader)).length).toBe(LARGE);
  });

  test('sends what was written just before destroy', async () => {
    const [client, server] = await tcp(loopOn(backend));
    const stream = toDuplex(client);
    stream.write('last words');
    stream.destroy();
    expect(await text(server)).toBe('last words');
  });

  test('sends what waited behind a large write just before destroy', async () => {
    const [client, server] = await tcp(loopOn(backend));
    const stream = toDuplex(client);
    for (const chunk of [Buffer.alloc(70_000), 'ta', Buffer.from('il')]) stream.write(chunk);
    stream.destroy();
    expect((await text(server)).slice(70_000)).toBe('tail');
  });

  test('ending towards a peer that has finished and gone is no error', async () => {
    const [client, server] = await tcp(loopOn(backend));
    const stream = toDuplex(client, { allowHalfOpen: true }).resume();
    await Promise.all([server.shutdown(), once(stream, 'end')]);
    await server.reset();
    expect(await once(stream.end(), 'close')).toEqual([false]);
  });

  test('destroy drops a write that the peer is holding up, and ends the stream after what has left', async () => {
    const [client, server] = await tcp(loopOn(backend));
    const stream = toDuplex(client);
    const buffer = Buffer.alloc(LARGE, 1);
    const written = new Promise((done) => stream.write(buffer, done));
    stream.destroy();
    expect(await written).toBeInstanceOf(Error);
    buffer.fill(2);
    const received = await collect(server);
    expect([received.length > 0, received.length < LARGE, received.includes(2)]).toEqual([true, true, false]);
  });

  test('counts in bytesWritten what still waits in the stream', async () => {
    const loop = loopOn(backend);
    const stream = new SocketStream({ loop }).connect((await listen(loop)).address);
    stream.write('é');
    stream.write('ff00', 'hex');
    expect(stream.bytesWritten).toBe(4);
    await once(stream, 'connect');
    stream.write(Buffer.alloc(LARGE));
    stream.write('é');
    expect(stream.bytesWritten).toBe(LARGE + 6);
    stream.resetAndDestroy();
  });

  test('lets the process exit while it is paused with a full buffer, but sends what it was given', async () => {
    const output = await runScript(
      backend,
      `import { defaultLoop } from 'anyloop';
       import { toDuplex } from 'anyloop/node';
       const [near, far] = await defaultLoop().pair();
       const stream = toDuplex(near, { highWaterMark: 1 });
       await far.write('more than enough');
       stream.once('readable', async () => {
         stream.write('sent');
         await far.readable();
         console.log(far.tryRead(Buffer.alloc(9)));
       });`,
    );
    expect(output).toBe('4\n');
  });

  test('turns a reset into an error, and resetAndDestroy into a reset', async () => {
    const [client, server] = await tcp(loopOn(backend));
    const stream = toDuplex(server);
    const hadError = new Promise((resolve) => stream.on('close', resolve));
    toDuplex(client).resetAndDestroy();
    expect(await once(stream, 'error')).toMatchObject([{ code: 'ECONNRESET' }]);
    expect(await hadError).toBe(true);
  });

  test('closes when its loop does, even while paused', async () => {
    const loop = loopOn(backend);
    const [socket] = await tcp(loop);
    const closed = once(new SocketStream({ socket, paused: true }), 'close');
    await loop.close();
    expect(await closed).toEqual([false]);
  });

  test('times out once per silence and stays open', async () => {
    const loop = loopOn(backend);
    const [client, server] = await tcp(loop);
    const stream = toDuplex(server).resume();
    let timeouts = 0;
    stream.on('timeout', () => timeouts++);
    await once(stream.setTimeout(60_000).setTimeout(5), 'timeout');
    await loop.sleep(30);
    expect(timeouts).toBe(1);
    await Promise.all([once(stream, 'timeout'), client.write('wake')]);
    stream.setTimeout(5).setTimeout(0);
    await loop.sleep(30);
    expect([timeouts, stream.readyState]).toEqual([2, 'open']);
  });

  test('takes TCP settings on any socket, open or not', async () => {
    const loop = loopOn(backend);
    for (const [socket] of [await tcp(loop), await loop.pair()]) {
      const stream = toDuplex(socket);
      expect(stream.setNoDelay(false).setKeepAlive(true, 1500).setKeepAlive(false)).toBe(stream);
      expect(stream.destroy().setNoDelay()).toBe(stream);
    }
  });

  test('connects by itself, holding writes until then', async () => {
    const loop = loopOn(backend);
    const listener = await listen(loop);
    const stream = new SocketStream({ loop }).setNoDelay().connect(listener.address.port, HOST);
    expect(stream.end('early')).toMatchObject({ readyState: 'opening', pending: true });
    const [socket] = await Promise.all([listener.accept(), once(stream, 'connect')]);
    expect(await text(socket)).toBe('early');
    expect(() => stream.connect(listener.address)).toThrow(/only once/);
  });

  test("tries each address that the caller's lookup gives", async () => {
    const loop = loopOn(backend);
    const { port } = (await listen(loop)).address;
    const addresses = ['127.0.0.2', HOST].map((address) => ({ address, family: 4 }));
    const stream = new SocketStream({ loop }).connect({
      port,
      lookup: (_host, _options, done) => done(null, addresses),
    });
    await once(stream, 'connect');
    expect(stream.remoteAddress).toBe(HOST);
  });

  test('a paused TLSSocket over it keeps its data after the peer has ended', async () => {
    const loop = loopOn(backend);
    const port = await listenWithNode(tls.createServer(localhost, (peer) => peer.resume().end('all of it')));
    const socket = toDuplex(await loop.connect({ host: HOST, port }));
    const secure = tls.connect({ socket, ca: localhost.cert, servername: 'localhost' });
    await once(socket, 'end');
    await loop.sleep(20);
    const [body] = await Promise.all([text(secure), once(socket, 'close')]);
    expect(body).toBe('all of it');
  });

  test('reports a connection that is refused or blocked', async () => {
    const loop = loopOn(backend);
    const listener = await listen(loop);
    const blockList = new BlockList();
    blockList.addAddress(HOST);
    const blocked = new SocketStream({ loop }).connect({ ...listener.address, blockList });
    expect(await once(blocked, 'error')).toMatchObject([{ code: 'ERR_IP_BLOCKED' }]);
    await listener.close();
    const refused = new SocketStream({ loop }).connect(listener.address);
    expect(await once(refused, 'error')).toMatchObject([{ code: 'ECONNREFUSED' }]);
  });

  test('lets the process exit after unref, and raises what a listener throws', async () => {
    const output = await runScript(
      backend,
      `import { defaultLoop } from 'anyloop';
       import { toDuplex } from 'anyloop/node';
       const [near, far] = await defaultLoop().pair();
       const stream = toDuplex(near).on('data', () => { throw new Error('from the listener'); });
       process.on('uncaughtException', (error) => console.log(error.message, stream.unref().readyState));
       await far.write('x');`,
    );
    expect(output).toBe('from the listener open\n');
  });
});

test('bytes that drain from the kernel count as movement for setTimeout', () =>
  simulate({ seed: 1 }, async (sim) => {
    const [writer, reader] = [sim.host('writer'), sim.host('reader')];
    const listener = await reader.listen({ host: '0.0.0.0', port: 1, receiveBufferSize: 1000 });
    const stream = toDuplex(await writer.connect({ host: 'reader', port: 1, sendBufferSize: 1_000_000 }));
    const timedOut = once(stream.setTimeout(1000), 'timeout').then(sim.now);
    // The kernel has room for all of it, so the stream itself sees nothing move after this.
    stream.write(Buffer.alloc(100_000));
    const [peer, buffer] = [await listener.accept(), Buffer.alloc(1000)];
    for (let count = 0; count < 100_000; await reader.sleep(100)) count += peer.tryRead(buffer) ?? 0;
    expect(await timedOut).toBeGreaterThan(9000);
  }));

test('toDuplex names what it needs when given something else', () => {
  for (const wrong of [undefined, new NetSocket(), Promise.resolve()]) {
    expect(() => toDuplex(wrong as never)).toThrow(/must be a socket of anyloop/);
  }
});
