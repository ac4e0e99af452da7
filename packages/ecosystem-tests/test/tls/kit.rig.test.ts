// The conformance kit's stream cases, over TLS.
import { join } from 'node:path';
import { test } from 'vitest';
import { expectKitToPass, WHOLE_KIT } from '../../../conformance/test/support/command.js';
import { EVERYWHERE, pkiFile } from './support/setup.js';

const runs = [
  ['here', 'uring', 'native'],
  ['here', 'epoll', 'native'],
  ['here', 'uring', 'node'],
  ['here', 'epoll', 'node'],
];
const otherRuns = [
  ...['poll', 'select', 'node'].map((backend) => ['here', backend, 'auto']),
  ...['node22', 'node26', 'kqueue', 'bun', 'deno'].map((rig) => [rig, 'auto', 'auto']),
];

test.concurrent.for(EVERYWHERE ? [...runs, ...otherRuns] : runs)(
  'the kit passes over TLS: %s, backend %s, engine %s',
  WHOLE_KIT,
  async ([rig, backend, engine]) => {
    const runtime = rig === 'here' ? [process.execPath] : ['scripts/node-on', rig];
    const env = { TEST_PKI: pkiFile, TEST_BACKEND: backend, ANYLOOP_TLS_ENGINE: engine };
    await expectKitToPass(runtime, [join(import.meta.dirname, 'support/layer.mjs')], env);
  },
);
