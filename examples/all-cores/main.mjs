// An echo server on every core: one worker thread and one loop each. Ctrl-C lets open connections finish.
//
//   node examples/all-cores/main.mjs [port] [--workers n] [--hand-over]
import { once } from 'node:events';
import { availableParallelism } from 'node:os';
import { parseArgs } from 'node:util';
import { Worker } from 'node:worker_threads';
import { createLoop } from 'anyloop';

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { workers: { type: 'string', default: `${availableParallelism()}` }, 'hand-over': { type: 'boolean' } },
});
const count = Number(values.workers);
if (!Number.isInteger(count) || count < 1) throw new RangeError(`--workers must be 1 or more, not ${values.workers}`);
const address = { host: '127.0.0.1', port: Number(positionals[0] ?? 7000) };

const workers = [];
const stopping = new AbortController();
// Only the main thread hears signals. A second one finds no handler, and ends the process at once.
for (const name of ['SIGINT', 'SIGTERM']) process.once(name, () => stopping.abort());

/** Resolves once the worker is serving, with the address that it listens on, if any. */
async function startWorker(listenOn) {
  const worker = new Worker(new URL('worker.mjs', import.meta.url), { workerData: { listenOn } });
  workers.push(worker);
  const [listeningOn] = await once(worker, 'message');
  return listeningOn;
}

/** Each worker listens, and the kernel spreads the connections. */
async function shareThePort() {
  // The first worker turns port 0 into a real one.
  const shared = await startWorker(address);
  await Promise.all(Array.from({ length: count - 1 }, () => startWorker(shared)));
  console.log(`Echoing on port ${shared.port} with ${count} workers that share it`);
  if (!stopping.signal.aborted) await once(stopping.signal, 'abort');
}

/** This thread accepts, and deals the connections out in turn. */
async function handOver(loop) {
  const listener = await loop.listen(address);
  await Promise.all(Array.from({ length: count }, () => startWorker()));
  console.log(`Echoing on port ${listener.address.port} with ${count} workers that are handed its connections`);
  let turn = 0;
  const deal = async (socket) => workers[turn++ % count].postMessage(await socket.handOver());
  await listener.serve(deal, { signal: stopping.signal });
}

const loop = createLoop();
if (loop.capabilities.reusePort && !values['hand-over']) await shareThePort();
else if (loop.capabilities.handOver) await handOver(loop);
else throw new Error(`The ${loop.backend} backend can neither share a port nor hand sockets over`);

// Messages arrive in order, so every socket that was handed over is adopted first.
for (const worker of workers) worker.postMessage('stop');
await loop.close();
console.log('Stopping');
