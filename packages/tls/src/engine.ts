// An engine turns plaintext into records and back. It does no I/O, and knows no socket, loop or clock.
import type { HandshakeFacts } from './types.js';

/** How a handshake ended, when the peer was accepted. */
export interface Agreement {
  alpnProtocol: string | false | null;
  servername: string | false | null;
  /** `undefined` if the peer's certificate was verified, or was not asked for. Otherwise the code of its fault. */
  authorizationError: string | undefined;
  authorized: boolean;
  facts: HandshakeFacts;
}

/** Where an engine's results go, from inside one of its methods or at any later time. Bytes are lent for the call. */
export interface EngineEvents {
  /** Records for the peer, in order. */
  encrypted(bytes: Uint8Array, length: number): void;
  /** The peer's plaintext. None comes before `established`. */
  decrypted(bytes: Uint8Array, length: number): void;
  /** Comes before the records that the handshake's last step has made. */
  established(agreement: Agreement): void;
  /** The `write` or `shutdown` that gave `false` has now given all its records. */
  drained(): void;
  /** No more plaintext will come. */
  ended(withCloseNotify: boolean): void;
  /** The engine has stopped for good. `byPeer` is false for the faults of the program's own callbacks. */
  failed(error: Error, byPeer: boolean): void;
}

/** One side of one connection. */
export interface Engine {
  /** Whether a write cannot finish until more records have been received. */
  readonly waitsForInput: boolean;
  /** Begins the handshake. Throws if the options are wrong. */
  start(events: EngineEvents): void;
  /** Takes the peer's records, cut anywhere. */
  receive(bytes: Uint8Array, start: number, length: number): void;
  /** No more records will come. `ended` follows the last plaintext. */
  endInput(): void;
  /** Takes all the bytes, of which there are at most `LARGEST_WRITE`. After `false`, wait for `drained`. */
  write(bytes: Uint8Array, start: number, length: number): boolean;
  /** Sends `close_notify`, and answers as `write` does. Receiving goes on. */
  shutdown(): boolean;
  /** The process is leaving, so `drained` must come now or never. */
  drainNow?(): void;
  /** Frees what it holds. No event follows. */
  close(): void;
}

/** The most plaintext that one `Engine.write` takes. */
export const LARGEST_WRITE: number = 128 * 1024;

/** An error with a code, as node:tls makes them. */
export function tlsError(code: string, message: string): Error {
  return Object.assign(new Error(message), { code });
}

/** Both engines refuse to renegotiate, since the peer could then change its certificate unnoticed. */
export function renegotiationError(): Error {
  return tlsError('ERR_TLS_RENEGOTIATION_DISABLED', 'The peer asked to renegotiate, which is not supported');
}

/** What a server reports of a client whose certificate it does not trust. */
export function refusedClientError(code: string): Error {
  return tlsError(code, `The client's certificate was refused: ${code}`);
}

/** A client that is asked for a second hello could otherwise be verified under one name and served under another. */
export function changedNameError(): Error {
  return tlsError('ERR_SSL_SERVERNAME_CHANGED', 'The client changed the name of the server during the handshake');
}
