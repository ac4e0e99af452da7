import type { ConnectionOptions, TLSSocket, TlsOptions } from 'node:tls';
import type { Socket } from '@anyloop/core';

/** The client's side takes the options of `tls.connect`. `servername` or `host` is the name to verify. */
export type ClientTlsOptions = Omit<ConnectionOptions, 'socket' | 'port' | 'path'> & { isServer?: false | undefined };

/** The server's side takes the options of `tls.createServer`. */
export type ServerTlsOptions = Omit<TlsOptions, 'secureContext'> & { isServer: true };

/** `native` is an addon over the OpenSSL that Node itself uses. `node` is node:tls. */
export type TlsEngineName = 'native' | 'node';

/** The questions that a `tls.TLSSocket` answers about its handshake. As there, a closed connection has no answers. */
export type HandshakeFacts = Pick<
  TLSSocket,
  | 'exportKeyingMaterial'
  | 'getCipher'
  | 'getFinished'
  | 'getPeerCertificate'
  | 'getPeerFinished'
  | 'getPeerX509Certificate'
  | 'getProtocol'
  | 'getSession'
  | 'isSessionReused'
>;

/** What the handshake settled, and how the connection ended. */
export interface TlsDetails
  extends HandshakeFacts,
    Readonly<Pick<TLSSocket, 'alpnProtocol' | 'authorized' | 'authorizationError'>> {
  readonly engine: TlsEngineName;
  readonly servername?: string | false | null;
  /** The TLS error behind an `EPROTO`. */
  readonly errored: Error | null;
  /** Whether the peer ended its stream with `close_notify`. An end without it may be the work of someone on the path. */
  readonly receivedCloseNotify: boolean;
}

/** A `Socket` whose bytes are encrypted on the way. */
export interface SecureSocket extends Socket {
  readonly tls: TlsDetails;
}
