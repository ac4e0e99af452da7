// An echo server in the readiness style, with a watcher. All connections share one buffer.
//
//   node examples/echo/watch.mjs [port]
import { createLoop } from 'anyloop';

const loop = createLoop();
const listener = await loop.listen({ host: '127.0.0.1', port: Number(process.argv[2] ?? 7000) });
console.log(`Echoing on port ${listener.address.port} with ${loop.backend}`);

const buffer = Buffer.alloc(64 * 1024);

function echo(socket, resolve, reject) {
  let unsent = null;
  const watcher = loop.watch(socket, { readable: true }, () => {
    try {
      if (unsent) sendRest();
      else readAndSend();
    } catch (error) {
      watcher.close();
      reject(error);
    }
  });

  function readAndSend() {
    const size = socket.tryRead(buffer);
    if (size === null) return; // Readiness is a hint, and may be wrong.
    if (size === 0) return resolve(watcher.close());
    const sent = socket.tryWrite(buffer.subarray(0, size)) ?? 0;
    if (sent === size) return;
    // The client is not keeping up. Keep a copy of the rest, and stop reading until it has gone.
    unsent = Buffer.from(buffer.subarray(sent, size));
    watcher.update({ writable: true });
  }

  function sendRest() {
    unsent = unsent.subarray(socket.tryWrite(unsent) ?? 0);
    if (unsent.length > 0) return;
    unsent = null;
    watcher.update({ readable: true });
  }
}

await listener.serve((socket) => new Promise((resolve, reject) => echo(socket, resolve, reject)));
