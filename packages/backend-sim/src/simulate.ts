import { randomInt } from 'node:crypto';
import type { ExploreOptions, Sim, SimulateOptions } from './api.js';
import { parse, type Settings, schemas, seedToReplay } from './options.js';
import { Run } from './run.js';
import { checkFunction, createSim } from './sim.js';

/** Code that runs inside a simulation. */
export type Test<T> = (sim: Sim) => T | PromiseLike<T>;

function runOnce<T>(settings: Settings, test: Test<T>): Promise<T> {
  const run = new Run(settings);
  return run.execute(() => test(createSim(run)));
}

function withOptions<Options, T>(first: Options | Test<T>, second: Test<T> | undefined): [unknown, Test<T>] {
  const [options, test] = typeof first === 'function' && !second ? [{}, first] : [first ?? {}, second];
  checkFunction('test', test);
  return [options, test as Test<T>];
}

/**
 * Runs `test` on a simulated network, disk and clock, and gives its result. The same seed gives the same run.
 * Rejects with a `SimulationFailure` if the test throws, deadlocks or runs out of time.
 */
export function simulate<T>(options: SimulateOptions, test: Test<T>): Promise<T>;
export function simulate<T>(test: Test<T>): Promise<T>;
export async function simulate<T>(first: SimulateOptions | Test<T>, second?: Test<T>): Promise<T> {
  const [options, test] = withOptions(first, second);
  const { seed, ...settings } = parse(schemas.simulate, options, 'simulate');
  return runOnce({ ...settings, seed: seed ?? seedToReplay() ?? randomInt(2 ** 32) }, test);
}

/** Simulates `test` under one seed after another, and rejects at the first that fails. `ANYLOOP_SEED` picks one. */
export function explore(options: ExploreOptions, test: Test<unknown>): Promise<void>;
export function explore(test: Test<unknown>): Promise<void>;
export async function explore(first: ExploreOptions | Test<unknown>, second?: Test<unknown>): Promise<void> {
  const [options, test] = withOptions(first, second);
  const { seeds, firstSeed, ...settings } = parse(schemas.explore, options, 'explore');
  const replay = seedToReplay();
  const [start, count] = replay === undefined ? [firstSeed, seeds] : [replay, 1];
  for (let index = 0; index < count; index++) await runOnce({ ...settings, seed: start + index }, test);
}
