// A loop under the fake timers of the real Jest and Vitest, installed before anyloop is loaded and after.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { ROOT, run, scratchFolder } from '../../packages/conformance/test/support/command.js';

const HERE = import.meta.dirname;
const vitestConfig = join(scratchFolder(), 'vitest.config.mjs');
let jest: string;

beforeAll(async () => {
  const { stdout } = await run(['scripts/rigs/setup/npm', 'jest', 'jest@30.5.2']);
  jest = join(stdout.trim(), 'jest/bin/jest.js');
  writeFileSync(vitestConfig, `export default ${JSON.stringify({ root: HERE, test: { include: ['vitest.mjs'] } })}`);
}, 300_000);

async function expectToPass(command: string[], env: NodeJS.ProcessEnv) {
  const { code, stdout, stderr } = await run([process.execPath, ...command], env);
  expect(code, stdout + stderr).toBe(0);
  expect(JSON.parse(stdout)).toMatchObject({ numPassedTests: 3, numFailedTests: 0 });
}

describe.each(['before', 'after'])('faked %s anyloop is loaded', (FAKED) => {
  test.each(['', 'legacy'])('under Jest %s', async (LEGACY) => {
    const config = { rootDir: HERE, testRegex: 'jest.cjs', transform: {}, testTimeout: 30_000 };
    await expectToPass([jest, '--json', '--runInBand', '--config', JSON.stringify(config)], { FAKED, LEGACY });
  });

  test('under Vitest', async () => {
    const vitest = join(ROOT, 'node_modules/vitest/vitest.mjs');
    await expectToPass([vitest, 'run', '--reporter=json', '--testTimeout=30000', '-c', vitestConfig], { FAKED });
  });
});
