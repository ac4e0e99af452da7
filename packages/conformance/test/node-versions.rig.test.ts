// One backend on each Node keeps this short. scripts/backend-table.mjs runs every backend on both.
import { expect, test } from 'vitest';
import { expectKitToPass, LINUX_BACKENDS, WHOLE_KIT } from './support/command.js';

test.for([
  [22, 'epoll'],
  [26, 'full ring'],
] as const)('on Node %i, %s passes the kit', WHOLE_KIT, async ([version, backend]) => {
  const { runtime } = await expectKitToPass(['scripts/node-on', `node${version}`], [LINUX_BACKENDS[backend]]);
  expect(runtime).toMatch(`node ${version}.`);
});
