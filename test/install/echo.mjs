// Echoes through the installed anyloop, and prints the backend that did it.
import { createLoop } from 'anyloop';

async function main() {
  const loop = createLoop();
  const listener = await loop.listen({ host: '127.0.0.1', port: 0 });
  const serving = listener.serve((socket) => socket.receive((chunk) => socket.write(chunk)));

  const message = Buffer.alloc(300_000, 'anyloop');
  const client = await loop.connect(listener.address);
  client.write(message);
  client.shutdown();
  const chunks = [];
  for await (const chunk of client) chunks.push(chunk);
  if (!message.equals(Buffer.concat(chunks))) throw new Error('The echo differs from the message');

  await loop.close();
  await serving;
  console.log(loop.backend);
}

// Not a top-level await, so that it can be bundled as CommonJS too.
main();
