// What it takes to stand in for libuv under node:net, whose calls act at once where a loop's take a turn.
import type { Listener, ListenOptions } from './api/listener.js';
import type { Loop } from './api/loop.js';
import type { HandedOverSocket, Socket } from './api/socket.js';
import { orThrow } from './errors.js';
import { engineOf } from './loop.js';
import { listenAtOnce } from './net/listen.js';
import { StreamListener } from './net/listener.js';
import { resolveName } from './resolve.js';
import { failureOf } from './seam/errno.js';
import { streamOf } from './stream/access.js';
import { releaseChannel } from './stream/transfer/hand-over.js';

/** A cancellation can miss a receive that is just being woken, and is then made again. */
const MOST_SUBMISSIONS = 4;

/** `loop.listen` on an IP address or a path, without the promise. Throws `ENOTSUP` if the backend needs time for it. */
export function listenNow(loop: Loop, options: ListenOptions): Listener {
  return listenAtOnce(engineOf(loop), options);
}

/** The addresses that `loop` would connect to for a name. */
export async function addressesOf(loop: Loop, host: string): Promise<string[]> {
  return (await resolveName(engineOf(loop), { host, port: 0 })).map((address) => address.host);
}

/** Sends what the kernel takes of the queued writes now, rather than in the next round. It runs no handler. */
export function sendNow(socket: Socket): void {
  streamOf(socket).ownWriter?.sendNow();
}

/** As `socket.close`, but without the wait for a peer that has everything and is still sending, which gets a reset. */
export function closeNow(socket: Socket): void {
  const stream = streamOf(socket);
  sendNow(socket);
  if (!stream.isOpen) return;
  if (stream.ownWriter?.isBusy || stream.channel?.mustShutDown || stream.undelivered() !== 0) {
    stream.close().catch(() => {});
    return;
  }
  stream.beginClosing(false);
  stream.giveUpChannel('close');
}

/** Lets `receive` give views that are valid only during its handler's call, for a handler that copies them anyway. */
export function lendChunks(socket: Socket, lends: boolean): void {
  streamOf(socket).reader.lends = lends;
}

/** How many bytes the kernel holds that the peer has not acknowledged, or 0 if that is unknown. */
export function undeliveredBytes(socket: Socket): number {
  return Math.max(streamOf(socket).undelivered(), 0);
}

/** The descriptor of an open listener, on a backend that has the `descriptors` capability. */
export function listenerDescriptor(listener: Listener): number {
  return (listener as StreamListener).channel.handle;
}

/** Another descriptor, for the caller to close, of something that is open. It needs the `handOver` capability. */
export function duplicateDescriptor(resource: Socket | Listener): number {
  const { channel } = resource instanceof StreamListener ? resource : streamOf(resource as Socket);
  return orThrow<number>(channel?.duplicate?.() ?? failureOf('ENOTSUP'), 'dup');
}

/**
 * `socket.handOver` without the promise. Gives nothing, and leaves the socket as it was, if it is lost or has bytes under
 * way. Cancelling a proactor's receive collects its other completions too, so handlers may run within this call.
 */
export function handOverNow(socket: Socket): HandedOverSocket | undefined {
  const stream = streamOf(socket);
  const { engine, reader } = stream;
  if (!engine.capabilities.handOver || !stream.isOpen || reader.isSuspended) return undefined;
  sendNow(socket);
  void reader.suspend();
  const isIdle = () => reader.isIdle && !stream.ownWriter?.isBusy;
  try {
    for (let left = MOST_SUBMISSIONS; left > 0 && !isIdle(); left--) engine.submit(false);
    return isIdle() && stream.channel?.duplicate ? releaseChannel(stream) : undefined;
  } finally {
    reader.unsuspend();
  }
}
