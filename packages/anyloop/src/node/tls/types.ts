import type { ConnectionOptions, TLSSocket, TlsOptions } from 'node:tls';
import type { Socket } from '@anyloop/core';

/** The client's side takes the options of `tls.connect`. `servername` or `host` is the name to verify. */
export type ClientTlsOptions = Omit<ConnectionOptions, 'socket' | 'port' | 'path'> & { isServer?: false };

/** The server's side takes the options of `tls.createServer`. */
export type ServerTlsOptions = Omit<TlsOptions, 'secureContext'> & { isServer: true };

/** What the handshake settled, as a `tls.TLSSocket` tells it. `errored` is the TLS error behind an `EPROTO`. */
export type TlsDetails = Pick<
  TLSSocket,
  | 'alpnProtocol'
  | 'authorized'
  | 'authorizationError'
  | 'errored'
  | 'exportKeyingMaterial'
  | 'getCipher'
  | 'getFinished'
  | 'getPeerCertificate'
  | 'getPeerFinished'
  | 'getPeerX509Certificate'
  | 'getProtocol'
  | 'getSession'
  | 'isSessionReused'
> & { servername?: string | false | null };

/** A `Socket` whose bytes are encrypted on the way. */
export interface SecureSocket extends Socket {
  readonly tls: TlsDetails;
}
