import { randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { constants } from 'node:os';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import {
  compile,
  expectKitToPass,
  fixture,
  isTestable,
  KIT,
  run,
  scratchFolder,
  WHOLE_KIT,
} from './support/command.js';

const node = [process.execPath];
const folder = scratchFolder();
/** The suites that move bytes through streams, which is what these faults disturb. */
const STREAMS = [
  '--filter',
  '/^(reading|writing|streams|closing|resets|delivery|cancelling|memory|ownership|limits|a busy|pipeTo|sendFile|handOver|passing)/',
];

const BATCHES = ['batchedReads', 'batchedSends'];
const RING = ['ringReceives', 'ringSends', 'entries', 'returns'];

/** Runs the kit on an observed backend, and expects it to pass and to have taken each of those paths several times. */
async function expectKitToPassBy(expected: string[], args: string[]): Promise<void> {
  const log = join(folder, randomUUID());
  await expectKitToPass(node, args, { PATHS_LOG: log });
  const processes = readFileSync(log, 'utf8')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  expect(expected.filter((path) => !processes.some((totals) => totals[path] >= 10))).toEqual([]);
}

describe.runIf(isTestable('epoll')).concurrent('epoll', WHOLE_KIT, () => {
  test('passes the kit', () => expectKitToPass(node, ['epoll']));

  test('passes with short reads and writes', () =>
    expectKitToPassBy(BATCHES, [fixture('choppy', 'choppyEpoll'), ...STREAMS]));

  test('passes with every third system call interrupted', async () => {
    const log = join(folder, 'interruptions');
    const library = compile('interrupt', folder, '-shared', '-fPIC', '-ldl');
    await expectKitToPass(node, ['epoll'], { LD_PRELOAD: library, INTERRUPT_LOG: log });
    expect(Math.max(...readFileSync(log, 'utf8').split('\n').map(Number))).toBeGreaterThan(1000);
  });
});

describe.runIf(isTestable('uring')).concurrent('the ring', WHOLE_KIT, () => {
  test('passes the kit with streams that enter and leave it by themselves', () =>
    expectKitToPassBy(
      [...RING, ...BATCHES],
      [fixture('rings', 'usual'), '--filter', '/^(a busy|metrics|exiting: .*busy)/'],
    ));

  test.for(['full', 'basic'])('passes the kit on the %s tier', (tier) =>
    expectKitToPassBy(RING, [fixture('rings', tier)]),
  );

  test.for(['tinyFull', 'tinyBasic'])('passes with two entries and two buffers: %s', (tier) =>
    expectKitToPassBy(RING, [fixture('rings', tier), ...STREAMS]),
  );

  test('passes with short reads and writes', () =>
    expectKitToPassBy(RING, [fixture('choppy', 'choppyRing'), ...STREAMS]));
});

describe.runIf(isTestable('uring')).concurrent('a ring that seccomp refuses', WHOLE_KIT, () => {
  let launcher = '';
  beforeAll(() => {
    launcher = compile('refuse', folder);
  });
  const refusing = (call: string, code: keyof typeof constants.errno) => [
    launcher,
    call,
    `${constants.errno[code]}`,
    ...node,
  ];
  const someCases = ['--filter', '/gets a large stream whole/'];

  test.for([
    ['EPERM', /seccomp/],
    ['ENOSYS', /no io_uring/],
    ['ENOMEM', /memlock/],
  ] as const)('with %s gives way to the next in a list, and is explained when named alone', async ([code, cause]) => {
    const report = await expectKitToPass(refusing('setup', code), ['auto', ...someCases], {
      ANYLOOP_BACKEND: 'uring,epoll',
    });
    expect(report.backend).toBe('epoll');
    const named = await run([...refusing('setup', code), KIT, '--backend', 'uring']);
    expect(named).toMatchObject({ code: 2, stderr: expect.stringMatching(cause) });
    expect(named.stderr).toMatch(new RegExp(`${code}.*use the 'epoll' backend`));
  });

  test.for(['setup', 'register', 'cachestat'])('auto survives a filter that kills for %s', async (call, { skip }) => {
    const killing = [launcher, call, 'kill', ...node];
    skip((await run([...killing, '-e', '0'])).code !== 0, "this Node's libuv makes the call itself");
    const report = await expectKitToPass(killing, ['auto', '--filter', 'sendFile:'], { ANYLOOP_BACKEND: '' });
    expect(report).toMatchObject({ backend: 'epoll', capabilities: { zeroCopyFiles: true } });
  });

  test('its newer features works on the basic tier', async () => {
    const oldKernel = refusing('register', 'EINVAL');
    expect((await run([...oldKernel, KIT, '--backend', fixture('rings', 'full')])).code).toBe(2);
    expect((await expectKitToPass(oldKernel, ['uring', ...someCases])).backend).toBe('uring');
  });
});
