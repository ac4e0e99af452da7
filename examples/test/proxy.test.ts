import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { backends, exchange, launch } from './start-server.js';

async function proxyTo(onConnection: (socket: Socket) => void, backend?: string) {
  const upstream = createServer({ allowHalfOpen: true }, onConnection).listen(0, '127.0.0.1');
  await once(upstream, 'listening');
  onTestFinished(() => void upstream.close());
  return { upstream, ...(await launch('proxy.mjs', backend, String((upstream.address() as AddressInfo).port))) };
}

test.each(backends)('forwards a reply that starts only after the request has ended, on %s', async (backend) => {
  const { port, errors } = await proxyTo((socket) => {
    const chunks: Buffer[] = [];
    socket.on('data', (chunk) => chunks.push(chunk)).on('end', () => socket.end(Buffer.concat(chunks).reverse()));
  }, backend);
  for (const request of [0, 10, 8_000_000].map((size) => randomBytes(size))) {
    expect((await exchange(port, request)).reverse().equals(request)).toBe(true);
  }
  expect(errors()).toBe('');
});

test("passes a reset on, in either direction, and prints the target's", async () => {
  const { upstream, port, errors } = await proxyTo(() => {});
  for (const resetter of [0, 1]) {
    const client = connect(port, '127.0.0.1');
    const [[server]] = await Promise.all([once(upstream, 'connection'), once(client, 'connect')]);
    client.write('hello');
    await once(server, 'data');
    const [first, second] = resetter ? [client, server] : [server, client];
    first.resetAndDestroy();
    await expect(buffer(second)).rejects.toMatchObject({ code: 'ECONNRESET' });
  }
  await expect.poll(errors, { timeout: 10_000 }).toContain('ECONNRESET');
});

test('resets a client when the target is down, and prints why', async () => {
  const { upstream, port, errors } = await proxyTo(() => {});
  await once(upstream.close(), 'close');
  await expect(buffer(connect(port, '127.0.0.1'))).rejects.toMatchObject({ code: 'ECONNRESET' });
  await expect.poll(errors, { timeout: 10_000 }).toContain('ECONNREFUSED');
});
