import { inspect } from 'node:util';
import type { Hold } from '@anyloop/core';
import type { SimulationFailure } from './api.js';
import { wantsTimeline } from './options.js';

const MAX_HOLDS_SHOWN = 20;

/** What one loop waits for. */
export interface Waiting {
  host: string;
  holds: Hold[];
}

function codedError(code: string, ...paragraphs: string[]): Error {
  return Object.assign(new Error(paragraphs.join('\n')), { code });
}

function describeHold({ kind, description, operations }: Hold): string {
  const names = operations.join(', ');
  if (kind === 'timer') return description;
  return kind === 'operation' ? description.replace(kind, names) : `${names} on ${description}`;
}

function describeWaiting(loops: Waiting[]): string {
  const lines = loops.flatMap(({ host, holds }) => {
    const shown = holds.slice(0, MAX_HOLDS_SHOWN).map(describeHold);
    if (holds.length > shown.length) shown.push(`and ${holds.length - shown.length} more`);
    return shown.map((line) => `  ${host}: ${line}`);
  });
  return lines.length > 0 ? ['Waiting:', ...lines].join('\n') : 'No simulated operation is waiting.';
}

/** The error of a run in which nothing more can happen. */
export function deadlockError(loops: Waiting[]): Error {
  return codedError(
    'ERR_SIM_DEADLOCK',
    'Deadlock: the test has not finished, and nothing more can happen in the simulation.',
    describeWaiting(loops),
    'If the test waits for something real, such as setTimeout, AbortSignal.timeout or node:fs, do that inside',
    'sim.run(), use loop.sleep or a timeout option instead, or wrap the wait in sim.real().',
  );
}

/** The error of a run that has reached its time limit. */
export function timeLimitError(limit: number, loops: Waiting[]): Error {
  const headline = `The test has not finished within its timeLimit of ${limit} virtual milliseconds.`;
  return codedError('ERR_SIM_TIME_LIMIT', headline, describeWaiting(loops));
}

/** The error of a run without a time limit that seems to go on for ever. */
export function endlessError(turns: number, loops: Waiting[]): Error {
  const headline = `The test has not finished after ${turns} turns. If it needs more, give it a timeLimit.`;
  return codedError('ERR_SIM_TIME_LIMIT', headline, describeWaiting(loops));
}

/** The error of a run whose faults were aimed at a host that never ran, which would otherwise pass untested. */
export function unknownHostError(name: string, booted: string[]): Error {
  const headline = `The test names the host "${name}", but never boots it. It boots: ${booted.join(', ') || 'none'}.`;
  return codedError('ERR_SIM_UNKNOWN_HOST', headline);
}

/** Whether `thrown` can carry the report itself, so that test runners still see its class, code and diff. */
function canAnnotate(thrown: unknown): thrown is Error {
  return thrown instanceof Error && !('timeline' in thrown) && Object.isExtensible(thrown);
}

/** Adds to what failed a run how to replay it. */
export function asFailure(thrown: unknown, seed: number, time: number, timeline: string): SimulationFailure {
  const error = canAnnotate(thrown)
    ? thrown
    : new Error(thrown instanceof Error ? thrown.message : `The test threw ${inspect(thrown)}`, { cause: thrown });
  const report = [
    `\n\nThe simulation failed with seed ${seed}, at ${time.toFixed(3)} ms of virtual time.`,
    `Replay it with ANYLOOP_SEED=${seed}, or with simulate({ seed: ${seed} }, …).`,
    wantsTimeline() ? `\n${timeline}\n` : 'Add ANYLOOP_TIMELINE=1 to see what each host did.',
  ].join('\n');
  // The stack has its own copy of the message, and that is the one that Node prints.
  const stack = error.stack ?? '';
  const frames = stack.search(/\n+ {4}at /);
  const hidden = (value: string) => ({ value, writable: true, configurable: true, enumerable: false });
  Object.defineProperties(error, {
    stack: hidden(frames < 0 ? stack + report : stack.slice(0, frames) + report + stack.slice(frames)),
    message: hidden(error.message.trimEnd() + report),
    timeline: hidden(timeline),
  });
  return Object.assign(error, { seed }) as SimulationFailure;
}
