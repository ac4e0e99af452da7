// A DNS responder for a few names. Queries that arrive together are read, and answered, with one system call each way.
//
//   node examples/dns/server.mjs [port]
//   dig @127.0.0.1 -p 5300 www.example.test
import { createLoop } from 'anyloop';
import { answer } from './message.mjs';

const hosts = new Map([
  ['example.test', ['192.0.2.1']],
  ['www.example.test', ['192.0.2.10', '192.0.2.11']],
]);

const loop = createLoop();
const socket = await loop.bind({ host: '127.0.0.1', port: Number(process.argv[2] ?? 5300) });
console.log(`Answering on port ${socket.address.port} with ${loop.backend}`);

await socket.receive((query, from) => {
  const response = answer(query, hosts);
  return response && socket.send(response, from);
});
