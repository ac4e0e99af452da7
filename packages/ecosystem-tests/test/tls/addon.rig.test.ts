import { realpathSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { run, WHOLE_KIT } from '../../../conformance/test/support/command.js';
import { EVERYWHERE, pkiFile } from './support/setup.js';

const target = `${process.platform}-${process.arch}`;

test('under the sanitizers, the addon survives mutated handshakes and hostile arguments', WHOLE_KIT, async () => {
  const addon = join((await run(['scripts/sanitize', '--which'])).stdout.trim(), target, 'tls.node');
  const script = join(import.meta.dirname, 'support/abuse-addon.mjs');
  const { code, stdout, stderr } = await run(['scripts/sanitize', script, pkiFile, addon, EVERYWHERE ? '8000' : '400']);
  expect([stderr, code]).toEqual(['', 0]);
  const { whole, broken, accepted } = JSON.parse(stdout);
  expect(Math.min(whole, broken)).toBeGreaterThan(40);
  expect(Object.keys(accepted).filter((name) => accepted[name] === 0)).toEqual([]);
});

test("the addon's declarations agree with OpenSSL's headers, both Node's and the system's", async () => {
  const compile = ['c++', '-std=c++17', '-fsyntax-only', 'packages/tls/test/native/declarations.cc'];
  for (const flags of [[], ['-I', join(realpathSync(process.execPath), '../../include/node')]]) {
    expect(await run([...compile, ...flags])).toMatchObject({ code: 0, stderr: '' });
  }
});
