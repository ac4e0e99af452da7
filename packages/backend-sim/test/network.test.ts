import { explore, type Sim, simulate } from '@anyloop/backend-sim';
import type { Socket } from '@anyloop/core';
import { describe, expect, test } from 'vitest';
import { ANY, codeOf, connection, outcomes, readToEnd, SERVER } from './support.js';

const readOne = (socket: Socket) => socket.read(Buffer.alloc(1));
const numbered = (length: number) => Buffer.from(Array.from({ length }, (_, index) => index % 251));

describe('by default', () => {
  test('a message is cut at every place under some seed, and under others not at all', async () => {
    const firstRead = async (sim: Sim) => {
      const [client, server] = await connection(sim);
      client.write('abcdef');
      return server.read(Buffer.alloc(10));
    };
    expect(await outcomes(firstRead)).toEqual([1, 2, 3, 4, 5, 6]);
    expect(await outcomes(firstRead, { fragmentation: 0 })).toEqual([6]);
  });

  test('writes are sometimes short', async () => {
    expect(await outcomes(async (sim) => (await connection(sim))[0].tryWrite(numbered(3)))).toEqual([1, 2, 3]);
  });

  test('a writer waits for a reader that is slow, and every byte comes in order', () => {
    const sent = numbered(1_000_000);
    return explore({ seeds: 20 }, async (sim) => {
      const [client, server] = await connection(sim);
      client.write(sent);
      client.close();
      await sim.host('server').sleep(1000);
      expect(client.queuedBytes).toBeGreaterThan(500_000);
      expect((await readToEnd(server)).equals(sent)).toBe(true);
    });
  });

  test('sockets that become ready together are served in any order', async () => {
    const order = await outcomes(async (sim) => {
      const pairs = await Promise.all([0, 1, 2].map(() => sim.host('a').pair()));
      const served: number[] = [];
      const reads = pairs.map(([socket], index) => readOne(socket).then(() => served.push(index)));
      await sim.host('a').sleep(1);
      for (const [, socket] of pairs) socket.write('x');
      await Promise.all(reads);
      return served.join('');
    });
    expect(order).toHaveLength(6);
  });

  test('latency varies within its range, or is exact', async () => {
    const trip = async (sim: Sim) => {
      const [client, server] = await connection(sim);
      const start = sim.now();
      client.write('x');
      await readOne(server);
      return Math.floor(sim.now() - start);
    };
    expect(await outcomes(trip, { latency: 40 })).toEqual([40]);
    expect(await outcomes(trip, { latency: [10, 12.5] })).toEqual([10, 11, 12]);
  });

  test('hosts have their own names, ports and loopback', () =>
    simulate(async (sim) => {
      const client = sim.host('client');
      await sim.host('Server').listen({ host: '127.0.0.1', port: 7000 });
      expect(await codeOf(client.connect(SERVER))).toBe('ECONNREFUSED');
      expect(await codeOf(client.connect({ host: 'localhost', port: 7000 }))).toBe('ECONNREFUSED');
      expect(await codeOf(client.connect({ host: 'nobody', port: 7000 }))).toBe('ENOTFOUND');
      expect(await codeOf(client.listen({ host: sim.address('server'), port: 1 }))).toBe('EADDRNOTAVAIL');
      const listener = await sim.host('server').listen({ host: 'server', port: 7000 });
      const socket = await client.connect(SERVER);
      expect(socket.localAddress).toMatchObject({ host: sim.address('client') });
      expect((await listener.accept()).remoteAddress).toEqual(socket.localAddress);
    }));

  test('a full backlog makes a client wait for its retry', () =>
    explore({ seeds: 10 }, async (sim) => {
      const listener = await sim.host('server').listen({ ...ANY, backlog: 1 });
      const connect = () => sim.host('client').connect(SERVER);
      await Promise.all([connect(), connect()]);
      const third = connect();
      await sim.host('server').sleep(500);
      await listener.accept();
      await third;
      expect(sim.now()).toBeGreaterThan(1000);
    }));

  test('10,000 connections echo', () =>
    simulate({ seed: 1 }, async (sim) => {
      const listener = await sim.host('server').listen(ANY);
      sim.spawn('server', () => listener.serve((socket) => socket.receive((chunk) => socket.write(chunk))));
      const sockets = await Promise.all(Array.from({ length: 10_000 }, () => sim.host('client').connect(SERVER)));
      const replies = sockets.map(async (socket, index) => {
        socket.write(`${index}`);
        socket.shutdown();
        return Number(await readToEnd(socket));
      });
      expect(await Promise.all(replies)).toEqual(sockets.map((_, index) => index));
    }));
});

describe('a partition', () => {
  test('holds TCP bytes until every cut has healed, and spares other hosts', () =>
    explore({ seeds: 20 }, async (sim) => {
      const [client, server] = await connection(sim);
      await client.write('sent before, ');
      const heals = [sim.partition('client', 'server'), sim.partition('server', 'client')];
      client.write('sent during');
      client.close();
      await sim.host('server').listen(ANY);
      await sim.host('third').connect(SERVER);
      for (const heal of heals) {
        expect(await codeOf(server.readable({ timeout: 3_600_000 }))).toBe('ETIMEDOUT');
        heal();
        heal();
      }
      expect(`${await readToEnd(server)}`).toBe('sent before, sent during');
    }));

  test('times a connect out after 127 s', () =>
    simulate(async (sim) => {
      await sim.host('server').listen(ANY);
      sim.partition('client', 'server');
      expect(await codeOf(sim.host('client').connect(SERVER))).toBe('ETIMEDOUT');
      expect(Math.round(sim.now() / 1000)).toBe(127);
    }));

  test('is found by keep-alive', () =>
    simulate(async (sim) => {
      const [client] = await connection(sim, { keepAlive: 5000 });
      sim.partition('client', 'server');
      expect(await codeOf(readOne(client))).toBe('ETIMEDOUT');
    }));
});

describe('resets and crashes', () => {
  test('a reset reaches both ends', () =>
    explore({ seeds: 10 }, async (sim) => {
      const reads = (await connection(sim)).map((socket) => codeOf(readOne(socket)));
      sim.reset('client', 'server');
      expect(await Promise.all(reads)).toEqual(['ECONNRESET', 'ECONNRESET']);
    }));

  test('a crash resets peers and frees ports, and the host reboots at the same address', () =>
    explore({ seeds: 10 }, async (sim) => {
      const [client] = await connection(sim);
      const [before, address] = [sim.host('server'), sim.address('server')];
      await before.listen(ANY);
      sim.crash('server');
      expect(await codeOf(readOne(client))).toBe('ECONNRESET');
      expect(await codeOf(sim.host('client').connect(SERVER))).toBe('ECONNREFUSED');
      expect(sim.host('server')).not.toBe(before);
      expect((await connection(sim))[0].remoteAddress).toMatchObject({ host: address });
    }));

  test('after a silent crash, a peer learns nothing until it writes', () =>
    explore({ seeds: 10 }, async (sim) => {
      const [client] = await connection(sim);
      sim.crash('server', { silent: true });
      expect(await codeOf(client.readable({ timeout: 60_000 }))).toBe('ETIMEDOUT');
      client.write('anyone?');
      expect(await codeOf(readOne(client))).toBe('ECONNRESET');
    }));

  test("a crashed host's code never runs again, and what it still asks for has no effect", () =>
    simulate(async (sim) => {
      const [, server] = await connection(sim);
      const loop = sim.host('server');
      const file = await loop.open('/log', 'w');
      const before = [readOne(server), loop.sleep(1), file.sync(), server.write('x')];
      sim.crash('server');
      const after = [
        loop.listen(ANY),
        loop.open('/ghost', 'w'),
        loop.connect({ host: sim.address('client'), port: 1 }),
      ];
      const settled = Promise.race([...before, ...after].map(codeOf));
      expect(await Promise.race([settled, sim.host('client').sleep(3_600_000)])).toBeUndefined();
      expect(await codeOf(sim.host('server').open('/ghost', 'r'))).toBe('ENOENT');
      expect(await codeOf(sim.host('server').listen(ANY))).toBe('ok');
    }));

  test("a test can still close a crashed host's loop", () =>
    explore({ seeds: 10 }, async (sim) => {
      const loop = sim.host('server');
      await Promise.all([connection(sim), loop.open('/log', 'w'), loop.bind(ANY)]);
      sim.crash('server');
      expect(await codeOf(loop.close())).toBe('ok');
    }));

  test('a crash leaves socket files behind', () =>
    simulate(async (sim) => {
      await sim.host('a').listen({ path: '/run/a.sock' });
      await sim.host('a').syncDirectory('/run');
      sim.crash('a');
      expect(await codeOf(sim.host('a').connect({ path: '/run/a.sock' }))).toBe('ECONNREFUSED');
      expect(await codeOf(sim.host('a').listen({ path: '/run/a.sock' }))).toBe('EADDRINUSE');
    }));
});

describe('a named error strikes the next such call, once', () => {
  test.each([
    ['getaddrinfo', 'EAI_AGAIN'],
    ['getaddrinfo', 'ENOTFOUND'],
    ['connect', 'ENETUNREACH'],
  ] as const)('%s %s', (syscall, code) =>
    simulate(async (sim) => {
      await sim.host('server').listen(ANY);
      sim.fail('client', syscall, code);
      expect(await codeOf(sim.host('client').connect(SERVER))).toBe(code);
      expect(await codeOf(sim.host('client').connect(SERVER))).toBe('ok');
    }),
  );

  test('accept, read and write', () =>
    simulate(async (sim) => {
      const listener = await sim.host('server').listen(ANY);
      const client = await sim.host('client').connect(SERVER);
      await client.write('x');
      sim.fail('server', 'read', 'ETIMEDOUT');
      sim.fail('server', 'accept', 'EMFILE');
      sim.fail('client', 'write', 'EPIPE');
      expect(await codeOf(listener.accept())).toBe('EMFILE');
      expect(await codeOf(readOne(await listener.accept()))).toBe('ETIMEDOUT');
      expect(await codeOf(client.write('y'))).toBe('EPIPE');
    }));
});

describe('datagrams', () => {
  const all = Array.from({ length: 100 }, (_, index) => index);
  const sorted = (numbers: number[]) => numbers.toSorted((a, b) => a - b);

  /** Sends the numbers under a fault and then again without it, and gives what arrived each time. */
  const sendAll = (fault: (sim: Sim) => () => void) =>
    simulate({ seed: 1 }, async (sim) => {
      const arrived: number[] = [];
      const receiver = await sim.host('server').bind(ANY);
      sim.spawn('server', () => receiver.receive((data) => arrived.push(Number(data))));
      const sender = await sim.host('client').bind({ host: '0.0.0.0', port: 0, remote: SERVER });
      const round = async () => {
        await Promise.all(all.map((number) => sender.send(`${number}`)));
        await sim.host('client').sleep(1000);
        return arrived.splice(0);
      };
      const stop = fault(sim);
      const during = await round();
      stop();
      expect(await round()).toEqual(all);
      return during;
    });

  test('are lost in a partition', async () => {
    expect(await sendAll((sim) => sim.partition('client', 'server'))).toEqual([]);
  });

  test('are lost on request', async () => {
    const arrived = await sendAll((sim) => sim.degrade('client', 'server', { loss: 0.3 }));
    expect(Math.abs(arrived.length - 70)).toBeLessThan(20);
    expect(arrived).toEqual(sorted(arrived));
  });

  test('are repeated on request', async () => {
    const arrived = await sendAll((sim) => sim.degrade('client', 'server', { duplicate: 1 }));
    expect(sorted(arrived)).toEqual(sorted([...all, ...all]));
  });

  test('are reordered on request', async () => {
    const arrived = await sendAll((sim) => sim.degrade('client', 'server', { reorder: 0.3 }));
    expect(arrived).not.toEqual(all);
    expect(sorted(arrived)).toEqual(all);
  });

  test('to a group reach the hosts that have joined it', () =>
    simulate(async (sim) => {
      const sockets = await Promise.all(['a', 'b', 'c'].map((name) => sim.host(name).bind(ANY)));
      for (const socket of sockets.slice(1)) socket.join('239.1.1.1');
      await sockets[0]?.send('hello', { host: '239.1.1.1', port: ANY.port });
      const reads = sockets.map((socket) => codeOf(socket.read(Buffer.alloc(8), { timeout: 100 })));
      expect(await Promise.all(reads)).toEqual(['ETIMEDOUT', 'ok', 'ok']);
    }));
});
