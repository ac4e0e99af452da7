import type { TLSSocket } from 'node:tls';
import { wrapDuplex } from '@anyloop/backend-node';
import type { Socket, SocketOptions } from '@anyloop/core';
import type { SecureSocket } from './types.js';

/** Makes the secure socket, which shares its limits and its end with the plain one. Throws if that is closed. */
export function layerOver(plain: Socket, tls: TLSSocket): SecureSocket {
  // Writes will queue on the secure socket. The plain one gets them a piece at a time, and must not refuse a piece.
  const { maxQueuedBytes } = plain as Socket & Pick<SocketOptions, 'maxQueuedBytes'>;
  plain.setOptions({ maxQueuedBytes: Infinity });
  const secure = Object.assign(wrapDuplex(tls, plain), { tls });
  secure.setOptions({ maxQueuedBytes });

  // The plain socket's idle timer runs on, and its failure reaches the secure one, until that is given its own.
  const setOwn = secure.setOptions.bind(secure);
  secure.setOptions = (options) => {
    setOwn(options);
    if (options.idleTimeout !== undefined && !tls.destroyed) plain.setOptions({ idleTimeout: 0 });
  };

  // `serve` and `loop.close` know only the plain socket, so closing that must close both.
  const resetPlain = plain.reset.bind(plain);
  plain.close = (options) => secure.close(options);
  plain.reset = async () => void (await Promise.all([resetPlain(), secure.reset()]));
  return secure;
}
