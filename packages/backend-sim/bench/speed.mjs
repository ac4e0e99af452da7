// How fast the simulator runs, in real time: node packages/backend-sim/bench/speed.mjs
import assert from 'node:assert/strict';
import { createServer } from 'node:http';
import { explore, simulate } from '@anyloop/backend-sim';

const TEN_MINUTES = 600_000;
const MESSAGE = Buffer.alloc(64, 'ping');
const SERVER = { host: 'server', port: 7000 };

async function startEchoServer(sim) {
  const listener = await sim.host('server').listen(SERVER);
  sim.spawn('server', () => listener.serve((socket) => socket.receive((chunk) => socket.write(chunk))));
}

async function roundTrip(socket, reply) {
  socket.write(MESSAGE);
  let received = await socket.read(reply);
  while (received < reply.length) received += await socket.read(reply.subarray(received));
  assert.ok(reply.equals(MESSAGE));
}

async function secondsFor(work) {
  const start = performance.now();
  await work();
  return (performance.now() - start) / 1000;
}

async function heartbeats(interval, seeds) {
  const seconds = await secondsFor(() =>
    explore({ seeds }, async (sim) => {
      await startEchoServer(sim);
      const client = sim.host('client');
      const socket = await client.connect(SERVER);
      const reply = Buffer.alloc(MESSAGE.length);
      while (sim.now() < TEN_MINUTES) {
        await roundTrip(socket, reply.fill(0));
        await client.sleep(interval);
      }
    }),
  );
  console.log(`Two hosts, ten minutes, an echo every ${interval / 1000} s: ${Math.round(seeds / seconds)} seeds/s`);
}

async function crowd(connections, echoes) {
  const seconds = await secondsFor(() =>
    simulate({ seed: 1 }, async (sim) => {
      await startEchoServer(sim);
      const sockets = await Promise.all(Array.from({ length: connections }, () => sim.host('client').connect(SERVER)));
      await Promise.all(
        sockets.map(async (socket) => {
          for (let count = 0; count < echoes; count++) await roundTrip(socket, Buffer.alloc(MESSAGE.length));
          await socket.close();
        }),
      );
    }),
  );
  const peak = Math.round(process.resourceUsage().maxRSS / 1024);
  console.log(`${connections} connections, ${echoes} echoes each: ${seconds.toFixed(2)} s, ${peak} MiB at the peak`);
}

async function nodePrograms(requests, size, seeds) {
  const body = Buffer.alloc(size, 'body');
  const seconds = await secondsFor(() =>
    explore({ seeds }, async (sim) => {
      await sim.run('server', () => void createServer((_, response) => response.end(body)).listen(80));
      await sim.run('client', async () => {
        for (let count = 0; count < requests; count++) {
          assert.ok(body.equals(Buffer.from(await (await fetch('http://server/')).arrayBuffer())));
        }
      });
    }),
  );
  console.log(`node:http and fetch, ${requests} replies of ${size} bytes: ${(seeds / seconds).toFixed(1)} seeds/s`);
}

await heartbeats(10_000, 2000);
await heartbeats(1000, 500);
await crowd(10_000, 10);
await nodePrograms(1, 100, 200);
await nodePrograms(1000, 100, 3);
await nodePrograms(1, 10_000_000, 3);
