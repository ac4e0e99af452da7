// Programs that know nothing of anyloop, on a network that resets, partitions and crashes. Each scenario asserts that
// its client gets every job done.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import Fastify from 'fastify';
import Redis from 'ioredis';
import { WebSocket, WebSocketServer } from 'ws';
import { serveClient } from '../../../../examples/redis/connection.mjs';

const JOBS = 4;

/** Runs the client while faults strike at random, and starts the server again after each crash. */
async function underFaults(sim, startServer, client) {
  await sim.run('server', startServer);
  const chaos = sim.host('chaos');
  sim.spawn('chaos', async () => {
    for (let round = 0; round < 3; round++) {
      await chaos.sleep(sim.random() * 60);
      const fault = Math.floor(sim.random() * 4);
      if (fault === 0) sim.reset('client', 'server');
      else if (fault === 1) await chaos.sleep(sim.random() * 3000).then(sim.partition('client', 'server'));
      else {
        sim.crash('server', { silent: fault === 3 });
        await chaos.sleep(sim.random() * 500);
        void sim.run('server', startServer);
      }
    }
  });
  return sim.run('client', client);
}

async function untilItWorks(attempt) {
  for (;;) {
    try {
      return await attempt();
    } catch (error) {
      if (error instanceof assert.AssertionError) throw error;
      await sleep(Math.random() * 200);
    }
  }
}

function fastifyWithFetch(sim, https) {
  async function server() {
    const app = Fastify({ https });
    app.post('/double', async ({ body }) => {
      await sleep(Math.random() * 20);
      return { result: 2 * body.number, at: Date.now() };
    });
    await app.listen({ host: '0.0.0.0', port: 8000 });
  }
  return underFaults(sim, server, async () => {
    for (let number = 0; number < JOBS; number++) {
      const { result, at } = await untilItWorks(async () => {
        const response = await fetch(`${https ? 'https' : 'http'}://server:8000/double`, {
          method: 'POST',
          headers: { 'content-type': 'application/json' },
          body: JSON.stringify({ number }),
          signal: AbortSignal.timeout(1000),
        });
        return response.json();
      });
      assert.equal(result, 2 * number);
      assert.ok(at <= Date.now() && at >= Date.now() - 1000);
    }
  });
}

function webSockets(sim) {
  async function server() {
    const sockets = new WebSocketServer({ port: 8000, perMessageDeflate: { threshold: 0 } });
    sockets.on('connection', (socket) => socket.on('error', () => {}).on('message', (data) => socket.send(data)));
    await once(sockets, 'listening');
  }
  return underFaults(sim, server, async () => {
    let next = 0;
    await untilItWorks(async () => {
      const socket = new WebSocket('ws://server:8000').on('error', () => {});
      try {
        await once(socket, 'open', { signal: AbortSignal.timeout(1000) });
        for (; next < JOBS; next++) {
          socket.send(`message ${next}`);
          const [echo] = await once(socket, 'message', { signal: AbortSignal.timeout(1000) });
          assert.equal(String(echo), `message ${next}`);
          await sleep(15);
        }
      } finally {
        socket.terminate();
      }
    });
  });
}

function redisClient(sim) {
  const data = new Map();
  async function server(loop) {
    const listener = await loop.listen({ host: '0.0.0.0', port: 6379 });
    void listener.serve((socket) => serveClient(socket, data));
  }
  return underFaults(sim, server, async () => {
    const redis = new Redis({
      host: 'server',
      protocol: 2,
      enableReadyCheck: false,
      disableClientInfo: true,
      keepAlive: 1000,
    });
    redis.on('error', () => {});
    for (let job = 0; job < JOBS; job++) {
      await redis.set(`key ${job}`, `value ${job}`);
      await sleep(15);
      assert.equal(await redis.get(`key ${job}`), `value ${job}`);
    }
  });
}

/** `certificate` is for the name `server`, and the process must trust it. */
export const scenarios = (certificate) => ({
  http: (sim) => fastifyWithFetch(sim),
  https: (sim) => fastifyWithFetch(sim, certificate),
  ws: webSockets,
  ioredis: redisClient,
});
