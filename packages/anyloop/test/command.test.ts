import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { constants, tmpdir } from 'node:os';
import { join } from 'node:path';
import { probeBackends } from 'anyloop';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { version } from '../package.json';
import { runCommand, runNode } from './run-node.js';

const COMMAND = 'bin/anyloop.js';
const DOCTOR = [COMMAND, 'doctor', '--json'];

const scratch = mkdtempSync(join(tmpdir(), 'anyloop-command-'));
afterAll(() => rmSync(scratch, { recursive: true }));

test('--help and --version print what they say', () => {
  for (const args of [['--help'], ['-h'], ['help'], ['doctor', '--help']]) {
    expect(runNode([COMMAND, ...args])).toMatchObject({
      status: 0,
      stdout: expect.stringContaining('doctor [--json]'),
    });
  }
  expect(runNode([COMMAND, '--version']).stdout).toBe(version);
});

test.each([
  [[], 'A command is needed'],
  [['docter'], "Unknown command 'docter'"],
  [['doctor', '--jsn'], "Unknown option '--jsn'"],
  [['doctor', 'epoll'], "Unexpected argument 'epoll'"],
  [['build', '--json'], '--json goes with doctor'],
  [['copy-addons'], 'copy-addons needs a folder'],
])('%j is refused with: %s', (args, message) => {
  expect(runNode([COMMAND, ...args])).toEqual({
    status: 2,
    stdout: '',
    stderr: expect.stringContaining(`anyloop: ${message}\n\nUsage:`),
  });
});

describe('doctor', () => {
  test('lists every backend with its reason and remedy, and says which one auto picks', () => {
    const backends = probeBackends();
    const auto = backends.find(({ available }) => available)?.name;
    expect(JSON.parse(runNode(DOCTOR).stdout)).toMatchObject({ version, auto, requested: null, backends });

    const { status, stdout } = runNode([COMMAND, 'doctor']);
    expect(status).toBe(0);
    expect(stdout).toContain(`auto picks ${auto}.`);
    for (const { name, reason, remedy } of backends) {
      expect(stdout.replace(/\s+/g, ' ')).toContain(
        reason ? `${name} unavailable: ${reason} ${remedy}` : `${name} works`,
      );
    }
  });

  test('follows ANYLOOP_BACKEND, and fails when createLoop would', () => {
    const doctor = (ANYLOOP_BACKEND: string) => runNode([COMMAND, 'doctor'], { ANYLOOP_BACKEND });
    expect(doctor('node').stdout).toContain('auto picks node (ANYLOOP_BACKEND=node).');
    expect(doctor('epol')).toMatchObject({ status: 1, stdout: expect.stringMatching(/createLoop\(\) fails.*"epol"/) });
  });

  test('says where a missing binary should be, and how to get one', () => {
    const { status, stdout } = runNode([COMMAND, 'doctor'], { ANYLOOP_ADDON_DIR: scratch });
    expect(status).toBe(0);
    for (const part of [`at ${scratch}`, 'npx anyloop build', 'auto picks node.']) expect(stdout).toContain(part);
  });
});

describe.runIf(process.platform === 'linux')('doctor on Linux', () => {
  const refuseUring = join(scratch, 'refuse-uring');
  beforeAll(
    () =>
      void execFileSync('cc', [join(import.meta.dirname, '../../conformance/test/native/refuse.c'), '-o', refuseUring]),
  );

  function examine({
    limit = '-n 8192',
    refusal = undefined as 'EPERM' | 'ENOSYS' | 'ENOMEM' | undefined,
    preload = false,
  }) {
    const filter = refusal ? [refuseUring, 'setup', `${constants.errno[refusal]}`] : [];
    const node = [process.execPath, ...(preload ? ['--require', './test/fixtures/uring-disabled.cjs'] : [])];
    const { stdout } = runCommand(['sh', '-c', `ulimit ${limit}; exec "$@"`, '-', ...filter, ...node, ...DOCTOR]);
    const { auto, findings } = JSON.parse(stdout);
    return { auto, ...Object.fromEntries(findings.map(({ topic, problem }) => [topic, problem])) };
  }

  test.each(['EPERM', 'ENOSYS'] as const)('finds a seccomp filter that answers %s', (refusal) => {
    const found = examine({ refusal });
    expect(found).toMatchObject({ auto: 'epoll', seccomp: expect.stringContaining('seccomp filter') });
    expect(found).not.toHaveProperty('memlock');
  });

  test.runIf(probeBackends()[0].available)('survives a filter that kills, and says when one allows the ring', () => {
    const under = (call: string) => {
      const { stdout } = runCommand([
        'sh',
        '-c',
        'ulimit -c 0; exec "$@"',
        '-',
        refuseUring,
        call,
        'kill',
        process.execPath,
        ...DOCTOR,
      ]);
      return JSON.parse(stdout);
    };
    expect(under('register')).toMatchObject({
      auto: 'epoll',
      backends: { 0: { reason: expect.stringContaining('kills') } },
    });
    const allowed = under('cachestat');
    const advice = allowed.findings.find(({ topic }) => topic === 'seccomp');
    expect(advice.problem).toContain('io_uring works');
  });

  test('finds the sysctl', () => {
    expect(examine({ refusal: 'EPERM', preload: true }).sysctl).toContain('kernel.io_uring_disabled is 2');
  });

  test('finds a memlock limit, when memory is what io_uring lacked', () => {
    const found = examine({ refusal: 'ENOMEM', limit: '-l 64' });
    expect(found).toMatchObject({ auto: 'epoll', memlock: expect.stringContaining('64 KiB') });
    expect(found).not.toHaveProperty('seccomp');
  });

  test('finds a low descriptor limit', () => {
    expect(examine({ limit: '-n 256' }).descriptors).toContain('only 256 descriptors');
  });
});
