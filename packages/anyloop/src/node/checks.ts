import { argumentError, type Socket } from '@anyloop/core';

/** Refuses the likely mistakes: a `net.Socket`, or a promise that was not awaited. */
export function checkSocket(socket: Socket): Socket {
  if (typeof socket?.receive === 'function' && typeof socket.shutdown === 'function') return socket;
  throw argumentError('ERR_INVALID_ARG_TYPE', 'socket', 'an anyloop Socket', socket);
}
