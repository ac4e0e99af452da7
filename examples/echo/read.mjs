// An echo server in the completion style, reading into a buffer of its own.
//
//   node examples/echo/read.mjs [port]
import { createLoop } from 'anyloop';

const loop = createLoop();
const listener = await loop.listen({ host: '127.0.0.1', port: Number(process.argv[2] ?? 7000) });
console.log(`Echoing on port ${listener.address.port} with ${loop.backend}`);

await listener.serve(async (socket) => {
  const buffer = Buffer.alloc(16 * 1024);
  for (let size = await socket.read(buffer); size > 0; size = await socket.read(buffer)) {
    await socket.write(buffer.subarray(0, size)); // The buffer is free again once the write has settled.
  }
});
