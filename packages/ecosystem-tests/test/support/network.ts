import { execFile } from 'node:child_process';
import { once } from 'node:events';
import type { AddressInfo, Server } from 'node:net';
import { promisify } from 'node:util';
import { createLoop, type InetAddress, type Listener, type Loop, probeBackends, type Socket } from 'anyloop';
import { attach } from 'anyloop/node';
import { onTestFinished } from 'vitest';

export const HOST = '127.0.0.1';

/** One of each kind that works here: readiness, completion and plain Node. */
export const BACKENDS = probeBackends()
  .filter(({ name, available }) => available && name !== 'poll' && name !== 'select')
  .map(({ name }) => name);

type BackendName = (typeof BACKENDS)[number];

/** A loop that is closed when the test ends. */
export function loopOn(backend: BackendName): Loop {
  const loop = createLoop({ backend });
  onTestFinished(() => loop.close());
  return loop;
}

export function listen(loop: Loop): Promise<Listener & { address: InetAddress }> {
  return loop.listen({ host: HOST, port: 0 }) as Promise<Listener & { address: InetAddress }>;
}

/** Both ends of a new TCP connection. */
export async function tcp(loop: Loop): Promise<[client: Socket, server: Socket]> {
  const listener = await listen(loop);
  const ends = await Promise.all([loop.connect(listener.address), listener.accept()]);
  await listener.close();
  return ends;
}

/** Attaches `server` to a new listener. */
export async function serve(loop: Loop, server: Server) {
  const listener = await listen(loop);
  return { listener, port: listener.address.port, done: attach(listener, server) };
}

/** Has `server` listen through node:net until the test ends, and gives its port. */
export async function listenWithNode(server: Server & { closeAllConnections?(): void }): Promise<number> {
  await once(server.listen(0, HOST), 'listening');
  onTestFinished(() => {
    server.close();
    server.closeAllConnections?.();
  });
  return (server.address() as AddressInfo).port;
}

/** All that is left of a stream. */
export async function collect(source: AsyncIterable<Uint8Array>): Promise<Buffer> {
  const chunks: Uint8Array[] = [];
  for await (const chunk of source) chunks.push(chunk);
  return Buffer.concat(chunks);
}

export const text = async (source: AsyncIterable<Uint8Array>) => (await collect(source)).toString();

/** Runs a program to its end, and gives what it printed. */
export async function run(
  command: string,
  args: string[],
  env: NodeJS.ProcessEnv = {},
  timeout = 30_000,
): Promise<string> {
  const options = { env: { ...process.env, ...env }, cwd: import.meta.dirname, timeout };
  return (await promisify(execFile)(command, args, options)).stdout;
}

/** Runs an ES module in a process of its own, which has to exit by itself. */
export function runScript(backend: BackendName, source: string): Promise<string> {
  return run(process.execPath, ['--input-type=module', '--eval', source], { ANYLOOP_BACKEND: backend });
}

/** The same, under `anyloop/register`. */
export function runRegistered(backend: BackendName, source: string): Promise<string> {
  const flags = ['--import', 'anyloop/register', '--input-type=module', '--eval'];
  return run(process.execPath, [...flags, source], { ANYLOOP_BACKEND: backend });
}
