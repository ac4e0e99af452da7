import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { conformance, type Report, runConformance } from '@anyloop/conformance';
import { describe, expect, test } from 'vitest';
import { fixture, isTestable, KIT, run, scratchFolder } from './support/command.js';

const folder = scratchFolder();
const kit = (...args: string[]) => run([process.execPath, KIT, ...args]);
const REFUSAL = "connecting: a refusal is ECONNREFUSED, shaped as Node's errors are";

function scratchFile(name: string, content: string): string {
  writeFileSync(join(folder, name), content);
  return join(folder, name);
}

describe.concurrent('the command', () => {
  // On Windows npx is a batch file, which only a shell can start.
  test.skipIf(process.platform === 'win32')('runs through npx, shows progress and says why it skips', async () => {
    const filter = '/port 0 picks|socket.fd is/';
    const { code, stdout } = await run([
      'npx',
      '--no',
      '--',
      'anyloop-conformance',
      '--backend',
      'sim',
      '--filter',
      filter,
    ]);
    expect(stdout).toMatch(/^1\/2 ok .*\n2\/2 skip .*needs descriptors.*\n[\s\S]*\n1 passed, 0 failed, 1 skipped\n$/);
    expect(code).toBe(0);
  });

  test('lists at least 150 cases, all with different names', async () => {
    const names = (await kit('--list')).stdout.trim().split('\n');
    expect(names.length).toBeGreaterThanOrEqual(150);
    expect(new Set(names).size).toBe(names.length);
  });

  test.for([
    [['--backend', 'epol'], /epoll/],
    [['--backend', './missing.mjs'], /Cannot find module/],
    [['--backend', 'packages/core'], /exports a Backend/],
    [['--backend', 'packages/backend-poll'], /#poll or #select/],
    [['--filter', 'no such case'], /"filter"/],
    [['--timeout', '5s'], /"--timeout"/],
    [['--bakend', 'epoll'], /Unknown option/],
  ] as const)('explains the mistake in %j', async ([args, explanation]) => {
    expect(await kit(...args)).toMatchObject({ code: 2, stdout: '', stderr: expect.stringMatching(explanation) });
  });
});

describe.runIf(isTestable('epoll')).concurrent('a failure', () => {
  const failing = ['--backend', fixture('liars', 'misnamesErrors'), '--filter', REFUSAL];

  test('is explained before the last line', async () => {
    const { code, stdout } = await kit(...failing);
    expect(stdout).toMatch(/Expected ECONNREFUSED, but got EIO[\s\S]*\n0 passed, 1 failed, 0 skipped\n$/);
    expect(code).toBe(1);
  });

  test('that is a hang says what the loop waits for, and the next case runs', async () => {
    const filter = '/was accepted can half-close|socket.fd is/';
    const { stdout } = await kit(
      '--backend',
      fixture('liars', 'ignoresShutdown'),
      '--filter',
      filter,
      '--timeout',
      '3000',
    );
    expect(stdout).toMatch(/waits for .*127\.0\.0\.1:\d+: read[\s\S]*1 passed, 1 failed/);
  });

  test('that is put down to the rig is shown as such, and not counted as a pass', async () => {
    const faults = scratchFile('faults.json', JSON.stringify({ [REFUSAL]: 'the rig has its own codes' }));
    const { code, stdout } = await kit(...failing, '--rig-faults', faults);
    expect(stdout).toMatch(/RIG .*the rig has its own codes[\s\S]*1 marked RIG.*\n0 passed, 0 failed, 0 skipped\n$/);
    expect(code).toBe(0);
    const report: Report = JSON.parse((await kit(...failing, '--rig-faults', faults, '--json')).stdout);
    expect(report).toMatchObject({
      excused: 1,
      results: [{ status: 'excused', error: expect.stringContaining('EIO') }],
    });
  });

  test('fails its test under node:test', async () => {
    const call = `conformance('${fixture('liars', 'misnamesErrors')}', { filter: /a refusal is|port 0 picks/ })`;
    const { code, stdout } = await run([process.execPath, '-e', `require('@anyloop/conformance').${call}`], {
      VITEST: '',
    });
    expect(stdout).toMatch(/pass 1\n.* fail 1\n/);
    expect(code).toBe(1);
  });
});

describe('under vitest', () => {
  conformance('sim', { test, filter: /port 0 picks|sleep never ends early/ });

  test("leaving out vitest's test is explained", () => {
    expect(() => conformance('sim')).toThrow(/conformance\(backend, \{ test \}\)/);
  });

  test('a rig fault that names no case is refused', async () => {
    await expect(runConformance('sim', { rigFaults: { 'renamed long ago': 'why' } })).rejects.toThrow(/rigFaults/);
  });
});
