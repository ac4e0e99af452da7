// Checks and completes the options of `startTls`, in the same way for both engines.
import { constants } from 'node:crypto';
import { isIP } from 'node:net';
import tls, { type ConnectionOptions, type SecureContextOptions, type TlsOptions } from 'node:tls';
import { argumentError } from '@anyloop/core';
import { tlsError } from './engine.js';
import { type SavedSession, unpackSession } from './sessions.js';

type IdentityCheck = NonNullable<ConnectionOptions['checkServerIdentity']>;

export interface ClientSettings {
  isServer: false;
  options: ConnectionOptions & { checkServerIdentity: IdentityCheck };
  /** What the server's certificate must be for. */
  name: string;
  session: SavedSession | undefined;
}

export interface ServerSettings {
  isServer: true;
  options: TlsOptions;
}

export type Settings = ClientSettings | ServerSettings;

type NewerTls = typeof tls & { getCACertificates?(): string[]; setDefaultCACertificates?: unknown };

/** What a program can change while it runs, and a new context would follow. It belongs in the key of a cached one. */
export function hostDefaults({ ca }: SecureContextOptions): unknown[] {
  const host: NewerTls = tls;
  const roots = !ca && host.setDefaultCACertificates ? host.getCACertificates?.() : undefined;
  return [tls.DEFAULT_CIPHERS, tls.DEFAULT_ECDH_CURVE, tls.DEFAULT_MAX_VERSION, tls.DEFAULT_MIN_VERSION, roots];
}

/** The options that are for `startTls` itself, and for no engine. */
const OWN_OPTIONS = new Set(['signal', 'timeout', 'ref', 'handshakeTimeout', 'isServer']);

/**
 * A copy of the options that are not `undefined`. `tls.createServer` also sees inherited ones and a class's getters, so
 * leaving those out could lose a `requestCert`. `tls.connect` does not see them.
 */
function given<T extends object>(options: T, withInherited: boolean): T {
  const copy: Record<string, unknown> = {};
  for (let each = options; each && each !== Object.prototype; each = withInherited && Object.getPrototypeOf(each)) {
    for (const name of withInherited ? Object.getOwnPropertyNames(each) : Object.keys(each)) {
      const value = name in copy || OWN_OPTIONS.has(name) ? undefined : options[name as keyof T];
      if (value !== undefined) copy[name] = value;
    }
  }
  return copy as T;
}

/** node:tls would let an exception end the process, and would fail the connection with whatever was returned. */
function returningErrors(check: IdentityCheck): IdentityCheck {
  if (typeof check !== 'function') {
    throw argumentError('ERR_INVALID_ARG_TYPE', 'checkServerIdentity', 'a function', check);
  }
  return (name, certificate) => {
    let fault: unknown;
    try {
      fault = check(name, certificate);
      if (!fault) return undefined;
    } catch (error) {
      fault = error;
    }
    if (typeof (fault as Error | undefined)?.message === 'string') return fault as Error;
    const message = 'checkServerIdentity must return an Error or undefined, and cannot be asynchronous';
    return Object.assign(tlsError('ERR_INVALID_RETURN_VALUE', message), { cause: fault });
  };
}

/** `peerName` is the name that the socket was connected to, or else its peer's IP address. */
export function clientSettings(all: ConnectionOptions, peerName: string | undefined): ClientSettings {
  const options = given(all, false);
  const { session } = options;
  // Left to itself, node:tls would check the certificate against "localhost", whoever the peer is.
  const host = options.host || peerName;
  if (!(host || options.servername || options.checkServerIdentity || options.rejectUnauthorized === false)) {
    const expected = 'the name to verify, since the peer has no IP address ("servername" will do too)';
    throw argumentError('ERR_INVALID_ARG_VALUE', 'host', expected, options.host);
  }
  if (session && !(session instanceof Uint8Array)) {
    throw argumentError('ERR_INVALID_ARG_TYPE', 'session', 'a Buffer from getSession', session);
  }
  const servername = options.servername ?? (host && !isIP(host) ? host : undefined);
  const checkServerIdentity = returningErrors(options.checkServerIdentity ?? tls.checkServerIdentity);
  if (host) options.host = host;
  if (servername) options.servername = servername;
  return {
    isServer: false,
    options: Object.assign(options, { checkServerIdentity }),
    name: servername || host || 'localhost',
    session: session ? unpackSession(session) : undefined,
  };
}

export function serverSettings(all: TlsOptions): ServerSettings {
  const options = given(all, true);
  const { secureContext, cert, key, pfx, privateKeyEngine, SNICallback, pskCallback } = options;
  // These mistakes would otherwise show only as failed handshakes, which look like the clients' fault.
  if (secureContext) {
    const expected = 'left out for a server: pass "key" and "cert", which are parsed once and reused';
    throw argumentError('ERR_INVALID_ARG_VALUE', 'secureContext', expected, secureContext);
  }
  if (!(cert || pfx || SNICallback || pskCallback)) {
    throw argumentError('ERR_INVALID_ARG_VALUE', 'cert', 'given, with "key", for a server', cert);
  }
  if (cert && !(key || pfx || privateKeyEngine)) {
    throw argumentError('ERR_INVALID_ARG_VALUE', 'key', 'given with "cert"', key);
  }
  // Resuming skips SNICallback, so a client that one name's authority has let in could come back under another name.
  if (SNICallback && options.requestCert) {
    options.secureOptions = (options.secureOptions ?? 0) | constants.SSL_OP_NO_TICKET;
  }
  return { isServer: true, options };
}
