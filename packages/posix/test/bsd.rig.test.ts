import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';

const nodeOn = join(import.meta.dirname, '../../../scripts/node-on');
const program = join(import.meta.dirname, 'bsd.mjs');

describe('on the imitation of macOS', () => {
  test.each([
    ['a connected datagram socket stays connected after a reply', 'connectedReply'],
    ["a reply does not leave from an address that is no interface's", 'foreignSource'],
  ])('%s', { timeout: 240_000 }, (_, scenario) => {
    expect(execFileSync(nodeOn, ['darwin', program, scenario], { encoding: 'utf8', timeout: 230_000 })).toBe('done\n');
  });
});

describe('with calls that fail as on FreeBSD 15', () => {
  let rules: string;

  beforeAll(() => {
    const folder = mkdtempSync(join(tmpdir(), 'anyloop-'));
    rules = join(folder, 'rules.so');
    execFileSync('cc', ['-shared', '-fPIC', '-o', rules, join(import.meta.dirname, 'freebsd-rules.c')]);
    return () => rmSync(folder, { recursive: true });
  }, 60_000);

  test.each([
    ['a queue that cannot be made non-blocking wakes the loop', 'waking'],
    ['connecting to a wildcard reaches this machine', 'wildcard'],
    ["a buffer size beyond the system's limit is lowered", 'buffers'],
  ])('%s', { timeout: 60_000 }, (_, scenario) => {
    const env = { ...process.env, ANYLOOP_BACKEND: 'epoll', LD_PRELOAD: rules };
    const output = execFileSync(process.execPath, [program, scenario], { encoding: 'utf8', env, timeout: 50_000 });
    expect(output).toBe('done\n');
  });
});
