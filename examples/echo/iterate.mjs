// An echo server in the completion style, with the socket as an async iterable.
//
//   node examples/echo/iterate.mjs [port]
import { createLoop } from 'anyloop';

const loop = createLoop();
const listener = await loop.listen({ host: '127.0.0.1', port: Number(process.argv[2] ?? 7000) });
console.log(`Echoing on port ${listener.address.port} with ${loop.backend}`);

await listener.serve(async (socket) => {
  for await (const chunk of socket) await socket.write(chunk);
});
