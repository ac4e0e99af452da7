// Compiled as both .mts and .cts, strictly and with the packages' own declarations checked.
import type { Duplex } from 'node:stream';
import type * as anyloop from 'anyloop';
import { type Config, createLoop, lengthPrefixed, lines, type Socket } from 'anyloop';
import type * as node from 'anyloop/node';
import { toDuplex } from 'anyloop/node';
import type * as sim from 'anyloop/sim';

const config: Config = { backend: ['uring', 'epoll'], stall: { onStall: ({ duration }) => duration.toFixed() } };

async function main(): Promise<void> {
  await using loop = createLoop(config);
  const listener = await loop.listen({ host: '127.0.0.1', port: 0 });
  listener.serve((socket: Socket) => socket.receive((chunk) => socket.write(chunk)));
  const client: Duplex = toDuplex(await loop.connect(listener.address));
  for await (const chunk of client.end('typed')) console.log(`${loop.backend} ${chunk}`);
}

export async function framed(socket: Socket, signal?: AbortSignal): Promise<void> {
  await socket.receive((line) => line.toUpperCase(), { framing: lines(), signal });
  for await (const frame of socket.frames(lengthPrefixed({ size: 2 }))) frame.readUInt16BE();
  (await socket.readFrame({ measure: (bytes, start) => bytes[start] ?? null }))?.readUInt8();
}

/** The optional keys that refuse `undefined`. A library that passes its own caller's options on would trip over them. */
type Strict<T> = {
  [K in keyof T]-?: object extends Pick<T, K> ? (Record<K, undefined> extends Pick<T, K> ? never : K) : never;
}[keyof T];
type None<Keys extends never> = Keys;

export type AllOptionsTakeUndefined = None<
  | Strict<anyloop.Config>
  | Strict<anyloop.StallOptions>
  | Strict<anyloop.ConnectOptions>
  | Strict<anyloop.ListenOptions>
  | Strict<anyloop.ServeOptions>
  | Strict<anyloop.SendFileOptions>
  | Strict<anyloop.BindOptions>
  | Strict<anyloop.DatagramReceiveOptions>
  | Strict<anyloop.WatchOptions>
  | Strict<anyloop.LengthPrefix>
  | Strict<anyloop.Framing>
  | Strict<node.DialOptions>
  | Strict<Pick<node.SocketStreamOptions, 'loop' | 'socket'>>
  | Strict<sim.SimulateOptions>
  | Strict<sim.ExploreOptions>
  | Strict<sim.DatagramFaults>
>;

export function mistakes(socket: Socket): void {
  // @ts-expect-error: there is no such backend.
  createLoop({ backend: 'epol' });
  // @ts-expect-error: a number is not data.
  socket.write(1);
  // @ts-expect-error: a line is not a Buffer.
  socket.receive((line: Buffer) => line, { framing: lines() });
}

main();
