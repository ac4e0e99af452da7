import { execFileSync, spawnSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';

const root = join(import.meta.dirname, '..');
const folder = join(root, '.github/workflows');
let actionlint: string;

beforeAll(() => {
  const prefix = execFileSync(join(root, 'scripts/rigs/setup/conda'), ['actionlint', 'actionlint'], {
    encoding: 'utf8',
  });
  actionlint = join(prefix.trim(), 'bin/actionlint');
}, 300_000);

/** Without the linters that actionlint would pick up from the PATH, so that every machine gives the same answer. */
function lint(workflow: string) {
  return spawnSync(actionlint, ['-shellcheck=', '-pyflakes=', '-'], { input: workflow, encoding: 'utf8' });
}

test.each(readdirSync(folder))('%s is clean under actionlint', (name) => {
  expect(lint(readFileSync(join(folder, name), 'utf8'))).toMatchObject({ status: 0, stdout: '' });
});

test('actionlint notices a mistake', () => {
  const mistaken = readFileSync(join(folder, 'test.yml'), 'utf8').replace('matrix.node', 'matrix.nod');
  expect(lint(mistaken)).toMatchObject({ status: 1, stdout: expect.stringContaining('"nod"') });
});
