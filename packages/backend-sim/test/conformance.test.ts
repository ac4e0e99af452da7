import { simulate } from '@anyloop/backend-sim';
import { aroundCase } from '@anyloop/backend-sim/conformance';
import { runConformance } from '@anyloop/conformance';
import { expect, test } from 'vitest';

const seeds = Array.from({ length: Number(process.env.SIM_CONFORMANCE_SEEDS ?? 8) }, (_, index) => index + 1);

const capabilitiesWith = (seed: number) => simulate({ seed }, (sim) => sim.host('a').capabilities);

test.each(seeds)('passes the conformance kit with seed %i', async (seed) => {
  const { results, passed } = await runConformance({ aroundCase: (run) => aroundCase(run, seed) });
  expect(results.filter(({ status }) => status === 'failed')).toEqual([]);
  expect(passed).toBeGreaterThan(300);
});

test('is a proactor on even seeds, and otherwise the same', async () => {
  const [odd, even] = [await capabilitiesWith(1), await capabilitiesWith(2)];
  expect(even).toEqual({ ...odd, nativeCompletions: true });
});

test('lacks only what takes a real process, descriptor or kernel', async () => {
  const capabilities = await capabilitiesWith(1);
  const lacking = Object.entries(capabilities).flatMap(([name, has]) => (has ? [] : [name]));
  expect(lacking.sort()).toEqual([
    'adopt',
    'descriptorEdge',
    'descriptorPassing',
    'descriptors',
    'eagerAccept', // A limit of the node backend, and not a feature.
    'handOver',
    'nativeCompletions',
    'nativeFiles',
    'peerCredentials',
    'rawOptions',
    'realHost',
    'resetDropsInput', // This and the next are limits of Windows.
    'silentRefusals',
    'zeroCopyFiles',
    'zeroCopyPipes',
  ]);
});
