import { execFile, execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Report } from '@anyloop/conformance';
import { probeBackends } from 'anyloop';
import { afterAll, expect } from 'vitest';

export const ROOT = join(import.meta.dirname, '../../../..');
export const KIT = 'packages/conformance/bin/anyloop-conformance.js';
export const SOAK = 'packages/conformance/bin/anyloop-soak.js';

/** A whole run of the kit takes about 20 s, and several share the machine. */
export const WHOLE_KIT = { timeout: 600_000 };

/** The specifier of a backend in ../backends. */
export const fixture = (file: string, name: string) => `packages/conformance/test/backends/${file}.mjs#${name}`;

export const LINUX_BACKENDS = {
  epoll: 'epoll',
  'full ring': fixture('rings', 'full'),
  'basic ring': fixture('rings', 'basic'),
};

/** Whether to test a backend here: it works, or CI insists on it. */
export function isTestable(name: string): boolean {
  if (process.env.ANYLOOP_REQUIRE_BACKENDS?.split(',').includes(name)) return true;
  return probeBackends().some((probe) => probe.name === name && probe.available);
}

/** Runs a command from the repository's root. */
export function run([command = '', ...args]: string[], env: NodeJS.ProcessEnv = {}) {
  return new Promise<{ code: unknown; stdout: string; stderr: string }>((resolve) => {
    execFile(command, args, { cwd: ROOT, env: { ...process.env, ...env } }, (error, stdout, stderr) =>
      resolve({ code: error ? (error.code ?? error.signal) : 0, stdout, stderr }),
    );
  });
}

/** Runs the kit under `runtime`, and expects every case to pass or be skipped, with nothing else printed. */
export async function expectKitToPass(runtime: string[], args: string[], env?: NodeJS.ProcessEnv): Promise<Report> {
  const { code, stdout, stderr } = await run(
    [...runtime, KIT, '--json', '--timeout', '60000', '--backend', ...args],
    env,
  );
  expect(stderr).toBe('');
  const report: Report = JSON.parse(stdout);
  expect(report.results.filter(({ status }) => status === 'failed')).toEqual([]);
  expect([code, report.passed > 0]).toEqual([0, true]);
  return report;
}

/** A folder that lasts as long as the test file. */
export function scratchFolder(): string {
  const folder = mkdtempSync(join(tmpdir(), 'anyloop-'));
  afterAll(() => rmSync(folder, { recursive: true }));
  return folder;
}

/** Compiles ../native/<name>.c into `folder`. */
export function compile(name: string, folder: string, ...flags: string[]): string {
  const output = join(folder, name);
  const source = join(import.meta.dirname, `../native/${name}.c`);
  execFileSync('cc', ['-Wall', '-Wextra', '-Werror', '-o', output, source, ...flags]);
  return output;
}
