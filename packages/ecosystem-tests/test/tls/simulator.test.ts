import { simulate } from '@anyloop/backend-sim';
import { aroundCase } from '@anyloop/backend-sim/conformance';
import { runConformance } from '@anyloop/conformance';
import { startTls } from 'anyloop';
import { expect, test } from 'vitest';
import { collect } from '../support/network.js';
import { EVERYWHERE, serving, trusting, withEachEngine } from './support/setup.js';

/** Connects a client to a server that runs `handler`, and runs `use` with it. */
function talk(seed: number, handler, use, options = {}) {
  return simulate({ seed }, async (sim) => {
    const listener = await sim.host('server').listen({ host: '0.0.0.0', port: 1 });
    sim.spawn('server', () => listener.serve(async (plain) => handler(await startTls(plain, serving), sim)));
    const plain = await sim.host('client').connect({ host: 'server', port: 1 });
    return use(await startTls(plain, { ...trusting, ...options }), sim);
  });
}

withEachEngine('in the simulator', (engine) => {
  // An odd seed makes the simulator a reactor, and an even one a proactor.
  test.each(EVERYWHERE ? [1, 2, 3, 4] : [engine === 'native' ? 1 : 2])(
    "the kit's stream cases pass, seed %i",
    async (seed) => {
      const { results, passed } = await runConformance({
        aroundCase: (run) => aroundCase(run, seed),
        layer: (socket, side) => startTls(socket, side === 'client' ? trusting : serving),
      });
      expect(results.filter(({ status }) => status === 'failed')).toEqual([]);
      expect(passed).toBeGreaterThan(150);
    },
  );

  test('timeouts run on virtual time', async () => {
    const answerLate = (secure, sim) =>
      sim
        .host('server')
        .sleep(600_000)
        .then(() => secure.write('late'));
    const [code, time] = await talk(1, answerLate, async (secure, sim) => [
      await secure.read(Buffer.alloc(9), { timeout: 1000 }).catch(({ code }) => code),
      sim.now(),
    ]);
    expect([code, Math.floor(time / 1000)]).toEqual(['ETIMEDOUT', 1]);
  });

  test.each(['TLSv1.2', 'TLSv1.3'])('a run replays from its seed, in %s', async (maxVersion) => {
    const echo = (secure) => secure.receive((chunk) => secure.write(chunk));
    const use = async (secure, sim) => {
      void secure.write(Buffer.alloc(300_000));
      void secure.shutdown();
      return [(await collect(secure)).length, sim.now()];
    };
    const outcomes = new Set<string>();
    for (let run = 0; run < 24; run++) outcomes.add(`${await talk(run % 3, echo, use, { maxVersion })}`);
    expect([...outcomes]).toEqual(Array(3).fill(expect.stringMatching(/^300000,/)));
  });
});
