// The conformance kit on the default backend of each rig that is not plain Node.
import { createLoop } from 'anyloop';
import { expect, test } from 'vitest';
import { expectKitToPass, WHOLE_KIT } from '../packages/conformance/test/support/command.js';

/** What a backend can do in this Node. A rig must manage the same, so that no further case is skipped there. */
async function describeHere(backend: 'auto' | 'epoll') {
  const loop = createLoop({ backend });
  await loop.close();
  return { backend: loop.backend, capabilities: loop.capabilities };
}

const on = (rig: string) => ['scripts/node-on', rig];

test.concurrent('the kit passes on kqueue, on libkqueue', WHOLE_KIT, async () => {
  const report = await expectKitToPass(on('kqueue'), ['auto']);
  expect(report).toMatchObject({ ...(await describeHere('epoll')), backend: 'kqueue' });
});

test.concurrent('the kit passes in Bun, but for a leak that its own node:fs has too', WHOLE_KIT, async () => {
  // The excused case fails only when its time is up.
  const excuses = ['--rig-faults', 'scripts/rigs/bun-faults.json', '--timeout', '30000'];
  const report = await expectKitToPass(on('bun'), ['auto', ...excuses]);
  expect(report).toMatchObject({ ...(await describeHere('auto')), runtime: expect.stringMatching(/^bun /) });
});

test.concurrent('the kit passes in Deno', WHOLE_KIT, async () => {
  const report = await expectKitToPass(on('deno'), ['auto']);
  expect(report).toMatchObject({ ...(await describeHere('auto')), runtime: expect.stringMatching(/^deno /) });
});
