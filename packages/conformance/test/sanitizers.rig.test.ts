import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { hostTarget } from '@anyloop/native';
import { beforeAll, describe, expect, test } from 'vitest';
import { expectKitToPass, LINUX_BACKENDS, ROOT, run, scratchFolder, WHOLE_KIT } from './support/command.js';
import { expectToSurviveHostileCalls } from './support/hostile.js';

const sanitize = join(ROOT, 'scripts/sanitize');
const folder = scratchFolder();
let addons: string[] = [];

beforeAll(async () => {
  const { code, stdout, stderr } = await run([sanitize, '--which']);
  expect([code, stderr]).toEqual([0, '']);
  const built = join(stdout.trim(), hostTarget);
  addons = readdirSync(built).map((addon) => join(built, addon));
}, WHOLE_KIT.timeout);

describe.concurrent('under AddressSanitizer and UndefinedBehaviorSanitizer', WHOLE_KIT, () => {
  test('the addon that a loop loads is the instrumented one', async () => {
    const script = "require('anyloop').createLoop({ backend: 'uring' }); fs.readFileSync('/proc/self/maps', 'utf8')";
    const loaded = new Set((await run([sanitize, '-p', script])).stdout.match(/\/.*\.node$/gm));
    expect(loaded.size).toBeGreaterThanOrEqual(3);
    expect(addons).toEqual(expect.arrayContaining([...loaded]));
    for (const addon of addons) expect(/__asan_report/.test(readFileSync(addon, 'latin1')), addon).toBe(true);
  });

  test.for(Object.entries(LINUX_BACKENDS))('%s passes the kit', ([, backend]) =>
    expectKitToPass([sanitize], [backend]),
  );

  test('the waiter thread passes the cases that start and stop it', () =>
    expectKitToPass([sanitize], ['poll', '--filter', '/^(closing|descriptors|processes):/']));

  test('every native entry point survives hostile arguments', () =>
    expectToSurviveHostileCalls([sanitize], addons, folder));
});
