// An echo server in one process per core, under node:cluster. The primary listens and never accepts, and the workers
// inherit its socket. SIGHUP replaces the workers without refusing or dropping a client, and SIGTERM stops them.
//
//   node examples/all-cores/cluster.mjs [port] [workers]
import cluster from 'node:cluster';
import { once } from 'node:events';
import { availableParallelism } from 'node:os';
import { createLoop } from 'anyloop';

const [port = 7000, count = availableParallelism()] = process.argv.slice(2);
const loop = createLoop();

/** Resolves once all of them are serving. */
async function startWorkers() {
  const workers = Array.from({ length: Number(count) }, () => cluster.fork());
  await Promise.all(workers.map((worker) => once(worker, 'message')));
}

if (cluster.isPrimary) {
  const listener = await loop.listen({ host: '127.0.0.1', port: Number(port) });
  if (listener.fd < 0) throw new Error(`The ${loop.backend} backend has no descriptor to share`);
  // A place in this list is a descriptor's number in the worker.
  cluster.setupPrimary({ stdio: ['ignore', 'inherit', 'inherit', 'ipc', listener.fd] });
  await startWorkers();

  const stop = (workers) => workers.map((worker) => worker.process.kill('SIGTERM'));
  process.once('SIGTERM', () => stop(Object.values(cluster.workers)));
  process.on('SIGHUP', async () => {
    const old = Object.values(cluster.workers);
    await startWorkers();
    stop(old);
    console.log('Replaced the workers');
  });
  console.log(`Echoing on port ${listener.address.port} with ${count} processes`);
} else {
  const stopping = new AbortController();
  process.on('SIGTERM', () => stopping.abort());
  const listener = await loop.listen({ fd: 4 });
  process.send('serving');
  const echo = (socket) => {
    socket.write(`worker ${cluster.worker.id}\n`);
    return socket.receive((chunk) => socket.write(chunk));
  };
  await listener.serve(echo, { signal: stopping.signal, grace: 10_000 });
  cluster.worker.disconnect();
}
