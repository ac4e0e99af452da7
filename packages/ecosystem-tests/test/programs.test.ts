import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { defaultLoop } from 'anyloop';
import { explore, simulate } from 'anyloop/sim';
import * as undici from 'undici';
import { afterAll, describe, expect, test } from 'vitest';
import { scenarios } from './programs/scenarios.mjs';
import { certificateFor } from './support/certificates.js';
import { run } from './support/network.js';

const SEEDS = Array.from({ length: 200 }, (_, index) => index + 1);

// Its signatures vary in length, which must not change a replay.
const certificate = await certificateFor('server');
const folder = mkdtempSync(join(tmpdir(), 'anyloop-programs-'));
const NODE_EXTRA_CA_CERTS = join(folder, 'ca.pem');
writeFileSync(NODE_EXTRA_CA_CERTS, certificate.cert);
afterAll(() => rmSync(folder, { recursive: true }));
// A process that is running already can trust a certificate only this way.
undici.setGlobalDispatcher(new undici.Agent({ connect: { ca: certificate.cert } }));

async function digestsOf(name: string, seeds: number[]): Promise<string[]> {
  const args = [
    join(import.meta.dirname, 'programs/timelines.mjs'),
    name,
    JSON.stringify(seeds),
    JSON.stringify(certificate),
  ];
  const output = await run(process.execPath, args, { NODE_EXTRA_CA_CERTS }, 120_000);
  return output.match(/seed \d+: \w+/g) ?? [];
}

describe.each(Object.entries(scenarios(certificate)))('%s in the simulator', { timeout: 180_000 }, (name, scenario) => {
  test('survives resets, partitions and crashes', () => explore({ seeds: SEEDS.length }, scenario));

  test('does so under node:test, with the same timelines in a cold process and a warm one', async () => {
    const warm = await digestsOf(name, SEEDS);
    expect(new Set(warm.map((line) => line.split(': ')[1])).size).toBe(SEEDS.length);
    expect(await digestsOf(name, SEEDS.slice(-20).reverse())).toEqual(warm.slice(-20).reverse());
  });
});

test("a dispatcher that a host sets is that host's alone", async () => {
  const before = undici.getGlobalDispatcher();
  await simulate(async (sim) => {
    await sim.run('mocked', () => {
      const mock = new undici.MockAgent();
      mock.get('http://nobody').intercept({ path: '/' }).reply(204).persist();
      undici.setGlobalDispatcher(mock);
    });
    await expect(sim.run('other', () => fetch('http://nobody'))).rejects.toMatchObject({
      cause: { code: 'ENOTFOUND' },
    });
    expect((await sim.run('mocked', () => fetch('http://nobody'))).status).toBe(204);
  });
  expect(undici.getGlobalDispatcher()).toBe(before);
});

test("inside sim.run the default loop is the host's", () =>
  simulate(async (sim) => {
    expect(await sim.run('host', defaultLoop)).toBe(sim.host('host'));
    expect(defaultLoop().backend).not.toBe('sim');
  }));
