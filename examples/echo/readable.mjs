// An echo server in the readiness style: wait until the socket is ready, then try.
//
//   node examples/echo/readable.mjs [port]
import { createLoop } from 'anyloop';

const loop = createLoop();
const listener = await loop.listen({ host: '127.0.0.1', port: Number(process.argv[2] ?? 7000) });
console.log(`Echoing on port ${listener.address.port} with ${loop.backend}`);

await listener.serve(async (socket) => {
  const buffer = Buffer.alloc(16 * 1024);
  for (;;) {
    await socket.readable();
    const size = socket.tryRead(buffer);
    if (size === 0) return;
    if (size === null) continue; // Readiness is a hint, and may be wrong.

    let sent = socket.tryWrite(buffer.subarray(0, size)) ?? 0;
    while (sent < size) {
      await socket.writable();
      sent += socket.tryWrite(buffer.subarray(sent, size)) ?? 0;
    }
  }
});
