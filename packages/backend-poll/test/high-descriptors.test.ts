import { closeSync, openSync } from 'node:fs';
import { join } from 'node:path';
import { poll, select } from '@anyloop/backend-poll';
import { openLoop } from '@anyloop/core';
import { loadAddon } from '@anyloop/native';
import { describe, expect, onTestFinished, test } from 'vitest';

const FD_SETSIZE = 1024;

function takeEveryDescriptorBelow(limit: number): void {
  const fillers: number[] = [];
  onTestFinished(() => fillers.forEach((fd) => void closeSync(fd)));
  do fillers.push(openSync('/dev/null', 'r'));
  while ((fillers.at(-1) as number) < limit);
}

describe.skipIf(process.platform === 'win32')('on Unix', () => {
  test.for([poll, select])('$name waits for descriptors beyond FD_SETSIZE', async (backend) => {
    takeEveryDescriptorBelow(2 * FD_SETSIZE);
    const loop = openLoop(backend);
    onTestFinished(() => loop.close());
    const [left, right] = await loop.pair();
    expect(right.fd).toBeGreaterThan(2 * FD_SETSIZE);

    const reading = right.read(Buffer.alloc(8));
    await loop.sleep(1);
    await left.write('hello');
    expect(await reading).toBe(5);
  });

  test('the addon keeps a number that no descriptor can have out of its sets', () => {
    const addon = loadAddon<Record<'open' | 'scan' | 'close', (...values: unknown[]) => number> & { POLLIN: number }>(
      join(import.meta.dirname, '..'),
      'poll',
    );
    const poller = addon.open(true, () => {});
    onTestFinished(() => void addon.close(poller));
    for (const fd of [-1, 2 ** 31 - 1]) expect(addon.scan(poller, Int32Array.of(fd, addon.POLLIN))).toBe(0);
  });
});
