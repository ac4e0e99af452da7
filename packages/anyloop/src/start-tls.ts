import type { Options, Socket } from '@anyloop/core';
import type { ClientTlsOptions, SecureSocket, ServerTlsOptions } from '@anyloop/tls';

let tls: typeof import('@anyloop/tls') | undefined;

/**
 * Takes over `socket`, runs a TLS handshake on it and gives a socket for the decrypted stream. If that fails, `socket`
 * is closed. Bytes that it had received but nobody had read go to TLS as ciphertext, never to the new socket's reader.
 */
export function startTls(
  socket: Socket,
  tlsOptions?: (ClientTlsOptions | ServerTlsOptions) & Options,
  options?: Options,
): Promise<SecureSocket> {
  // Loading node:tls and node:crypto takes longer than loading all the rest, and many programs need neither.
  tls ??= require('@anyloop/tls') as typeof import('@anyloop/tls');
  return tls.startTls(socket, tlsOptions, options);
}
