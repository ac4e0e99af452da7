import { type ExploreOptions, explore, type Sim, type SimulationFailure } from '@anyloop/backend-sim';
import type { ConnectOptions, Socket } from '@anyloop/core';

/** Where tests listen, and how other hosts reach that on the host called `server`. */
export const ANY = { host: '0.0.0.0', port: 7000 };
export const SERVER = { host: 'server', port: 7000 };

/** The two ends of a new connection from `client` to `server`. */
export async function connection(sim: Sim, options: Partial<ConnectOptions> = {}): Promise<[Socket, Socket]> {
  const listener = await sim.host('server').listen(ANY);
  const ends = await Promise.all([sim.host('client').connect({ ...SERVER, ...options }), listener.accept()]);
  await listener.close();
  return ends;
}

export async function readToEnd(socket: Socket): Promise<Buffer> {
  const chunks: Buffer[] = [];
  await socket.receive((chunk) => chunks.push(chunk));
  return Buffer.concat(chunks);
}

/** The different results that `test` gives over some seeds, sorted. */
export async function outcomes<T>(test: (sim: Sim) => Promise<T>, options: ExploreOptions = {}) {
  const seen = new Set<T>();
  await explore(options, async (sim) => seen.add(await test(sim)));
  return [...seen].sort();
}

/** The code that `promise` rejects with, or `'ok'`. */
export function codeOf(promise: Promise<unknown>): Promise<string> {
  return promise.then(
    () => 'ok',
    (error) => error.code,
  );
}

export function failureOf(run: Promise<unknown>): Promise<SimulationFailure & { code?: string }> {
  return run.then(
    () => Promise.reject(new Error('The run did not fail')),
    (error) => error,
  );
}
