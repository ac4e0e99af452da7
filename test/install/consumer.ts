// Compiled as both .mts and .cts, strictly and with the packages' own declarations checked.
import type { Duplex } from 'node:stream';
import { type Config, createLoop, type Socket } from 'anyloop';
import { toDuplex } from 'anyloop/node';

const config: Config = { backend: ['uring', 'epoll'], stall: { onStall: ({ duration }) => duration.toFixed() } };

async function main(): Promise<void> {
  await using loop = createLoop(config);
  const listener = await loop.listen({ host: '127.0.0.1', port: 0 });
  listener.serve((socket: Socket) => socket.receive((chunk) => socket.write(chunk)));
  const client: Duplex = toDuplex(await loop.connect(listener.address));
  for await (const chunk of client.end('typed')) console.log(`${loop.backend} ${chunk}`);
}

export function mistakes(socket: Socket): void {
  // @ts-expect-error: there is no such backend.
  createLoop({ backend: 'epol' });
  // @ts-expect-error: a number is not data.
  socket.write(1);
}

main();
