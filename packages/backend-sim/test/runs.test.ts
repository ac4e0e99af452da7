import { readFile } from 'node:fs/promises';
import { setImmediate, setTimeout } from 'node:timers/promises';
import { explore, type Sim, simulate } from '@anyloop/backend-sim';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { ANY, connection, failureOf, outcomes } from './support.js';

afterEach(() => {
  vi.unstubAllEnvs();
  vi.useRealTimers();
});

describe('virtual time', () => {
  test('a year passes exactly, on every host', async () => {
    const year = 365 * 86_400_000;
    const times = await simulate(async (sim) => {
      await sim.host('a').sleep(year);
      return [sim.now(), sim.host('a').now(), sim.host('b').now()];
    });
    expect(times).toEqual([year, year, year]);
  });

  test('stands still while promises, ticks and immediates are at work', () =>
    simulate(async (sim) => {
      sim.host('a').timer(1, () => {});
      for (let round = 0; round < 20; round++) {
        await setImmediate();
        await new Promise((resolve) => process.nextTick(resolve));
      }
      expect(sim.now()).toBe(0);
    }));

  test('passes although the test polls with immediates', () =>
    simulate(async (sim) => {
      let rang = false;
      sim.host('a').timer(1000, () => (rang = true));
      while (!rang) await setImmediate();
      expect(sim.now()).toBe(1000);
    }));

  test('passes although the test polls with sleep(0)', () =>
    simulate(async (sim) => {
      let rang = false;
      sim.host('a').timer(1, () => (rang = true));
      while (!rang) await sim.host('a').sleep(0);
      expect(sim.now()).toBeGreaterThanOrEqual(1);
    }));

  test('passes although a watcher spins', () =>
    simulate(async (sim) => {
      const [socket] = await connection(sim);
      let events = 0;
      sim.host('client').watch(socket, { writable: true }, () => events++);
      await sim.host('client').sleep(10);
      expect(events).toBeGreaterThan(10);
    }));

  test('stands still during real work', () =>
    simulate(async (sim) => {
      sim.host('a').timer(1, () => {});
      expect(await sim.real(setTimeout(5, 'late'))).toBe('late');
      await expect(sim.real(readFile('/no/such/file'))).rejects.toMatchObject({ code: 'ENOENT' });
      expect(sim.now()).toBe(0);
    }));

  test("is not stopped by the test runner's fake timers", async () => {
    vi.useFakeTimers();
    expect(await simulate((sim) => sim.host('a').sleep(5).then(sim.now))).toBe(5);
  });

  test('timers that are due together on two hosts fire in either order', async () => {
    const first = (sim: Sim) => Promise.race(['a', 'b'].map(async (name) => (await sim.host(name).sleep(5)) ?? name));
    expect(await outcomes(first)).toEqual(['a', 'b']);
  });
});

describe('a failure', () => {
  test("is the test's own error, with the seed and how to replay it", async () => {
    const thrown = Object.assign(new RangeError('boom'), { code: 'MINE' });
    const failure = await failureOf(simulate({ seed: 42 }, () => Promise.reject(thrown)));
    expect(failure).toBe(thrown);
    expect(failure).toMatchObject({ seed: 42, code: 'MINE' });
    for (const text of [failure.message, failure.stack]) expect(text).toMatch(/boom\n[\s\S]*ANYLOOP_SEED=42\b/);
  });

  test.each([['text'], [undefined], [Object.freeze(new Error('frozen'))]])('wraps %s', async (thrown) => {
    const failure = await failureOf(simulate({ seed: 3 }, () => Promise.reject(thrown)));
    expect(failure.cause).toBe(thrown);
    expect(failure.message).toContain('seed 3');
  });

  test('carries the timeline, and prints it on request', async () => {
    const fail = async (sim: Sim) => {
      const [client] = await connection(sim);
      await client.write('\0hi\n');
      sim.log('giving up');
      throw new Error('boom');
    };
    const quiet = await failureOf(simulate({ seed: 1, fragmentation: 0 }, fail));
    expect(quiet.timeline).toMatch(/ms {2}client {2}write +client:\d+ ↔ server:7000 {2}4 B "\\x00hi\\n"\n.*giving up$/);
    expect(quiet.message).not.toContain('giving up');
    vi.stubEnv('ANYLOOP_TIMELINE', '1');
    expect((await failureOf(simulate({ seed: 1, fragmentation: 0 }, fail))).message).toContain(quiet.timeline);
  });

  test('of a spawned task fails the run', async () => {
    const run = simulate(async (sim) => {
      sim.spawn('a', (loop) => loop.sleep(5).then(() => Promise.reject(new Error('in the background'))));
      await sim.host('b').sleep(1000);
    });
    expect((await failureOf(run)).message).toMatch(/in the background[\s\S]*at 5\.000 ms/);
  });

  test('by deadlock lists the waiting operations', async () => {
    const run = simulate(async (sim) => {
      const [client] = await connection(sim);
      await Promise.all([client.read(Buffer.alloc(1)), (await sim.host('idle').listen(ANY)).accept()]);
    });
    const { code, message } = await failureOf(run);
    expect(code).toBe('ERR_SIM_DEADLOCK');
    expect(message).toMatch(/client: read on socket server:7000/);
    expect(message).toMatch(/idle: accept on listener/);
  });

  test('by waiting for a crashed host says so', async () => {
    const run = simulate(async (sim) => {
      const sleeping = sim.host('a').sleep(5);
      sim.crash('a');
      await sleeping;
    });
    expect((await failureOf(run)).message).toMatch(/a \(crashed.*: sleep$/m);
  });

  test('by waiting for a real timer names the remedy', async () => {
    expect((await failureOf(simulate(() => setTimeout(50)))).message).toContain('sim.real()');
  });

  test.each([
    [{ timeLimit: 10_000 }, /timeLimit of 10000/],
    [{}, /after 2000000 turns/],
  ])('ends a run that would go on for ever: %j', async (options, message) => {
    const run = simulate(options, (sim) => {
      const heartbeat = sim.host('a').timer(300, () => heartbeat.refresh());
      return new Promise(() => {});
    });
    expect(await failureOf(run)).toMatchObject({ code: 'ERR_SIM_TIME_LIMIT', message: expect.stringMatching(message) });
  });

  test('comes of aiming a fault at a host that never boots', async () => {
    const run = simulate((sim) => {
      sim.host('server');
      sim.crash('srever');
    });
    expect((await failureOf(run)).message).toMatch(/"srever".*boots: server/);
  });
});

describe('seeds', () => {
  test('explore stops at the first seed that fails', async () => {
    const seen: number[] = [];
    const run = explore({ firstSeed: 5, seeds: 10 }, ({ seed }) => expect(seen.push(seed)).toBeLessThan(3));
    expect(await failureOf(run)).toMatchObject({ seed: 7 });
    expect(seen).toEqual([5, 6, 7]);
  });

  test('ANYLOOP_SEED picks the seed, unless the test names its own', async () => {
    vi.stubEnv('ANYLOOP_SEED', '77');
    expect(await outcomes(async ({ seed }) => seed)).toEqual([77]);
    expect(await simulate(({ seed }) => seed)).toBe(77);
    expect(await simulate({ seed: 0 }, ({ seed }) => seed)).toBe(0);
  });

  test('sim.random does not depend on the I/O that came before', async () => {
    const afterIo = await simulate({ seed: 9 }, (sim) => connection(sim).then(sim.random));
    expect(await simulate({ seed: 9 }, (sim) => sim.random())).toBe(afterIo);
    expect(await simulate({ seed: 9 + 2 ** 32 }, (sim) => sim.random())).not.toBe(afterIo);
  });
});

describe('bad input is refused by name', () => {
  test.each([[{ seed: 1.5 }], [{ seeds: 3 }], [{ latency: [5, 1] }], [{ latency: '5ms' }], [{ timeLimit: -1 }]])(
    '%j',
    async (options) => {
      const message = expect.stringContaining(Object.keys(options).join());
      await expect(simulate(options as object, () => {})).rejects.toMatchObject({
        code: 'ERR_INVALID_CONFIG',
        message,
      });
    },
  );

  test('in ANYLOOP_SEED', async () => {
    vi.stubEnv('ANYLOOP_SEED', 'abc');
    await expect(simulate(() => {})).rejects.toThrow(/ANYLOOP_SEED/);
  });

  test('in calls', () =>
    simulate((sim) => {
      for (const name of ['', 'two words', 'localhost', '10.0.0.1']) expect(() => sim.host(name)).toThrow(/"name"/);
      sim.host('a');
      expect(() => sim.fail('a', 'wrte' as 'write', 'EIO')).toThrow(/"syscall" must be one of/);
      expect(() => sim.fail('a', 'write', 'EOOPS')).toThrow(/"code"/);
      expect(() => sim.degrade('a', 'a', { loss: 10 })).toThrow(/loss/);
    }));
});
