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

/** Runs an example on a free port until the test ends. Gives the port, and what it has printed as errors so far. */
export async function launch(example: string, backend = 'auto', ...args: string[]) {
  const env = { ...process.env, ANYLOOP_BACKEND: backend };
  const server = spawn(process.execPath, [join(import.meta.dirname, '..', example), '0', ...args], { env });
  const closed = once(server.stderr, 'end');
  let errors = '';
  server.stderr.on('data', (text) => (errors += text));
  const stop = async () => {
    server.kill();
    await closed;
  };
  onTestFinished(stop);
  for await (const line of createInterface({ input: server.stdout })) {
    return { port: Number(/port (\d+)/.exec(line)?.[1]), errors: () => errors, stop };
  }
  await closed;
  throw new Error(`${example} did not start: ${errors}`);
}

/** The same, but fails the test if the example printed an error. Gives the port. */
export async function startServer(example: string, backend?: string, ...args: string[]): Promise<number> {
  const { port, errors, stop } = await launch(example, backend, ...args);
  onTestFinished(async () => {
    await stop();
    expect(errors()).toBe('');
  });
  return port;
}

/** Sends `request` and the end of the stream, and gives all that comes back. */
export async function exchange(port: number, request: Uint8Array | string): Promise<Buffer> {
  const client = connect({ host: '127.0.0.1', port, allowHalfOpen: true });
  await once(client, 'connect');
  return buffer(client.end(request));
}
