import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { type AddressInfo, createServer, type Socket } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { generator } from '../harness/loads.mjs';
import { cores, Process } from '../harness/processes.mjs';

/** The load generator is written on epoll. */
const onLinux = test.runIf(process.platform === 'linux');

function spawn(command: string[]) {
  const child = new Process(cores.load, command);
  onTestFinished(() => child.stop());
  return child;
}

/** Runs the load generator briefly against a port. */
async function load(port: number, options: object) {
  const work = await generator(options)({ port, spawn }, {});
  return work(0.02);
}

async function streamServer(onData: (socket: Socket, chunk: Buffer) => void): Promise<number> {
  const server = createServer((socket) => socket.on('data', (chunk) => onData(socket, chunk)).on('error', () => {}));
  onTestFinished(() => void server.close());
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return (server.address() as AddressInfo).port;
}

async function datagramServer(answer: (data: Buffer) => Buffer): Promise<number> {
  const socket = createSocket('udp4', (data, from) => socket.send(answer(data), from.port, from.address));
  onTestFinished(() => void socket.close());
  await once(socket.bind(0, '127.0.0.1'), 'listening');
  return socket.address().port;
}

function withLastBitFlipped(bytes: Buffer): Buffer {
  bytes[bytes.length - 1] ^= 1;
  return bytes;
}

onLinux('the load generator counts exactly the exchanges that the server saw', async () => {
  let bytes = 0;
  const port = await streamServer((socket, chunk) => {
    bytes += chunk.length;
    socket.write(chunk);
  });
  const { count } = await load(port, { connections: 3, size: 100_000 });
  const greetings = 3;
  expect(bytes).toBe((count + greetings) * 100_000);
});

onLinux.each<[string, (socket: Socket, chunk: Buffer) => void, string]>([
  ['one wrong bit', (socket, chunk) => socket.write(withLastBitFlipped(chunk)), 'wrong bytes'],
  ['a byte too many', (socket, chunk) => socket.write(Buffer.concat([chunk, Buffer.of(0)])), 'too many bytes'],
  ['an early close', (socket, chunk) => socket.end(chunk.subarray(0, 10)), 'closed a connection early'],
])('the load generator catches %s', async (_fault, onData, complaint) => {
  await expect(load(await streamServer(onData), {})).rejects.toThrow(complaint);
});

onLinux('the load generator catches a server that repeats an old reply', async () => {
  let first: Buffer | undefined;
  const port = await streamServer((socket, chunk) => {
    first ??= chunk;
    socket.write(first);
  });
  await expect(load(port, {})).rejects.toThrow('wrong bytes');
});

onLinux.each<[string, (data: Buffer) => Buffer]>([
  ['with one wrong bit', withLastBitFlipped],
  ['cut short', (data) => data.subarray(0, -1)],
])('the load generator catches a datagram %s', async (_fault, answer) => {
  await expect(load(await datagramServer(answer), { datagrams: 4 })).rejects.toThrow('wrong bytes');
});
