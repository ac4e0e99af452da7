import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, test } from 'vitest';

function run(script: string, args: string[], env: Record<string, string> = {}) {
  const path = join(import.meta.dirname, '../simulator', script);
  return spawnSync(process.execPath, [path, ...args], { encoding: 'utf8', env: { ...process.env, ...env } });
}

test.each([
  ['parser', /server +read .* B "[^"\\]+"$/m],
  ['log', /DAMAGE +unsynced writes to \/data\/journal/],
])('the %s bug is found by a seed, which replays it and shows its cause', (bug, cause) => {
  const found = run('check.mjs', [bug], { ANYLOOP_TIMELINE: '1' });
  expect(found.status).toBe(1);
  expect(found.stderr).toContain('Confirmed, but not in the journal');
  expect(found.stderr).toMatch(cause);

  const seed = /ANYLOOP_SEED=(\d+)/.exec(found.stderr)?.[1] as string;
  expect(run('check.mjs', [bug], { ANYLOOP_TIMELINE: '1', ANYLOOP_SEED: seed }).stderr).toBe(found.stderr);
});

test('the fixed journal survives 1,000 seeds', () => {
  expect(run('check.mjs', [])).toMatchObject({ status: 0, stdout: 'Survived 1000 seeds.\n', stderr: '' });
});

test.runIf(process.platform === 'linux').each([[[]], [['parser']], [['log']]])(
  'the same code runs on epoll, where its bugs go unnoticed: %j',
  (args) => {
    expect(run('real.mjs', args, { ANYLOOP_BACKEND: 'epoll' })).toMatchObject({
      status: 0,
      stdout: 'Recovered on epoll: pay ada 100, pay bob 250, pay eve 75\n',
    });
  },
);

test('a retry in plain node:http is found to charge twice, and an idempotency key cures it', () => {
  const found = run('retry.mjs', [], { ANYLOOP_TIMELINE: '1' });
  expect(found.stderr).toContain('Ada was charged 2 times.');
  const seed = /ANYLOOP_SEED=(\d+)/.exec(found.stderr)?.[1] as string;
  expect(run('retry.mjs', [], { ANYLOOP_TIMELINE: '1', ANYLOOP_SEED: seed }).stderr).toBe(found.stderr);
  expect(run('retry.mjs', ['with-key'])).toMatchObject({ status: 0, stdout: 'Survived 200 seeds.\n' });
});
