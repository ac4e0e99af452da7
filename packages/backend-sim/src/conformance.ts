import { type Loop, openLoop } from '@anyloop/core';
import { simulate } from './simulate.js';

/** Runs one case of the conformance kit on a simulated host, under `seed`, or else `ANYLOOP_SEED` or a new seed. */
export function aroundCase(runCase: (open: () => Loop) => Promise<void>, seed?: number): Promise<void> {
  return simulate({ seed, disk: { directories: ['/'] } }, (sim) => runCase(() => openLoop(sim.backend('host'))));
}
