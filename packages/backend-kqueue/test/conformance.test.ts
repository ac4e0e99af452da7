// On a real kqueue. On Linux, test/runtimes.rig.test.ts runs the kit against libkqueue.

import { kqueue } from '@anyloop/backend-kqueue';
import { conformance } from '@anyloop/conformance';
import { openLoop } from '@anyloop/core';
import { expect, test } from 'vitest';

if (process.platform === 'darwin' || process.platform === 'freebsd') {
  conformance('kqueue', { test });
} else {
  test('kqueue says which systems it needs', () => {
    expect(() => openLoop(kqueue)).toThrow(`it needs macOS or FreeBSD, and this is ${process.platform}`);
  });
}
