import { execFileSync, spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { timelineOf } from './busy-cluster.mjs';

const seeds = [1, 2, 3, 4, 5, 6, 7, 8];

function inAnotherProcess(order: number[]): string[] {
  const program = join(import.meta.dirname, 'busy-cluster.mjs');
  return JSON.parse(
    execFileSync(process.execPath, [program, ...order.map(String)], { encoding: 'utf8', maxBuffer: 1e8 }),
  );
}

test('a seed gives the same timeline in any process, whatever ran before it or runs beside it', async () => {
  const timelines = inAnotherProcess(seeds);
  expect(inAnotherProcess(seeds.toReversed()).toReversed()).toEqual(timelines);
  expect(await Promise.all(seeds.map(timelineOf))).toEqual(timelines);
  for (const event of ['accept', 'read', 'receive', 'lost', 'PARTITION', 'CRASH', 'DAMAGE']) {
    expect(timelines.join().includes(`  ${event}`), event).toBe(true);
  }
});

test('different seeds give different orders of events, and not only different times and ports', async () => {
  const timelines: string[] = await Promise.all(seeds.map(timelineOf));
  expect(new Set(timelines.map((timeline) => timeline.replace(/[\d ]+/g, ''))).size).toBe(seeds.length);
});

function runProgram(source: string) {
  const imports = `import test from 'node:test'; import { explore, simulate } from '@anyloop/backend-sim';`;
  const options = { encoding: 'utf8', cwd: import.meta.dirname } as const;
  return spawnSync(process.execPath, ['--input-type=module', '--eval', imports + source], options);
}

test('node:test reports the seed that failed', () => {
  const { status, stdout } = runProgram(`
    test('t', () => explore(async (sim) => { await sim.host('a').sleep(5); if (sim.seed === 12) throw Error('no'); }))`);
  expect(status).toBe(1);
  expect(stdout).toContain('ANYLOOP_SEED=12');
});

test("an error that escapes from a host's callback is printed with the seed", () => {
  const { status, stderr } = runProgram(`
    await simulate({ seed: 12 }, (sim) => { sim.host('a').timer(1, () => { throw Error('no'); }); return sim.host('a').sleep(5); })`);
  expect(status).toBe(1);
  expect(stderr).toContain('ANYLOOP_SEED=12');
});
