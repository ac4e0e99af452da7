// A TCP proxy. On Linux bulk data goes from socket to socket inside the kernel.
//
//   node examples/proxy.mjs [port] [target port] [target host]
import { createLoop } from 'anyloop';

const [port = 7001, targetPort = 7000, targetHost = '127.0.0.1'] = process.argv.slice(2);
const target = { host: targetHost, port: Number(targetPort) };

const loop = createLoop();
// Without `keepAlive`, a peer that vanishes in silence would hold both connections for ever.
const listener = await loop.listen({ host: '127.0.0.1', port: Number(port), keepAlive: true });
console.log(`Forwarding port ${listener.address.port} to ${target.host}:${target.port} with ${loop.backend}`);

await listener.serve(async (client) => {
  const upstream = await loop.connect({ ...target, keepAlive: true, timeout: 10_000 });
  try {
    // Each direction ends by itself, so a client can finish its request and still get the whole reply.
    await Promise.all([client.pipeTo(upstream), upstream.pipeTo(client)]);
    await upstream.close();
  } catch (error) {
    // A broken stream must not look finished. `serve` resets the client when this throws.
    await upstream.reset();
    throw error;
  }
});
