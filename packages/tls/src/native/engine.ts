import type { SecureContext } from 'node:tls';
import { errorCode } from '@anyloop/core';
import {
  changedNameError,
  type Engine,
  type EngineEvents,
  LARGEST_WRITE,
  refusedClientError,
  tlsError,
} from '../engine.js';
import type { ClientSettings, ServerSettings, Settings } from '../settings.js';
import { addon, type ConnectionId, NO_BYTES, type Status } from './addon.js';
import { type Context, pointerOf } from './contexts.js';
import { chainError, failureOf } from './errors.js';
import { NativeConnection } from './facts.js';

const { BLOCKED, COUNT_MASK, ENDED, ESTABLISHED, FAILED, HAS_INPUT, HAS_OUTPUT, WANTS_CERTIFICATE } = addon;

/** As `tls.connect` has it. */
const SMALLEST_DH_SIZE = 1024;

/** The most that one receive brings, and the record that it completes. */
const PLAINTEXT_SIZE = (256 + 32) * 1024;

// All connections share these two. Whatever does not fit takes a slower way, so their sizes are not limits.
const records = Buffer.allocUnsafeSlow(LARGEST_WRITE + 4096);
/** Absent while it is lent out, since a handler that is given plaintext may read from another connection. */
let sparePlaintext: Buffer | undefined;

/** The engine over the host's OpenSSL. All its events come from inside its methods, or from an `SNICallback`. */
export class NativeEngine extends NativeConnection implements Engine {
  readonly #context: Context;
  #events!: EngineEvents;
  /** Dropped when the handshake is over. */
  #settings: Settings | undefined;
  #state: 'handshake' | 'choosing' | 'open' | 'ended' | 'failed' = 'handshake';
  /** The name for which the certificate, and so the authority for clients, was chosen. */
  #chosenName: string | false | undefined;
  /** A write, or with no bytes a shutdown, that waits for the rest of a handshake message. */
  #blocked: Uint8Array | undefined;

  constructor(id: ConnectionId, context: Context, settings: Settings) {
    super();
    this.id = id;
    this.#context = context;
    this.#settings = settings;
  }

  get waitsForInput(): boolean {
    return this.#blocked !== undefined;
  }

  start(events: EngineEvents): void {
    this.#events = events;
    if (!this.#settings?.isServer) this.#shake(NO_BYTES, 0, 0);
  }

  receive(bytes: Uint8Array, start: number, length: number): void {
    if (this.#state === 'open') this.#decrypt(bytes, start, length);
    else if (this.#state === 'handshake') this.#shake(bytes, start, length);
    else if (this.#state === 'choosing') addon.putAside(this.id, bytes, start, length);
  }

  endInput(): void {
    if (this.#state !== 'ended' && this.#state !== 'failed') this.#end(false);
  }

  write(bytes: Uint8Array, start: number, length: number): boolean {
    if (this.#state === 'failed') return true;
    const status = addon.encrypt(this.id, bytes, start, length, records);
    if (status & BLOCKED) return this.#block(Buffer.copyBytesFrom(bytes, start, length));
    if (status & COUNT_MASK) this.#events.encrypted(records, status & COUNT_MASK);
    if (status > COUNT_MASK) this.#follow(status);
    return true;
  }

  shutdown(): boolean {
    if (this.#state === 'failed') return true;
    const status = addon.shutdown(this.id);
    if (status & BLOCKED) return this.#block(NO_BYTES);
    this.#follow(status);
    return true;
  }

  override close(): void {
    this.#state = 'failed';
    this.#blocked = undefined;
    super.close();
  }

  #decrypt(bytes: Uint8Array, start: number, length: number): void {
    const plaintext = sparePlaintext ?? Buffer.allocUnsafeSlow(PLAINTEXT_SIZE);
    sparePlaintext = undefined;
    let status = addon.decrypt(this.id, bytes, start, length, plaintext);
    for (;;) {
      // An answer to the peer goes first, since the handler may write.
      if (status & HAS_OUTPUT) this.#sendOutput();
      if (status & COUNT_MASK) this.#events.decrypted(plaintext, status & COUNT_MASK);
      if (!(status & HAS_INPUT) || this.#state !== 'open') break;
      status = addon.decrypt(this.id, NO_BYTES, 0, 0, plaintext);
    }
    sparePlaintext = plaintext;
    if (status > COUNT_MASK) this.#follow(status & ~HAS_OUTPUT);
    if (this.#blocked) this.#retry(this.#blocked);
  }

  #follow(status: Status): void {
    if (status & HAS_OUTPUT) this.#sendOutput();
    if (this.#state === 'failed') return;
    if (status & FAILED) this.#fail(failureOf(this.id));
    else if (status & ENDED) this.#end(true);
  }

  #sendOutput(): void {
    if (this.id < 0) return;
    const output = addon.takeOutput(this.id);
    this.#events.encrypted(output, output.length);
  }

  #block(bytes: Uint8Array): boolean {
    this.#blocked = bytes;
    if (this.#state === 'ended') this.#end(false);
    return false;
  }

  #retry(bytes: Uint8Array): void {
    this.#blocked = undefined;
    if (bytes.length > 0 ? this.write(bytes, 0, bytes.length) : this.shutdown()) this.#events.drained();
  }

  #end(withCloseNotify: boolean): void {
    if (this.#blocked) {
      this.#fail(tlsError('ERR_SSL_UNEXPECTED_EOF_WHILE_READING', 'The stream ended inside a handshake message'));
      return;
    }
    this.#state = 'ended';
    this.#events.ended(withCloseNotify);
  }

  #fail(error: Error, byPeer = true): void {
    if (this.#state === 'failed') return;
    this.#state = 'failed';
    this.#blocked = undefined;
    this.#events.failed(error, byPeer);
  }

  #shake(bytes: Uint8Array, start: number, length: number): void {
    const status = addon.handshake(this.id, bytes, start, length);
    if (status & ESTABLISHED) {
      this.#establish(status);
      return;
    }
    this.#follow(status);
    if (status & WANTS_CERTIFICATE && this.#state === 'handshake') this.#chooseCertificate();
  }

  /** The last flight is held back from a peer that is refused: it may carry this side's certificate, or tickets. */
  #establish(status: Status): void {
    const settings = this.#settings as Settings;
    this.#settings = undefined;
    let fault: Error | undefined;
    try {
      fault = settings.isServer ? this.#judgeClient(settings) : this.#judgeServer(settings);
    } catch (error) {
      this.#fail(error as Error);
    }
    if (this.#state !== 'handshake') return;
    this.#state = 'open';
    const agreement = {
      alpnProtocol: addon.alpnProtocol(this.id),
      servername: addon.serverName(this.id),
      authorized: !fault && (!settings.isServer || settings.options.requestCert === true),
      authorizationError: fault && (errorCode(fault) || fault.message),
      facts: this,
    };
    this.#events.established(agreement);
    this.#follow(status);
    if (this.#state === 'open' && status & HAS_INPUT) this.#decrypt(NO_BYTES, 0, 0);
  }

  /** This and `#judgeClient` throw to refuse the peer, and give the fault of one that the options let in anyway. */
  #judgeServer({ options, name }: ClientSettings): Error | undefined {
    const bits = addon.diffieHellmanBits(this.id);
    if (bits > 0 && bits < (options.minDHSize ?? SMALLEST_DH_SIZE)) {
      throw tlsError('ERR_TLS_DH_PARAM_SIZE', `DH parameter size ${bits} is too small`);
    }
    let fault = chainError(this.id);
    // A session is offered only to the name that it was verified for: see sessions.ts.
    if (!fault && !this.isSessionReused()) fault = options.checkServerIdentity(name, this.getPeerCertificate(true));
    if (fault && options.rejectUnauthorized !== false) throw fault;
    return fault;
  }

  #judgeClient({ options }: ServerSettings): Error | undefined {
    if (options.requestCert !== true) return undefined;
    if (options.SNICallback && this.#chosenName !== addon.serverName(this.id)) throw changedNameError();
    const fault = chainError(this.id);
    if (fault && options.rejectUnauthorized !== false) throw refusedClientError(errorCode(fault) as string);
    return fault;
  }

  #chooseCertificate(): void {
    const name = addon.serverName(this.id);
    const choose = (this.#settings as ServerSettings).options.SNICallback;
    this.#state = 'choosing';
    this.#chosenName = name;
    const onChosen = (error: Error | null, context?: SecureContext) => {
      if (this.#state !== 'choosing') return;
      if (error) throw error;
      if (context && !addon.useContext(this.id, pointerOf(context, this.#context))) throw failureOf(this.id);
      this.#state = 'handshake';
      this.#shake(NO_BYTES, 0, 0);
    };
    if (!name || !choose) onChosen(null);
    else this.#guard(() => choose(name, (error, context) => this.#guard(() => onChosen(error, context))));
  }

  #guard(step: () => void): void {
    try {
      step();
    } catch (error) {
      this.#fail(error as Error, false);
    }
  }
}
