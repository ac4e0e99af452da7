import { isIP } from 'node:net';
import { type ConnectionOptions, connect, type TLSSocket, type TlsOptions } from 'node:tls';
import { argumentError, blamePeerOf, errorCode, type Socket } from '@anyloop/core';
import { acceptTls } from './accept.js';
import { serverFor } from './servers.js';
import type { TlsTransport } from './transport.js';

/** Told how a handshake ended. Later errors may follow. */
export type Outcome = (secure: TLSSocket, error?: Error) => void;

/** Starts the client's side. Throws if `options` are wrong. */
export function shakeAsClient(transport: TlsTransport, options: ConnectionOptions, onOutcome: Outcome): void {
  // Left to itself, node:tls would check the certificate against "localhost", whoever the peer is.
  const host = options.host || transport.remoteAddress;
  if (!(host || options.servername || options.checkServerIdentity || options.rejectUnauthorized === false)) {
    const expected = 'the name to verify, since the peer has no IP address ("servername" will do too)';
    throw argumentError('ERR_INVALID_ARG_VALUE', 'host', expected, options.host);
  }
  const servername = options.servername ?? (host && !isIP(host) ? host : undefined);
  const secure = connect({ ...options, host, servername, socket: transport });
  secure.once('secureConnect', () => onOutcome(secure));
  secure.on('error', (error) => onOutcome(secure, error));
}

/** Starts the server's side. Throws if `options` are wrong. */
export function shakeAsServer(transport: TlsTransport, options: TlsOptions, onOutcome: Outcome): void {
  acceptTls(serverFor(options), transport, (secure, error) =>
    onOutcome(secure, error && explain(transport.plain, secure, error)),
  );
}

/** Tells what a client did wrong from what the server's own callbacks, such as `SNICallback`, failed with. */
function explain(socket: Socket, { authorizationError }: TLSSocket, error: Error): Error {
  if (!authorizationError) return /^ERR_SSL_/.test(errorCode(error) ?? '') ? blamePeerOf(error, socket) : error;
  // A server drops a client whose certificate it does not trust, and then reports only that the connection is gone.
  const code = String(authorizationError);
  return blamePeerOf(Object.assign(new Error(`The client's certificate was refused: ${code}`), { code }), socket);
}
