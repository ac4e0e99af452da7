import { createSocket } from 'node:dgram';
import { on, once } from 'node:events';
import type { Address, DatagramSystem, InetAddress } from '@anyloop/core';
import { createLoop } from 'anyloop';
import { describe, expect, onTestFinished, test } from 'vitest';
import { openPosix } from '../dist/index.js';

const host = '127.0.0.1';
const [SOL_SOCKET, SO_NO_CHECK] = [1, 11];

function newLoop() {
  const loop = createLoop();
  onTestFinished(() => loop.close());
  return loop;
}

describe.runIf(process.platform === 'linux')('datagrams on Linux', () => {
  test.each(['takes', 'refuses'])('a plain socket gets a burst one by one where the path %s segments', async (path) => {
    const receiver = createSocket('udp4');
    onTestFinished(() => void receiver.close());
    await once(receiver.bind(0, host), 'listening');
    const { system, datagrams } = openPosix('test') as ReturnType<typeof openPosix> & { datagrams: DatagramSystem };
    const fd = datagrams.bind({ host, port: 0 }, { reusePort: false, reuseAddress: false, ipv6Only: false }) as number;
    onTestFinished(() => system.close(fd));
    // The kernel will not segment for a socket that has turned checksums off.
    const noChecksums = new Uint8Array(Int32Array.of(Number(path === 'refuses')).buffer);
    expect(system.setOption(fd, SOL_SOCKET, SO_NO_CHECK, noChecksums)).toBe(0);

    const texts = ['aaaa', 'bbbb', 'cccc', 'dd', 'ee', 'f'];
    const to: Address = { host, port: receiver.address().port };
    const burst = texts.map((text) => ({ bytes: Buffer.from(text), to }));
    expect(datagrams.send(fd, burst, 0)).toBe(burst.length);
    const got: string[] = [];
    for await (const [data] of on(receiver, 'message')) if (got.push(String(data)) === texts.length) break;
    expect(got).toEqual(texts);
  });

  test('broadcasting takes the option', async () => {
    const loop = newLoop();
    // The loopback network's own broadcast address.
    const receiver = await loop.bind({ host: '127.255.255.255', port: 0 });
    const sender = await loop.bind({ host, port: 0 });
    await expect(sender.send('all', receiver.address)).rejects.toMatchObject({ code: 'EACCES' });
    sender.setOptions({ broadcast: true });
    await sender.send('all', receiver.address);
    expect(await receiver.read(Buffer.alloc(9))).toMatchObject({ bytes: 3, from: sender.address });
  });

  test('senders on different hosts are told apart within one batch, and each gets its own answer', async () => {
    const loop = newLoop();
    const server = await loop.bind({ host, port: 0 });
    void server.receive((_data, from) => server.send((from as InetAddress).host, from));
    const hosts = ['127.0.0.2', '127.0.0.2', '127.0.1.2', host];
    const clients = await Promise.all(hosts.map((each) => loop.bind({ host: each, port: 0 })));
    const answers = clients.map(async (client) => {
      const buffer = Buffer.alloc(20);
      await client.send('', server.address);
      return buffer.toString('utf8', 0, (await client.read(buffer)).bytes);
    });
    expect(await Promise.all(answers)).toEqual(hosts);
  });

  test('an IPv6 group is joined on an interface named by its zone', async () => {
    const socket = await newLoop().bind({ host: '::1', port: 0, multicastInterface: '::%lo' });
    socket.join('ff02::4107', '::%lo');
    expect(() => socket.join('ff02::4107%lo')).toThrow('EADDRINUSE');
    socket.leave('ff02::4107', '::%lo');
    expect(() => socket.join('ff02::4107', '::%missing')).toThrow('ENODEV');
  });
});
