// What anyloop's own packages may do with a socket, beyond its public interface.
import type { Socket } from '../api/socket.js';
import { argumentError } from '../errors.js';
import { blamePeer } from '../reporting.js';
import { IdleTimer } from './idle-timer.js';
import { streamBehind } from './socket.js';
import type { Stream } from './stream.js';

export function streamOf(socket: Socket): Stream {
  const stream = streamBehind(socket);
  if (stream === undefined) throw argumentError('ERR_INVALID_ARG_TYPE', 'socket', 'a socket of anyloop', socket);
  return stream;
}

/** Refuses the likely mistakes: a `net.Socket`, or a promise that was not awaited. */
export function checkSocket(socket: Socket): void {
  streamOf(socket);
}

/** Notes that the peer of `socket` brought `error` about, so that `serve` does not print it. */
export function blamePeerOf<E extends Error>(error: E, socket: Socket): E {
  return blamePeer(error, streamOf(socket));
}

/** Calls `onIdle` after each `ms` in which no byte of `socket` has moved. Gives the function that stops it. */
export function watchIdle(socket: Socket, ms: number, onIdle: () => void): () => void {
  const stream = streamOf(socket);
  const timer = new IdleTimer(stream, ms, onIdle);
  stream.addMonitor(timer);
  return () => {
    timer.stop();
    stream.removeMonitor(timer);
  };
}
