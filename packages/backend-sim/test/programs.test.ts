import { execFile } from 'node:child_process';
import crypto from 'node:crypto';
import dgram from 'node:dgram';
import dns, { lookup } from 'node:dns';
import { once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import http2 from 'node:http2';
import net from 'node:net';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import zlib from 'node:zlib';
import { explore, simulate } from '@anyloop/backend-sim';
import { describe, expect, test } from 'vitest';

const DAY = 86_400_000;
const never = new Promise(() => {});
const lookUpAsLoaded = dns.lookup;

/** Runs `task` as the one program of a simulation. */
const alone = (task) => simulate({ seed: 1 }, (sim) => sim.run('host', () => task(sim)));
const listen = (server, port = 80) => once(server.listen(port), 'listening');
const get = async (options) => text((await once(http.get(options), 'response'))[0]);

describe('time and chance', () => {
  test('every kind of timer and clock is virtual', () =>
    alone(async (sim) => {
      const clocks = () => [
        Date.now(),
        Date.parse(new Date().toISOString()),
        performance.now(),
        Number(process.hrtime.bigint()) / 1e6,
        process.hrtime()[0] * 1000,
        sim.now(),
      ];
      const before = clocks();
      await sleep(DAY);
      await new Promise((resolve) => setTimeout(resolve, DAY));
      await once(AbortSignal.timeout(DAY), 'abort');
      let ticks = 0;
      await new Promise((resolve) => {
        const interval = setInterval(() => ++ticks === 3 && resolve(clearInterval(+interval)), DAY);
      });
      await sleep(DAY);
      expect([ticks, ...clocks().map((now, index) => now - before[index])]).toEqual([3, ...Array(6).fill(7 * DAY)]);
    }));

  test('timers keep their order, and can be cleared and refreshed', () =>
    alone(async (sim) => {
      const fired: string[] = [];
      const note = (name) => fired.push(`${name} ${sim.now()}`);
      const [, cleared, refreshed] = ['a', 'b', 'c', 'd'].map((name) => setTimeout(note, 10, name));
      clearTimeout(cleared);
      await sleep(5);
      refreshed.refresh();
      await sleep(20);
      for (const timer of [cleared, refreshed]) timer.refresh();
      await sleep(20);
      expect(fired).toEqual(['a 10', 'd 10', 'c 15', 'c 35']);
    }));

  test("a module's timer serves whichever seed starts it again", async () => {
    let ring = () => {};
    const timer = setTimeout(() => ring(), DAY).unref();
    await explore({ seeds: 3 }, async (sim) => {
      await sim.run(
        'host',
        () =>
          new Promise<void>((resolve) => {
            ring = resolve;
            timer.refresh();
          }),
      );
      expect(sim.now()).toBe(DAY);
    });
    clearTimeout(timer);
  });

  test('the seed decides Math.random', async () => {
    const draw = (seed) =>
      simulate({ seed }, (sim) => Promise.all(['a', 'b'].map((name) => sim.run(name, () => Math.random()))));
    const [first, again, other] = [await draw(1), await draw(1), await draw(2)];
    expect(again).toEqual(first);
    expect(new Set([...first, ...other]).size).toBe(4);
  });

  test('the test itself stays real, and nothing is left patched', async () => {
    const patchable = () => [
      Date,
      Date.now,
      Math.random,
      performance.now,
      process.hrtime,
      dns.lookup,
      net.Socket.prototype.connect,
      http.Agent.prototype.getName,
      fetch,
    ];
    const [before, start] = [patchable(), Date.now()];
    await simulate(async (sim) => {
      await sim.run('host', () => sleep(DAY));
      expect(Math.abs(Date.now() - start)).toBeLessThan(DAY / 2);
      await sim.real(sleep(1));
      expect(sim.now()).toBe(DAY);
    });
    expect(patchable()).toEqual(before);
  });
});

describe('the network', () => {
  test('names and addresses are the simulated ones', () =>
    simulate(async (sim) => {
      await sim.run('server', () => listen(net.createServer((socket) => socket.end(socket.remoteAddress))));
      await sim.run('client', async () => {
        expect(await promisify(lookup)('server')).toEqual({ address: sim.address('server'), family: 4 });
        await expect(dns.promises.lookup('nobody')).rejects.toMatchObject({ code: 'ENOTFOUND' });
        expect(await text(net.connect(80, 'server'))).toBe(`::ffff:${sim.address('client')}`);
        expect(await once(net.connect(80, 'localhost'), 'error')).toMatchObject([{ code: 'ECONNREFUSED' }]);
      });
      await expect(sim.run('server', () => listen(net.createServer()))).rejects.toMatchObject({ code: 'EADDRINUSE' });
    }));

  test("node:http's and fetch's own timeouts run on virtual time", () =>
    simulate(async (sim) => {
      await sim.run('server', () => listen(http.createServer()));
      await sim.run('client', async () => {
        const socket = net.connect(80, 'server');
        socket.write('GET / HTTP/1.1\r\n');
        expect([(await text(socket)).slice(0, 12), sim.now() > 60_000, sim.now() < 91_000]).toEqual([
          'HTTP/1.1 408',
          true,
          true,
        ]);
        const start = sim.now();
        await expect(fetch('http://server')).rejects.toMatchObject({ cause: { code: 'UND_ERR_HEADERS_TIMEOUT' } });
        expect(Math.round((sim.now() - start) / 1000)).toBe(300);
      });
    }));

  test('no host and no seed gets the pooled connection of another', async () => {
    const agent = new http.Agent({ keepAlive: true });
    const askers = [
      () => get({ host: 'server' }),
      () => get({ host: 'server', agent }),
      async () => (await fetch('http://server')).text(),
    ];
    await explore({ seeds: 3 }, async (sim) => {
      const tellPeer = ({ socket }, response) => response.end(socket.remoteAddress);
      await sim.run('server', () => listen(http.createServer(tellPeer)));
      for (const ask of askers) {
        for (const name of ['a', 'b', 'a']) expect(await sim.run(name, ask)).toBe(`::ffff:${sim.address(name)}`);
      }
    });
    expect([agent.freeSockets, agent.totalSocketCount]).toEqual([{}, 0]);
  });

  test('HTTP/1 and HTTP/2 responses carry the virtual date', () =>
    alone(async () => {
      await Promise.all(
        [http, http2].map((each, index) =>
          listen(
            each.createServer((_, out) => out.end()),
            80 + index,
          ),
        ),
      );
      await sleep(DAY);
      const [first] = await once(http.get({ port: 80 }), 'response');
      const [second] = await once(http2.connect('http://localhost:81').request(), 'response');
      expect([first.headers.date, second.date]).toEqual(Array(2).fill('Thu, 02 Jan 2025 00:00:00 GMT'));
    }));

  test('runs that overlap give the timelines that they give alone', async () => {
    const timelineOf = (seed) =>
      simulate({ seed }, async (sim) => {
        const answer = (_request, response) => setTimeout(() => response.end('x'.repeat(90_000)), Math.random() * 9);
        await sim.run('server', () =>
          Promise.all([listen(http.createServer(answer)), listen(http2.createServer(answer), 81)]),
        );
        await sim.run('client', () => {
          const session = http2.connect('http://server:81');
          const body = fetch('http://server').then((response) => response.text());
          return Promise.all([body, text(session.request()), text(session.request())]);
        });
        return sim.timeline();
      });
    const seeds = [1, 2, 3, 4, 5, 6];
    const together = await Promise.all(seeds.map(timelineOf));
    for (const [index, seed] of seeds.entries()) expect(await timelineOf(seed)).toBe(together[index]);
  });

  test('a crash stops timers, immediates and sockets', () =>
    simulate(async (sim) => {
      let calls = 0;
      const count = () => calls++;
      await sim.run('server', () => {
        setInterval(count, DAY);
        return listen(net.createServer((socket) => socket.on('error', count).on('close', count).write('hello')));
      });
      const socket = await sim.run('client', () => net.connect(80, 'server'));
      await once(socket, 'data');
      void sim.run('server', () => {
        setImmediate(count);
        sim.crash('server');
      });
      expect(await once(socket, 'error')).toMatchObject([{ code: 'ECONNRESET' }]);
      await sim.run('client', () => sleep(2 * DAY));
      expect(calls).toBe(0);
    }));

  test('a deadlock names what each host waits for, whatever chores go on', async () => {
    const run = simulate(async (sim) => {
      await sim.run('server', () => listen(http.createServer(() => {})));
      await sim.run('client', () => get({ host: 'server' }));
    });
    await expect(run).rejects.toMatchObject({
      code: 'ERR_SIM_DEADLOCK',
      message: expect.stringMatching(/server: serve on listener.*client: receive on socket server:80/s),
    });
  });
});

describe('what is real', () => {
  const file = import.meta.filename;
  const slowHash = () => promisify(crypto.pbkdf2)('secret', 'salt', 20_000, 8, 'sha256');
  const work = {
    callbacks: () => promisify(fs.readFile)(file),
    promises: () => fs.promises.readFile(file),
    failure: () => fs.promises.stat(`${file}.missing`).catch(() => {}),
    crypto: slowHash,
    subtle: () => crypto.webcrypto.subtle.digest('SHA-256', Buffer.alloc(9)),
    zlib: () => promisify(zlib.gzip)(Buffer.alloc(100_000)),
    badZlib: () => promisify(zlib.gunzip)('nonsense').catch(() => {}),
    wasm: () => WebAssembly.compile(Uint8Array.of(0, 97, 115, 109, 1, 0, 0, 0)),
  };

  test.each(Object.keys(work))('time stands still for %s', (name) =>
    alone(async (sim) => {
      setInterval(() => {}, 1);
      await work[name]();
      expect(sim.now()).toBe(0);
    }),
  );

  test('results come in the order of asking, however long each takes', () =>
    alone(async () => {
      const order: number[] = [];
      const jobs = [slowHash(), fs.promises.stat(file), promisify(fs.stat)(file), work.subtle()];
      await Promise.all(jobs.map((job, index) => job.then(() => order.push(index))));
      expect(order).toEqual([0, 1, 2, 3]);
    }));

  test.each([
    ['node:dgram', () => dgram.createSocket('udp4').close()],
    ['node:child_process', () => execFile(process.execPath, ['--version'])],
    ['dns.lookup', () => lookUpAsLoaded('localhost', () => {})],
  ])('%s fails the run by name', async (name, reach) => {
    const run = alone(() => {
      reach();
      return never;
    });
    await expect(run).rejects.toMatchObject({ code: 'ERR_SIM_ESCAPE', message: expect.stringContaining(name) });
  });
});
