import { describe, expect, test } from 'vitest';
import { expectKitToPass, LINUX_BACKENDS, WHOLE_KIT } from './support/command.js';

describe.concurrent.for([22, 26])('on Node %i', WHOLE_KIT, (version) => {
  test.for(Object.entries(LINUX_BACKENDS))('%s passes the kit', async ([, backend]) => {
    const { runtime } = await expectKitToPass(['scripts/node-on', `node${version}`], [backend]);
    expect(runtime).toMatch(`node ${version}.`);
  });
});
