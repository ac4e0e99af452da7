import { isIP } from 'node:net';
import { type ConnectionOptions, connect, createServer, type Server, type TLSSocket, type TlsOptions } from 'node:tls';
import { isDeepStrictEqual } from 'node:util';
import { wrapDuplex } from '@anyloop/backend-node';
import { abortError, argumentError, type Options, type Socket, systemError } from '@anyloop/core';
import { checkSocket } from './checks.js';
import { TlsTransport } from './tls-transport.js';
import { acceptTls } from './wrappers.js';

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

/** As for `tls.createServer`. A client gets the same, so that a silent peer cannot hold either side for ever. */
const HANDSHAKE_TIMEOUT = 120_000;

type Outcome = (secure: TLSSocket, error?: Error) => void;

let recent: { options: Record<string, unknown>; server: Server } | undefined;

/** Parsing a key takes longer than a handshake, and resuming a session needs the same ticket keys. */
function serverFor(options: Record<string, unknown>): Server {
  if (options.secureContext) {
    const expected = 'left out for a server: pass "key" and "cert", which are parsed once and reused';
    throw argumentError('ERR_INVALID_ARG_VALUE', 'secureContext', expected, options.secureContext);
  }
  if (!(options.cert || options.pfx || options.SNICallback || options.pskCallback)) {
    throw argumentError('ERR_INVALID_ARG_VALUE', 'cert', 'given, with "key", for a server', options.cert);
  }
  // Arrays are copied and compared by element, so that literals match and a list changed in place does not.
  const entries = Object.entries(options).map(([key, value]) => [key, Array.isArray(value) ? [...value] : value]);
  const snapshot = Object.fromEntries(entries);
  if (!recent || !isDeepStrictEqual(recent.options, snapshot))
    recent = { options: snapshot, server: createServer(options) };
  return recent.server;
}

/** A server drops a client whose certificate it does not trust, and then reports only that the connection is gone. */
function explain({ authorizationError }: TLSSocket, error: Error): Error {
  if (!authorizationError) return error;
  const code = String(authorizationError);
  return Object.assign(new Error(`The client's certificate was refused: ${code}`), { code });
}

function connectTls(transport: TlsTransport, options: ClientTlsOptions, onOutcome: Outcome): void {
  // Left to itself, node:tls would check the certificate against "localhost", whoever the peer is.
  const host = options.host ?? transport.remoteAddress;
  const servername = options.servername ?? (host && !isIP(host) ? host : undefined);
  const secure = connect({ ...options, host, servername, socket: transport });
  secure.once('secureConnect', () => onOutcome(secure));
  secure.on('error', (error) => onOutcome(secure, error));
}

/** Makes the secure socket. `serve` and `loop.close` know only the plain one, so closing that must close both. */
function layerOver(plain: Socket, tls: TLSSocket): SecureSocket {
  const secure = Object.assign(wrapDuplex(tls, plain), { tls });
  const resetPlain = plain.reset.bind(plain);
  plain.close = (options) => secure.close(options);
  plain.reset = async () => void (await Promise.all([resetPlain(), secure.reset()]));
  return secure;
}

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
    const { signal, timeout = HANDSHAKE_TIMEOUT, ref, isServer, ...settings } = { ...tlsOptions, ...options };
    if (!(timeout >= 0)) throw argumentError('ERR_OUT_OF_RANGE', 'timeout', 'at least 0', timeout);

    const transport = new TlsTransport({ socket, allowHalfOpen: true });
    const onAbort = () => fail(abortError(signal as AbortSignal));
    const giveUp = (code: string, reason: string) => fail(systemError(code, 'startTls', socket.remoteAddress, reason));
    const onTimeout = () => giveUp('ETIMEDOUT', 'the handshake took too long');
    const timer = setTimeout(onTimeout, Math.min(timeout, 2 ** 31 - 1)).unref();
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
      if (error) return fail(isServer ? explain(secure, error) : error);
      settle();
      resolve(layerOver(socket, secure));
    };

    try {
      if (signal?.aborted) return onAbort();
      signal?.addEventListener('abort', onAbort);
      if (ref === false) socket.unref();
      transport.on('error', (error) => settled || fail(error));
      transport.on('end', () => settled || giveUp('ECONNRESET', 'the peer left during the handshake'));
      if (isServer) acceptTls(serverFor(settings), transport, onOutcome);
      else connectTls(transport, settings as ClientTlsOptions, onOutcome);
    } catch (error) {
      fail(error);
    }
  });
}
