import { isCausedByPeer, type Socket, throwLater } from '@anyloop/core';
import type { Context } from '../toolkit/context.js';
import { program } from '../toolkit/guests.js';
import { echo } from '../toolkit/situations.js';
import { takeSample } from './sample.js';

/** Ways to echo. Connections take them in turn. */
const echoes: ((t: Context, socket: Socket) => Promise<unknown>)[] = [
  (_t, socket) => echo(socket),
  (_t, socket) => socket.pipeTo(socket),
  async (t, socket) => {
    for await (const chunk of socket) await Promise.all([socket.write(chunk), t.loop.sleep(2)]);
  },
  async (_t, socket) => {
    const buffer = Buffer.alloc(2048);
    for (let count = socket.tryRead(buffer); count !== 0; count = socket.tryRead(buffer)) {
      await (count === null ? socket.readable() : socket.write(buffer.subarray(0, count)));
    }
  },
];

/** Reports its address, then echoes. The first connection is different: each byte on it asks for a sample. */
export const soakServer = program('soak server', async (t, _input, report) => {
  const listener = await t.listen();
  report(listener.address);
  const control = await listener.accept();
  let served = 0;
  const onError = (error: unknown) => isCausedByPeer(error) || throwLater(error);
  void listener.serve((socket) => echoes[served++ % echoes.length]?.(t, socket), { onError });
  await control.receive(() => report(takeSample(t.loop))).finally(() => process.exit());
});
