import type { ConnectionOptions, TlsOptions } from 'node:tls';
import { abortError, argumentError, cancelledError, type Options, type Socket, systemError } from '@anyloop/core';
import { checkSocket } from '../checks.js';
import { LONGEST_DELAY } from '../idle-timer.js';
import { type Outcome, shakeAsClient, shakeAsServer } from './handshake.js';
import { layerOver } from './secure-socket.js';
import { TlsTransport } from './transport.js';
import type { ClientTlsOptions, SecureSocket, ServerTlsOptions } from './types.js';

/** As for `tls.createServer`. A client gets the same, so that a silent peer cannot hold either side for ever. */
const HANDSHAKE_TIMEOUT = 120_000;

/**
 * Takes over `socket`, runs a TLS handshake on it and gives a socket for the decrypted stream. If that fails, `socket`
 * is closed. Bytes that it had received but nobody had read go to TLS as ciphertext, never to the new socket's reader.
 */
export function startTls(
  socket: Socket,
  tlsOptions: (ClientTlsOptions | ServerTlsOptions) & Options = {},
  options: Options = {},
): Promise<SecureSocket> {
  return new Promise((resolve, reject) => {
    checkSocket(socket);
    const usualTimeout = (tlsOptions as TlsOptions | null)?.handshakeTimeout || HANDSHAKE_TIMEOUT;
    const { signal, timeout = usualTimeout, ref, isServer, ...settings } = { ...tlsOptions, ...options };
    if (!(timeout >= 0)) throw argumentError('ERR_OUT_OF_RANGE', 'timeout', 'at least 0', timeout);

    const transport = new TlsTransport({ socket, allowHalfOpen: true });
    const onAbort = () => fail(abortError(signal as AbortSignal));
    const giveUp = (code: string, reason: string) => fail(systemError(code, 'startTls', socket.remoteAddress, reason));
    const onTimeout = () => giveUp('ETIMEDOUT', 'the handshake took too long');
    const timer = setTimeout(onTimeout, Math.min(timeout, LONGEST_DELAY)).unref();
    let settled = false;
    const settle = () => {
      settled = true;
      clearTimeout(timer);
      signal?.removeEventListener('abort', onAbort);
    };
    const fail = (error: unknown) => {
      settle();
      transport.destroy();
      reject(error);
    };
    const onOutcome: Outcome = (secure, error) => {
      if (settled) return;
      if (error) return fail(error);
      try {
        resolve(layerOver(socket, secure));
        settle();
      } catch {
        // The socket was closed as the handshake ended.
        onCancel();
      }
    };
    const onCancel = () => settled || fail(cancelledError('startTls'));

    try {
      if (signal?.aborted) return onAbort();
      signal?.addEventListener('abort', onAbort);
      if (ref === false) socket.unref();
      transport.onCancel = onCancel;
      transport.on('error', (error) => settled || fail(error));
      transport.on('end', () => settled || giveUp('ECONNRESET', 'the peer left during the handshake'));
      if (isServer) shakeAsServer(transport, settings as TlsOptions, onOutcome);
      else shakeAsClient(transport, settings as ConnectionOptions, onOutcome);
    } catch (error) {
      fail(error);
    }
  });
}
