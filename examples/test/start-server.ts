import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { connect } from 'node:net';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { buffer } from 'node:stream/consumers';
import { probeBackends } from 'anyloop';
import { expect, onTestFinished } from 'vitest';

/** The backends that work on this machine. */
export const backends = probeBackends()
  .filter(({ available }) => available)
  .map(({ name }) => name);

/** Runs an example on a free port until the test ends, and fails the test if it printed an error. Gives the port. */
export async function startServer(example: string, backend = 'auto', ...args: string[]): Promise<number> {
  const env = { ...process.env, ANYLOOP_BACKEND: backend };
  const server = spawn(process.execPath, [join(import.meta.dirname, '..', example), '0', ...args], { env });
  const errors = buffer(server.stderr);
  onTestFinished(async () => {
    server.kill();
    expect(String(await errors)).toBe('');
  });
  for await (const line of createInterface({ input: server.stdout })) return Number(/port (\d+)/.exec(line)?.[1]);
  throw new Error(`${example} did not start: ${await errors}`);
}

/** Sends `request` and the end of the stream, and gives all that comes back. */
export async function exchange(port: number, request: Uint8Array | string): Promise<Buffer> {
  const client = connect({ host: '127.0.0.1', port, allowHalfOpen: true });
  await once(client, 'connect');
  return buffer(client.end(request));
}
