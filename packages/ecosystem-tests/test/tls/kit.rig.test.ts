// The conformance kit's stream cases, over TLS.
import { join } from 'node:path';
import { test } from 'vitest';
import { expectKitToPass, WHOLE_KIT } from '../../../conformance/test/support/command.js';
import { EVERYWHERE, pkiFile } from './support/setup.js';

const support = (name: string) => join(import.meta.dirname, 'support', name);

const runs = [
  ['here', 'uring', 'native'],
  ['here', 'epoll', 'native'],
  ['here', 'uring', 'node'],
  ['here', 'epoll', 'node'],
  ['here', 'poll', 'auto'],
];
const otherRuns = [
  ...['select', 'node'].map((backend) => ['here', backend, 'auto']),
  ...['node22', 'node26', 'kqueue', 'bun', 'deno'].map((rig) => [rig, 'auto', 'auto']),
];

test.concurrent.for(EVERYWHERE ? [...runs, ...otherRuns] : runs)(
  'the kit passes over TLS: %s, backend %s, engine %s',
  WHOLE_KIT,
  async ([rig, backend, engine]) => {
    const runtime = rig === 'here' ? [process.execPath] : ['scripts/node-on', rig];
    const env = { TEST_PKI: pkiFile, TEST_BACKEND: backend, ANYLOOP_TLS_ENGINE: engine };
    const excuses = rig === 'bun' || rig === 'deno' ? ['--rig-faults', support(`${rig}-faults.json`)] : [];
    await expectKitToPass(runtime, [support('layer.mjs'), ...excuses], env);
  },
);
