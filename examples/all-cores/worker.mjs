// One core's share of main.mjs.
import { parentPort, threadId, workerData } from 'node:worker_threads';
import { createLoop } from 'anyloop';

/** How long open connections may go on after the order to stop, in milliseconds. */
const GRACE = 10_000;

const loop = createLoop();
const stopping = new AbortController();
const adopted = new Set();

function echo(socket) {
  socket.write(`worker ${threadId}\n`);
  return socket.receive((chunk) => socket.write(chunk));
}

/** Does for a socket that was handed over what `serve` does for one that it accepted. */
async function serveAdopted({ fd, unread }) {
  const socket = loop.adopt(fd);
  adopted.add(socket);
  try {
    socket.unread(unread);
    await echo(socket);
    await socket.close();
  } catch (error) {
    await socket.reset();
    if (!error.syscall) console.error(error);
  } finally {
    adopted.delete(socket);
  }
}

parentPort.on('message', (message) => {
  if (message !== 'stop') return serveAdopted(message);
  stopping.abort();
  loop.timer(GRACE, () => adopted.forEach((socket) => void socket.reset())).unref();
  // Now only open connections keep the thread alive.
  parentPort.unref();
});

const listener = workerData.listenOn && (await loop.listen({ ...workerData.listenOn, reusePort: true }));
parentPort.postMessage(listener?.address);
await listener?.serve(echo, { signal: stopping.signal, grace: GRACE });
