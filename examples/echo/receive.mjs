// An echo server in the completion style: the loop reads, and hands over each chunk.
//
//   node examples/echo/receive.mjs [port]
import { createLoop } from 'anyloop';

const loop = createLoop();
const listener = await loop.listen({ host: '127.0.0.1', port: Number(process.argv[2] ?? 7000) });
console.log(`Echoing on port ${listener.address.port} with ${loop.backend}`);

// Returning the write's promise holds back the next chunk, so a client that does not read is slowed down.
await listener.serve((socket) => socket.receive((chunk) => socket.write(chunk)));
