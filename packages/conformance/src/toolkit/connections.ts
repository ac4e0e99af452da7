import { randomUUID } from 'node:crypto';
import type { Address, Listener, Socket, SocketOptions } from '@anyloop/core';
import { KIB, pattern } from './bytes.js';
import type { Context, Ends } from './context.js';
import { readExactly } from './styles.js';
import type { Conditions } from './suite.js';

/** Each kind of address that can be listened on. */
export const listeners: Record<string, (t: Context) => Promise<Listener>> = {
  TCP: (t) => t.listen(),
  'a path': (t) => t.loop.listen({ path: t.socketPath(randomUUID().slice(0, 8)) }),
};

/** Each way to get two connected sockets, on which writes block early. */
export const connections: Record<string, (t: Context) => Promise<Ends>> = {
  TCP: (t) => t.narrowTcp(),
  'a pair': (t) => t.pair(),
};

/** Small buffers leave bytes unacknowledged, and the systems that have Unix sockets also say how many. */
export const KNOWS_WHAT_IS_ACKNOWLEDGED: Conditions = { needs: ['bufferSizes', 'unixSockets'] };

/** Longer than the silence after which a close may resolve and go on lingering in the background. */
export const PAST_EARLY_RESOLUTION = 150;

/**
 * Settings under which a sender's kernel takes `length` bytes at once, of which a receiver that does not read
 * acknowledges only a few. They are the bytes that a careless close loses although their write has resolved.
 */
export function lopsided(t: Context): { sender: SocketOptions; receiver: SocketOptions; length: number } {
  if (!t.capabilities.bufferSizes) return { sender: {}, receiver: {}, length: 512 * KIB };
  return { sender: { sendBufferSize: 200 * KIB }, receiver: { receiveBufferSize: 16 * KIB }, length: 128 * KIB };
}

/** Connects to a listener that has the `lopsided` receiver's settings. */
export function connectLopsided(t: Context, address: Address, loop = t.loop): Promise<Socket> {
  return t.connect({ ...address, ...lopsided(t).sender }, loop);
}

/** A connection on which a write of the `pattern` stream has resolved, and is mostly unacknowledged. */
export async function unacknowledgedWrite(t: Context, loop = t.loop) {
  const { receiver, length } = lopsided(t);
  const listener = await t.listen(receiver);
  const [writer, reader] = await Promise.all([connectLopsided(t, listener.address, loop), t.accept(listener)]);
  await writer.write(pattern(length));
  return { writer, reader, length };
}

/** More exchanges than a backend is expected to need before it takes a connection for a busy one. */
const BUSY_ROUNDS = 48;

/** Trades single bytes for a while with a peer that does the same. */
export async function chatter(socket: Socket, rounds = BUSY_ROUNDS): Promise<void> {
  for (let round = 0; round < rounds; round++) await Promise.all([readExactly(socket, 1), socket.write('.')]);
}
