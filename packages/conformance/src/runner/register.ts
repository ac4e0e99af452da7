import { argumentError } from '@anyloop/core';
import { judge, type KitOptions, selectCases } from './run.js';
import { DEFAULT_TIMEOUT } from './run-case.js';
import { type BackendSource, loadSubject } from './subject.js';

/** What the `test` functions of vitest and node:test have in common. */
export type TestFunction = (
  name: string,
  options: { timeout: number },
  body: (context: { skip(reason: string): void }) => Promise<void>,
) => unknown;

/** `KitOptions`, and the test runner to register with. */
export interface ConformanceOptions extends KitOptions {
  /** node:test's by default. Under vitest, pass vitest's. */
  test?: TestFunction;
}

function nodeTest(): TestFunction {
  if (!process.env.VITEST) return require('node:test').test;
  throw argumentError(
    'ERR_INVALID_ARG_VALUE',
    'test',
    "vitest's test, as in conformance(backend, { test })",
    undefined,
  );
}

/** Registers every case as a test of node:test or vitest. */
export function conformance(backend: BackendSource, options: ConformanceOptions = {}): void {
  const test = options.test ?? nodeTest();
  const subject = loadSubject(backend);
  // The kit's own limit comes first, because it can say what the loop was waiting for.
  const timeout = 2 * (options.timeout ?? DEFAULT_TIMEOUT);
  for (const testCase of selectCases(options)) {
    test(testCase.name, { timeout }, async (context) => {
      const { status, reason, error } = await judge(testCase, subject, options);
      if (status === 'failed') throw new Error(error);
      if (reason) context.skip(status === 'excused' ? `failed through a fault of the rig: ${reason}` : reason);
    });
  }
}
