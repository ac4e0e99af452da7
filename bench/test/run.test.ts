import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { describe, expect, test } from 'vitest';

function bench(flags: string, env = {}) {
  const command = [
    join(import.meta.dirname, '../run.mjs'),
    '--seconds=0.02',
    '--rounds=1',
    '--sittings=1',
    ...flags.split(' '),
  ];
  return promisify(execFile)(process.execPath, command, { env: { ...process.env, ...env } });
}

describe.runIf(process.platform === 'linux')('the benchmark, which needs Linux,', () => {
  test('gives figures for servers, clients, datagrams and files', async () => {
    const names = ['echo', 'pipelined', 'short-connections', 'client', 'udp', 'send-file', 'file-large', 'http'];
    const { stdout } = await bench(`--json --subjects epoll,node,c-epoll --workload ${names}`);
    const { results } = JSON.parse(stdout);
    const figures = { cost: expect.any(Number), rate: expect.any(Number) };
    for (const name of names) expect(results[name]).toMatchObject({ epoll: figures, node: figures });
    expect(results.echo['c-epoll']).toMatchObject({ ...figures, p99: expect.any(Number) });
  });

  test('keeps the turns of every sitting, under both loads', async () => {
    const { stdout } = await bench('--json --subjects c-epoll --workload echo-1 --sittings 2 --rounds 3');
    const turn = expect.objectContaining({ cost: expect.any(Number), pollingCost: expect.any(Number) });
    expect(JSON.parse(stdout).results['echo-1']['c-epoll'].sittings).toEqual(Array(2).fill(Array(3).fill(turn)));
  });

  test('prints ratios, and names a subject that cannot run', async () => {
    const { stdout, stderr } = await bench('--subjects epoll,node --workload echo-1');
    expect(stdout).toMatch(/× Node \d+/);
    expect(stderr).not.toContain('Left out');

    const withoutAddons = await bench('--subjects epoll,node --workload echo-1', { ANYLOOP_ADDON_DIR: 'nowhere' });
    expect(withoutAddons.stderr).toContain('Left out, not installed or not available: anyloop, epoll');
    expect(withoutAddons.stdout).not.toContain('anyloop');
  });

  test.each([
    ['--workload ecko', "no workload named 'ecko'"],
    ['--seconds soon', '--seconds must be'],
    ['--publish --subjects node', '--publish needs every'],
  ])('refuses %s', async (flags, complaint) => {
    await expect(bench(flags)).rejects.toMatchObject({ code: 2, stderr: expect.stringContaining(complaint) });
  });
});
