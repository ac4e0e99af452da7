import { join } from 'node:path';
import { describe } from 'vitest';
import { compareWithNode } from './support/compare.js';
import { EVERYWHERE, ROOT } from './support/setup.js';

describe.each(EVERYWHERE ? ['node22', 'node26'] : ['node26'])('on %s', (rig) =>
  compareWithNode([join(ROOT, 'scripts/node-on'), rig]),
);
