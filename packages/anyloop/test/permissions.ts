import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { ROOT, run, scratchFolder } from '../../conformance/test/support/command.js';

const folder = scratchFolder();
writeFileSync(join(folder, 'file'), 'text');

/** Lets a program read the checkout and nothing else, and load addons. */
export const NARROW = ['--no-warnings', '--allow-addons', `--allow-fs-read=${ROOT}`];

/** Runs fixtures/permissions.cjs, which may read its folder but not write there, and gives its outcomes. */
export async function outcomesUnder(runtime: string[], backend: string) {
  const script = join(import.meta.dirname, 'fixtures/permissions.cjs');
  const command = [...runtime, ...NARROW, `--allow-fs-read=${folder}`, script, folder];
  const { code, stdout, stderr } = await run(command, { ANYLOOP_BACKEND: backend });
  expect([code, stderr]).toEqual([0, '']);
  expect(readdirSync(folder)).toEqual(['file']);
  const outcomes = JSON.parse(stdout);
  expect(outcomes).toMatchObject({
    read: 'ok',
    readElsewhere: 'FileSystemRead',
    write: 'FileSystemWrite',
    remove: 'FileSystemWrite',
    rename: 'FileSystemWrite',
    sync: outcomes.nodeSync,
  });
  return outcomes;
}
