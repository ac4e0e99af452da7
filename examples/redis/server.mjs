// A small server of the Redis protocol: PING, GET, SET and INCR, with pipelining.
//
//   node examples/redis/server.mjs [port]
//   redis-cli -p 6380 incr visits
//   redis-benchmark -p 6380 -t ping,set,get,incr -P 16 -q
import { createLoop } from 'anyloop';
import { serveClient } from './connection.mjs';

const loop = createLoop();
const listener = await loop.listen({ host: '127.0.0.1', port: Number(process.argv[2] ?? 6380) });
console.log(`Serving the Redis protocol on port ${listener.address.port} with ${loop.backend}`);

const data = new Map();
await listener.serve((socket) => serveClient(socket, data));
