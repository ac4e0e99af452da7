// Runs the same echo server and its clients on every backend that works here, and prints their throughput.
//
//   node examples/demo.mjs [seconds for each backend]
import { randomBytes } from 'node:crypto';
import { createLoop, probeBackends } from 'anyloop';

const CLIENTS = 64;
const MESSAGE_SIZE = 64;
const seconds = Number(process.argv[2] ?? 1);
if (!(seconds > 0)) {
  console.error(`The time for each backend must be a positive number of seconds, not '${process.argv[2]}'.`);
  process.exit(2);
}

/** Sends a message and checks its echo, again and again until `deadline`. Gives the number of round trips. */
async function runClient(loop, address, deadline) {
  const socket = await loop.connect(address);
  const message = randomBytes(MESSAGE_SIZE);
  let roundTrips = 0;
  do {
    message.writeUInt32LE(roundTrips++);
    socket.write(message);
    const echo = await socket.readExactly(MESSAGE_SIZE);
    if (!echo?.equals(message)) throw new Error('The echo differs from the message.');
  } while (loop.now() < deadline);
  await socket.close();
  return roundTrips;
}

async function roundTripsPerSecond(backend) {
  const loop = createLoop({ backend });
  const listener = await loop.listen({ host: '127.0.0.1', port: 0 });
  listener.serve((socket) => socket.receive((chunk) => socket.write(chunk)));

  const began = loop.now();
  const clients = Array.from({ length: CLIENTS }, () => runClient(loop, listener.address, began + seconds * 1000));
  const total = (await Promise.all(clients)).reduce((sum, roundTrips) => sum + roundTrips);
  const elapsed = (loop.now() - began) / 1000;
  await loop.close();
  return Math.round(total / elapsed);
}

console.log(`An echo server and ${CLIENTS} clients on one thread, with ${MESSAGE_SIZE}-byte messages, all checked:\n`);
for (const { name, available, reason } of probeBackends()) {
  const outcome = available
    ? `${(await roundTripsPerSecond(name)).toLocaleString('en').padStart(9)} round trips per second`
    : `not available: ${reason}`;
  console.log(`  ${name.padEnd(7)} ${outcome}`);
}
