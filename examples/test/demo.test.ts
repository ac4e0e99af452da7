import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { backends } from './start-server.js';

const demo = (seconds: string) =>
  promisify(execFile)(process.execPath, [join(import.meta.dirname, '../demo.mjs'), seconds]);

test('the demo reports round trips for every available backend', async () => {
  const { stdout, stderr } = await demo('0.05');
  const measured = [...stdout.matchAll(/(\w+) +[1-9][\d,]* round trips per second/g)].map(([, name]) => name);
  expect(measured).toEqual(backends);
  expect(stderr).toBe('');
});

test('the demo names a time that is not a number', async () => {
  await expect(demo('soon')).rejects.toMatchObject({ code: 2, stderr: expect.stringContaining("not 'soon'") });
});
