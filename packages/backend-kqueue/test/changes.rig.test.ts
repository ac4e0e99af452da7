import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, test } from 'vitest';

const nodeOn = join(import.meta.dirname, '../../../scripts/node-on');
const program = join(import.meta.dirname, 'changes.mjs');

test.each([
  ['more changes and events than one call holds all get through', 'overflow'],
  ['a change that fails is reported, and spares the changes around it', 'refusal'],
  ["a descriptor's two filters make one event", 'directions'],
])('%s', { timeout: 240_000 }, (_, scenario) => {
  expect(execFileSync(nodeOn, ['kqueue', program, scenario], { encoding: 'utf8', timeout: 230_000 })).toBe('done\n');
});
