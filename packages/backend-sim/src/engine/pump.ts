// Runs the steps of all simulations on this thread, each only when JavaScript has nothing else to do.
//
// Node empties the tick and microtask queues between two immediates, even within one pass of its event loop. So
// immediates are queued in batches, which makes a step several times cheaper than a pass of its own.
import { setImmediate } from '@anyloop/core';

const STEPS_PER_PASS = 24;

/** How many passes a step waits for other code's immediates. It is bounded because that code may be polling. */
const PATIENCE = 50;

const steps: (() => void)[] = [];
let queued = 0;
let passesWaited = 0;
let yielding = false;

/** Calls `step` once, when promises, ticks and immediates have run out. */
export function whenQuiet(step: () => void): void {
  steps.push(step);
  if (queued === 0) queuePass();
}

function queuePass(): void {
  const size = yielding ? 1 : STEPS_PER_PASS;
  yielding = false;
  for (let count = 0; count < size; count++) setImmediate(tryStep);
  // The last of a pass takes no step, so an immediate that a step leads to always comes before the next pass.
  setImmediate(endPass);
  queued = size + 1;
}

function tryStep(): void {
  queued--;
  if (yielding || steps.length === 0) return;
  if (passesWaited < PATIENCE && countImmediates() > queued) {
    yielding = true;
    passesWaited++;
    return;
  }
  passesWaited = 0;
  steps.shift()?.();
}

function endPass(): void {
  queued--;
  if (steps.length > 0) queuePass();
}

function countImmediates(): number {
  let count = 0;
  for (const kind of process.getActiveResourcesInfo()) if (kind === 'Immediate') count++;
  return count;
}
