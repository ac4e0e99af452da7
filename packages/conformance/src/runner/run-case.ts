import { clearTimeout, setTimeout } from 'node:timers';
import { inspect } from 'node:util';
import type { Capabilities } from '@anyloop/core';
import { Context } from '../toolkit/context.js';
import type { Case } from '../toolkit/suite.js';
import type { Subject } from './subject.js';

/** How a case ended. */
export type Outcome =
  { status: 'passed' } | { status: 'skipped'; reason: string } | { status: 'failed'; error: unknown };

/** How long a case may take by default, in milliseconds. Nearly all need a hundredth of it. */
export const DEFAULT_TIMEOUT = 20_000;

const CLEANUP_TIMEOUT = 1_000;

function whySkipped(testCase: Case, capabilities: Capabilities, subject: Subject): string | undefined {
  if (subject.layer && !testCase.layered) return 'does not apply to a layer';
  const missing = testCase.needs?.filter((name) => !capabilities[name]) ?? [];
  if (missing.length > 0) return `needs ${missing.join(' and ')}`;
  const present = testCase.lacks?.filter((name) => capabilities[name]) ?? [];
  if (present.length > 0) return `only for backends without ${present.join(' and ')}`;
  if (testCase.guests && !subject.specifier) return 'another process needs the backend as a name or a module';
  return undefined;
}

function hungError(timeout: number, context: Context | undefined): Error {
  const holds = context?.loop.holds().map((hold) => `${hold.description}: ${hold.operations.join(', ')}`) ?? [];
  return new Error(`Still not finished after ${timeout} ms. The loop waits for ${inspect(holds)}`);
}

/** Settles as `work` does, unless the time runs out or an error goes uncaught first. */
async function guarded(work: () => Promise<unknown>, timeout: number, whenHung: () => Error): Promise<void> {
  let fail: (error: Error) => void = () => {};
  const interrupted = new Promise<never>((_resolve, reject) => {
    fail = reject;
  });
  const onUncaught = (cause: unknown) => fail(new Error('An exception went uncaught', { cause }));
  const onUnhandled = (cause: unknown) => fail(new Error('A rejection went unhandled', { cause }));
  const timer = setTimeout(() => fail(whenHung()), timeout);
  process.on('uncaughtException', onUncaught).on('unhandledRejection', onUnhandled);
  try {
    // Unhandled rejections are announced after the microtasks, so the verdict waits for one more turn.
    await Promise.race([work().finally(() => new Promise(setImmediate)), interrupted]);
  } finally {
    clearTimeout(timer);
    process.off('uncaughtException', onUncaught).off('unhandledRejection', onUnhandled);
  }
}

/** Runs one case on a fresh loop, and closes what it opened. It never rejects. */
export async function runCase(testCase: Case, subject: Subject, timeout: number): Promise<Outcome> {
  let context: Context | undefined;
  let outcome: Outcome | undefined;
  const work = () =>
    subject.aroundCase(async (openLoop) => {
      context = new Context(openLoop, subject);
      const reason = whySkipped(testCase, context.capabilities, subject);
      try {
        if (!reason) await testCase.body(context);
        outcome ??= reason ? { status: 'skipped', reason } : { status: 'passed' };
      } catch (error) {
        outcome ??= { status: 'failed', error };
      }
      await context.end();
    });
  try {
    await guarded(work, timeout, () => hungError(timeout, context));
  } catch (error) {
    if (outcome?.status !== 'failed') outcome = { status: 'failed', error };
    // The case has failed already, and what its remains do on the way out must not be blamed on the next one.
    const cleanUp = async () => context?.end();
    await guarded(cleanUp, CLEANUP_TIMEOUT, () => new Error('Cleaning up hung')).catch(() => {});
  }
  return outcome ?? { status: 'failed', error: new Error('aroundCase settled before the case had run') };
}
