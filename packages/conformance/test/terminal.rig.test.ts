// Node cannot make a pseudo-terminal, so these run under util-linux's `script`.
import { spawn } from 'node:child_process';
import { text } from 'node:stream/consumers';
import { describe, expect, test } from 'vitest';
import { ROOT } from './support/command.js';

/** Runs `program` with `loop` on a terminal, types `input`, and gives what appears there. */
function onTerminal(backend: string, program: string, input = ''): Promise<string> {
  const PROGRAM = `const loop = (await import('anyloop')).createLoop(); ${program}`;
  const env = { ...process.env, ANYLOOP_BACKEND: backend, NODE: process.execPath, PROGRAM };
  const command = '"$NODE" --input-type=module -e "$PROGRAM"';
  const child = spawn('script', ['--quiet', '--echo', 'never', '--command', command, '/dev/null'], { cwd: ROOT, env });
  child.stdin.write(input);
  return text(child.stdout).finally(() => child.stdin.destroy());
}

describe.concurrent.for(['uring', 'epoll', 'poll'])('a terminal adopted on %s', (backend) => {
  test('gets every byte of a large write that is closed at once', async () => {
    const program = "const output = loop.adopt(1); output.write('0123456789'.repeat(1e5)); await output.close();";
    const shown = await onTerminal(backend, program);
    expect([shown.length, shown === '0123456789'.repeat(1e5)]).toEqual([1e6, true]);
  });

  test('gives typed lines, and ends at Ctrl-D', async () => {
    const program =
      "let typed = ''; for await (const line of loop.adopt(0)) typed += line; console.log(JSON.stringify(typed));";
    expect((await onTerminal(backend, program, 'one\ntwo\n\x04')).trim()).toBe(JSON.stringify('one\ntwo\n'));
  });
});
