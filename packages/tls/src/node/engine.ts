import { Duplex } from 'node:stream';
import { connect, type TLSSocket, type TlsOptions } from 'node:tls';
import { errorCode, setImmediate } from '@anyloop/core';
import {
  changedNameError,
  type Engine,
  type EngineEvents,
  refusedClientError,
  renegotiationError,
  tlsError,
} from '../engine.js';
import { sessionFor } from '../sessions.js';
import type { ClientSettings, ServerSettings, Settings } from '../settings.js';
import { accept, chosenNames } from './servers.js';

/** Node's wrapper for the stream under a `TLSSocket`. Other runtimes need not have it. */
type Internals = {
  _handle?: { _parentWrap?: { _handle: unknown; finishWrite?(handle: unknown, status: number): void } };
};

type NamedSocket = TLSSocket & { servername?: string | false | null };

function hasChangedName(secure: NamedSocket, { requestCert, SNICallback }: TlsOptions): boolean {
  return requestCert === true && Boolean(SNICallback) && chosenNames.get(secure) !== (secure.servername || undefined);
}

/** The engine over node:tls: a `TLSSocket` on a stream in memory. Its events may come at any time. */
export class NodeEngine implements Engine {
  readonly waitsForInput = false;
  readonly #settings: Settings;
  readonly #transport: Duplex;
  /** Absent once it has failed or is closed. */
  #events: EngineEvents | undefined;
  /** Present from the end of the handshake. */
  #secure: TLSSocket | undefined;
  #inputEnded = false;

  constructor(settings: Settings) {
    this.#settings = settings;
    this.#transport = new Duplex({
      allowHalfOpen: true,
      autoDestroy: false,
      read() {},
      write: (chunk: Buffer, _encoding, done) => {
        this.#events?.encrypted(chunk, chunk.length);
        done();
      },
      final: (done) => {
        this.#events?.drained();
        done();
      },
    });
  }

  start(events: EngineEvents): void {
    this.#events = events;
    if (this.#settings.isServer) this.#accept(this.#settings);
    else this.#connect(this.#settings);
  }

  receive(bytes: Uint8Array, start: number, length: number): void {
    if (this.#events) this.#transport.push(Buffer.from(bytes.subarray(start, start + length)));
  }

  /** node:tls reports both kinds of end alike, so it is first given time to find a `close_notify` in what it has. */
  endInput(): void {
    setImmediate(() => {
      this.#inputEnded = true;
      if (this.#secure) this.#transport.push(null);
      else this.#events?.ended(false);
    });
  }

  write(bytes: Uint8Array, start: number, length: number): boolean {
    const copy = Buffer.from(bytes.subarray(start, start + length));
    this.#secure?.write(copy, (error) => (error ? this.#fail(error, true) : this.#events?.drained()));
    return false;
  }

  shutdown(): boolean {
    // Bun ends its own direction as soon as the peer's has ended.
    if (this.#transport.writableEnded || this.#transport.destroyed) return true;
    // Deno never ends the transport, and writes `close_notify` only after this callback.
    this.#secure?.end(() => setImmediate(() => this.#events?.drained()));
    return false;
  }

  /** node:tls encrypts nothing more until an immediate has finished its last write, and no immediate will run now. */
  drainNow(): void {
    const wrap = (this.#secure as Internals | undefined)?._handle?._parentWrap;
    wrap?.finishWrite?.(wrap._handle, 0);
  }

  close(): void {
    this.#events = undefined;
    this.#transport.destroy();
    this.#secure?.destroy();
  }

  #connect(settings: ClientSettings): void {
    const secure = connect({ ...settings.options, session: sessionFor(settings, 'node'), socket: this.#transport });
    secure.on('error', (error) => this.#fail(error, true));
    secure.once('secureConnect', () => {
      this.#establish(secure, secure.authorizationError);
      // A client cannot be told to refuse a renegotiation, so it stops before any data under the new keys.
      secure.prependListener('secureConnect', () => this.#fail(renegotiationError(), true));
    });
  }

  #accept({ options }: ServerSettings): void {
    accept(options, this.#transport, (secure, error) => {
      secure.on('error', (later) => this.#fail(later, true));
      // Older releases of Node call a client authorized if it has resumed a session in which it had no certificate.
      const verifies = options.requestCert === true;
      const isAnonymous =
        verifies && !error && secure.authorized && !options.pskCallback && !secure.getPeerCertificate().raw;
      const fault = isAnonymous ? 'UNABLE_TO_GET_ISSUER_CERT' : verifies && secure.authorizationError;
      // A server drops a client that it does not trust, and then reports only that the connection is gone.
      if (fault && options.rejectUnauthorized !== false) this.#fail(refusedClientError(String(fault)), true);
      else if (error) this.#fail(error, /^ERR_SSL_/.test(errorCode(error) ?? ''));
      else if (hasChangedName(secure, options)) this.#fail(changedNameError(), true);
      else {
        secure.disableRenegotiation();
        this.#establish(secure, fault);
      }
    });
  }

  #establish(secure: NamedSocket, fault: unknown): void {
    const { isServer, options } = this.#settings;
    this.#secure = secure;
    secure.on('data', (chunk: Buffer) => this.#events?.decrypted(chunk, chunk.length));
    secure.on('end', () => this.#events?.ended(!this.#inputEnded));
    secure.on('close', () => {
      if (secure.readableEnded) return;
      this.#fail(tlsError('ERR_SOCKET_CLOSED', 'node:tls closed the connection'), true);
    });
    this.#events?.established({
      alpnProtocol: secure.alpnProtocol,
      servername: secure.servername ?? false,
      authorized: secure.authorized && !fault && (!isServer || options.requestCert === true),
      authorizationError: fault ? String(fault) : undefined,
      facts: secure,
    });
  }

  #fail(error: Error, byPeer: boolean): void {
    const events = this.#events;
    this.#events = undefined;
    events?.failed(error, byPeer);
  }
}
