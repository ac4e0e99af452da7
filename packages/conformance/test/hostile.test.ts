import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { hostTarget } from '@anyloop/native';
import { test } from 'vitest';
import { isTestable, ROOT, scratchFolder } from './support/command.js';
import { expectToSurviveHostileCalls } from './support/hostile.js';

const folder = scratchFolder();

test.runIf(isTestable('uring'))('every native entry point survives hostile arguments', () => {
  const addons = readdirSync(join(ROOT, 'packages'))
    .map((name) => join(ROOT, 'packages', name, 'prebuilds', hostTarget))
    .filter((prebuilds) => existsSync(prebuilds))
    .flatMap((prebuilds) => readdirSync(prebuilds).map((addon) => join(prebuilds, addon)));
  return expectToSurviveHostileCalls([process.execPath], addons, folder);
});
