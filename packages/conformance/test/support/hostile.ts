import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect } from 'vitest';

/** Runs hostile-calls.mjs in `folder`, and expects it to survive, having got past the checks of every function. */
export async function expectToSurviveHostileCalls([command = '', ...args]: string[], addons: string[], folder: string) {
  const script = join(import.meta.dirname, 'hostile-calls.mjs');
  // Guessing cannot make a TLS context, so that addon has a test of its own.
  const guessable = addons.filter((path) => !path.endsWith('tls.node'));
  const child = spawn(command, [...args, script, ...guessable], { cwd: folder, stdio: ['ignore', 'ignore', 'pipe'] });
  const [errors, exit] = await Promise.all([text(child.stderr), once(child, 'exit')]);
  expect([errors, exit]).toEqual(['', [0, null]]);
  const accepted: Record<string, number> = JSON.parse(readFileSync(join(folder, 'hostile.json'), 'utf8'));
  expect(Object.keys(accepted)).toEqual(
    expect.arrayContaining(['posix.send', 'epoll.wait', 'poll.scan', 'uring.submit']),
  );
  expect(Object.keys(accepted).filter((name) => accepted[name] === 0)).toEqual([]);
}
