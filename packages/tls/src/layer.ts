import {
  type Failure,
  failureOf,
  LARGEST_COPIED,
  Layer,
  type LayerContext,
  type Result,
  WOULD_BLOCK,
} from '@anyloop/core';
import { Details } from './details.js';
import { type Agreement, type Engine, type EngineEvents, LARGEST_WRITE, tlsError } from './engine.js';
import { RecordBoundaries } from './records.js';
import type { Settings } from './settings.js';
import type { TlsEngineName } from './types.js';

const PROTOCOL_ERROR = failureOf('EPROTO');

/** OpenSSL takes a chain of 100 KiB at most. While it waits for more, no reader holds the peer back, so this must. */
const MOST_HANDSHAKE_BYTES = 512 * 1024;

const floodError = () => tlsError('ERR_SSL_EXCESSIVE_MESSAGE_SIZE', 'The peer sent too many handshake messages');

/** What the layer needs until the handshake is over. */
export interface Handshake {
  name: TlsEngineName;
  settings: Settings;
  /** Gives the error with which the handshake fails if the peer has caused it; without one, if the peer has left. */
  blame(error?: Error): Error;
}

/** TLS as a channel. `Layer` moves the records, the engine makes and reads them, and this class joins the two. */
export class TlsLayer extends Layer implements EngineEvents {
  /** Present once the handshake has succeeded. */
  details: Details | undefined = undefined;
  readonly #engine: Engine;
  readonly #boundaries = new RecordBoundaries();
  #handshake: Handshake | undefined;
  #done: ((error?: Error) => void) | undefined;
  /** The engine has yet to give all the records of a write or a shutdown. */
  #isBusy = false;
  /** The engine is running inside an event of the inner channel, and so inside a batch. */
  #isInBatch = false;
  /** How much has come since `needsInput` began to hold. */
  #handshakeBytes = 0;
  #isDelivering = false;
  /**
   * What a TLS 1.3 server has emitted since the handshake, until its first write. Sent at once, tickets would be unread
   * input for a client that only writes and leaves, whose kernel would then reset the connection and drop its data.
   */
  #tickets: Buffer | undefined;
  /** How the inner channel ended. */
  #innerResult: Failure | 0 = 0;
  /** Whether the socket has been told, or is about to be, that nothing more will come. */
  #isOver = false;

  constructor(context: LayerContext, engine: Engine, handshake: Handshake) {
    super(context);
    this.#engine = engine;
    this.#handshake = handshake;
  }

  override open(done: (error?: Error) => void): void {
    this.#done = done;
    this.#engine.start(this);
  }

  /** The caller no longer waits for the handshake. An alert that was emitted still goes out. */
  abandon(): void {
    this.#handshake = this.#done = this.details = undefined;
    this.#isOver = true;
    this.#engine.close();
  }

  override close(how: 'close' | 'reset'): void {
    this.#isOver = true;
    this.#engine.close();
    super.close(how);
  }

  override flushAtExit(): void {
    this.#engine.drainNow?.();
    super.flushAtExit();
    // Tickets that nobody has read would turn the process's exit into a reset.
    this.inner.tryReceive?.(Buffer.allocUnsafe(LARGEST_COPIED));
  }

  /** A handler may call `tryRead` while the engine is part way through its input, which nothing may overtake. */
  override tryReceive(): Result {
    return this.#isDelivering ? WOULD_BLOCK : super.tryReceive();
  }

  protected override get needsInput(): boolean {
    return this.#handshake !== undefined || (this.#isBusy && this.#engine.waitsForInput);
  }

  protected override get isEncoding(): boolean {
    return this.#isBusy;
  }

  protected encode(bytes: Uint8Array, start: number, length: number): Result {
    if (this.#tickets) this.#sendTickets(this.#tickets);
    const taken = Math.min(length, LARGEST_WRITE);
    if (!this.#engine.write(bytes, start, taken)) this.#awaitEngine();
    return taken;
  }

  protected encodeEnd(): void {
    if (this.#tickets) this.#sendTickets(this.#tickets);
    if (this.details && !this.failure && !this.#engine.shutdown()) this.#awaitEngine();
  }

  protected decode(bytes: Uint8Array, start: number, length: number): void {
    if (this.#isOver) return;
    this.#boundaries.pass(bytes, start, length);
    this.#isInBatch = true;
    this.#engine.receive(bytes, start, length);
    this.#isInBatch = false;
    this.#handshakeBytes = this.needsInput ? this.#handshakeBytes + length : 0;
    if (this.#handshakeBytes > MOST_HANDSHAKE_BYTES) this.failed(floodError(), true);
  }

  protected decodeEnd(result: Failure | 0): void {
    this.#innerResult = result;
    this.failure ||= result;
    if (this.#isOver) {
      // A close waits for this after a failed handshake.
      if (!this.details) this.events.receiveEnded(result);
      return;
    }
    this.#isInBatch = true;
    this.#engine.endInput();
    this.#isInBatch = false;
  }

  // What the engine reports.

  encrypted(bytes: Uint8Array, length: number): void {
    const tickets = this.#tickets;
    if (tickets === undefined) this.emit(bytes, length);
    else if (tickets.length + length > MOST_HANDSHAKE_BYTES) this.failed(floodError(), true);
    else this.#tickets = Buffer.concat([tickets, bytes.subarray(0, length)]);
  }

  decrypted(bytes: Uint8Array, length: number): void {
    if (this.#isOver) return;
    this.#isDelivering = true;
    if (this.#isInBatch) this.events.received(bytes, 0, length);
    else this.context.batch(() => this.events.received(bytes, 0, length));
    this.#isDelivering = false;
  }

  established(agreement: Agreement): void {
    if (!this.#handshake) return;
    const { name, settings } = this.#handshake;
    this.details = new Details(name, settings, agreement);
    if (settings.isServer && this.details.getProtocol() === 'TLSv1.3') this.#tickets = Buffer.alloc(0);
    this.#concludeHandshake();
  }

  drained(): void {
    this.#isBusy = false;
    this.context.schedule(this);
  }

  ended(withCloseNotify: boolean): void {
    const { details } = this;
    const result = this.#innerResult;
    if (this.#isOver) return;
    if (!details && !result) {
      this.#concludeHandshake(this.#handshake?.blame());
    } else if (!withCloseNotify && !result && this.#boundaries.isInsideRecord) {
      this.failed(tlsError('ERR_SSL_UNEXPECTED_EOF_WHILE_READING', 'The stream ended in the middle of a record'), true);
    } else {
      if (details) details.receivedCloseNotify = withCloseNotify;
      this.#isOver = true;
      this.stopReceiving();
      // A reset that follows a `close_notify` is news only to a write, as it is after a plain socket's end.
      const report = () => this.events.receiveEnded(details?.receivedCloseNotify ? 0 : result);
      if (this.#isInBatch) report();
      else this.context.batch(report);
    }
  }

  failed(error: Error, byPeer: boolean): void {
    this.#isBusy = false;
    this.#isOver = true;
    if (!this.details) {
      this.#concludeHandshake(byPeer ? this.#handshake?.blame(error) : error);
      return;
    }
    this.details.errored = error;
    this.failure ||= PROTOCOL_ERROR;
    // This may be inside a send, which must not see its channel closed.
    this.context.schedule({ scheduled: false, flush: () => this.isClosed || this.events.receiveEnded(this.failure) });
  }

  #sendTickets(tickets: Buffer): void {
    this.#tickets = undefined;
    if (tickets.length > 0) this.emit(tickets);
  }

  #awaitEngine(): void {
    this.#isBusy = true;
    this.updateReceiving();
  }

  #concludeHandshake(error?: Error): void {
    const done = this.#done;
    this.#handshake = this.#done = undefined;
    done?.(error);
  }
}
