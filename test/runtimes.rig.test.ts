// The conformance kit with default options, on each rig that runs Linux's addons.
import { execFile } from 'node:child_process';
import { join } from 'node:path';
import type { Report } from '@anyloop/conformance';
import { createLoop } from 'anyloop';
import { test } from 'vitest';

const root = join(import.meta.dirname, '..');
const kit = join(root, 'packages/conformance/bin/anyloop-conformance.js');
const timeout = 300_000;

/** What a backend can do in this Node, and so must be able to do on a rig, where no case may be skipped besides. */
async function describeHere(backend: 'auto' | 'epoll') {
  const loop = createLoop({ backend });
  await loop.close();
  return { backend: loop.backend, capabilities: loop.capabilities };
}

function runKit(rig: string): Promise<Report> {
  return new Promise((resolve, reject) => {
    const options = { timeout: timeout - 10_000, maxBuffer: 2 ** 26 };
    execFile(join(root, 'scripts/node-on'), [rig, kit, '--json'], options, (error, stdout) => {
      // The command exits with 1 when cases fail, and the report says more about that.
      if (stdout.startsWith('{')) resolve(JSON.parse(stdout));
      else reject(error);
    });
  });
}

test.concurrent.for([
  { rig: 'kqueue', runtime: /^node /, like: 'epoll', backend: 'kqueue' },
  { rig: 'bun', runtime: /^bun /, like: 'auto' },
  { rig: 'deno', runtime: /^deno /, like: 'auto' },
  { rig: 'node26', runtime: /^node 26\./, like: 'auto' },
] as const)('the kit passes on $rig', { timeout }, async ({ rig, runtime, like, ...differences }, { expect }) => {
  const report = await runKit(rig);
  const failures = report.results.filter(({ status }) => status === 'failed');
  expect(failures.map(({ name, error }) => `${name}\n${error}`)).toEqual([]);
  expect(report).toMatchObject({
    ...(await describeHere(like)),
    ...differences,
    runtime: expect.stringMatching(runtime),
  });
  expect(report.passed).toBeGreaterThan(10 * report.skipped);
});
