import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { conformance } from '@anyloop/conformance';
import { openLoop } from '@anyloop/core';
import { expect, test } from 'vitest';
import { iocp } from '../dist/index.js';

// On Linux, wine.rig.test.ts runs what the first branch runs.
if (process.platform === 'win32') {
  conformance('iocp', { test });
  test('what is particular to Windows holds', async () => {
    const { stdout } = await promisify(execFile)(process.execPath, [
      join(import.meta.dirname, 'windows/behaviour.mjs'),
    ]);
    expect(stdout).toMatch(/pass [1-9]/);
  });
} else {
  test('off Windows, the backend says why it is unavailable', () => {
    const reason = `it needs Windows, and this is ${process.platform}`;
    expect(() => openLoop(iocp)).toThrow(expect.objectContaining({ code: 'ERR_BACKEND_UNAVAILABLE', reason }));
  });
}
