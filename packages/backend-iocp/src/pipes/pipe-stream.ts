import {
  type Address,
  type Awaitable,
  type Channel,
  type ChannelEvents,
  ERROR,
  type Failure,
  failureOf,
  HANGUP,
  type Handle,
  IN_FLIGHT,
  READABLE,
  type Result,
  WOULD_BLOCK,
  WRITABLE,
} from '@anyloop/core';
import { addon } from '../addon.js';
import { portable } from '../errors.js';
import type { CompletionPort } from '../port/completion-port.js';
import { Endpoint } from '../port/endpoint.js';
import type { Stream } from '../port/stream.js';

const BROKEN = failureOf('EPIPE');
/** How long closing waits for a peer to take the last `tryWrite`, in milliseconds. */
const PATIENCE = 30_000;

const discarded = new Uint8Array(4096);

/**
 * One end of a pipe. Pipes cannot be polled, so it is readable when an empty read completes, and writable while no write
 * is under way. Every write is an overlapped write of a copy.
 */
export class PipeStream extends Endpoint implements Stream {
  /** The kernel's handle, where that is not the loop's. */
  protected pipe: Handle;
  /** 0 once connected. */
  protected connection: Result = 0;
  protected awaitingData = false;
  protected writing = false;
  private writeFailure: Failure | 0 = 0;
  private afterWrite: ((result: Result) => void) | undefined;
  /** The write under way has been reported as done, so closing must not cancel it. */
  private promised = false;
  private lingering = false;

  constructor(
    port: CompletionPort,
    handle: Handle,
    private readonly local: Address,
    private readonly remote: Address,
  ) {
    super(port, handle);
    this.pipe = handle;
  }

  connectResult(): Result {
    return this.connection;
  }

  read(bytes: Uint8Array, start: number, length: number): Result {
    const result = portable(addon.readPipe(this.port.id, this.pipe, bytes, start, length));
    if (result === BROKEN) return 0;
    return result === 0 || result === failureOf('ECANCELED') ? WOULD_BLOCK : result;
  }

  write(bytes: Uint8Array, start: number, length: number): Result {
    if (this.writeFailure || this.writing) return this.writeFailure || WOULD_BLOCK;
    const count = this.startWrite(bytes, start, length);
    this.promised = this.writing;
    return count;
  }

  resetOnClose(): void {
    this.promised = false;
  }

  localAddress(): Address {
    return this.local;
  }

  remoteAddress(): Address {
    return this.remote;
  }

  /** The adapter receives, on this stream's readiness. A send must not count until it has completed. */
  openChannel(events: ChannelEvents): Channel {
    const adapter = this.port.loop.emulate(this.handle, events);
    return {
      startReceiving: () => adapter.startReceiving(),
      stopReceiving: () => adapter.stopReceiving(),
      send: (bytes, start, length) => this.send(events, bytes, start, length),
      close: () => adapter.close(),
    };
  }

  override close(): Awaitable<void> {
    if (!this.promised) return super.close();
    // Meanwhile input is discarded, since the peer may be waiting in the same way.
    this.lingering = true;
    this.port.armLater(this);
    return new Promise((resolve) => {
      const finish = (): void => {
        clearTimeout(timer);
        resolve(super.close());
      };
      const timer = setTimeout(finish, PATIENCE).unref();
      this.afterWrite = finish;
    });
  }

  protected knownEvents(): number {
    if (this.connection < 0) return this.connection === WOULD_BLOCK ? 0 : ERROR;
    return this.writing ? 0 : WRITABLE;
  }

  protected startWaiting(): void {
    if (this.connection < 0 || this.awaitingData || !(this.interest & READABLE || this.lingering)) return;
    this.awaitingData = true;
    this.start(
      (port, id) => addon.startEmptyRead(port, id, this.pipe),
      (result) => {
        this.awaitingData = false;
        if (!this.lingering) this.report(portable(result) === BROKEN ? READABLE | HANGUP : READABLE);
        else if (this.read(discarded, 0, discarded.length) > 0) this.port.armLater(this);
      },
    );
  }

  private send(events: ChannelEvents, bytes: Uint8Array, start: number, length: number): Result {
    if (this.writeFailure) return this.writeFailure;
    if (this.writing) {
      this.afterWrite = (result) => events.sent(Math.min(result, 0));
      return WOULD_BLOCK;
    }
    const count = this.startWrite(bytes, start, length);
    if (!this.writing) return count;
    this.afterWrite = (result) => events.sent(result);
    return IN_FLIGHT;
  }

  /** Gives how many bytes it took, or a failure. `writing` tells whether they are still on their way. */
  private startWrite(bytes: Uint8Array, start: number, length: number): Result {
    const count = Math.min(length, addon.PIPE_BUFFER);
    let issued = 0;
    this.start(
      (port, id) => (issued = addon.startWrite(port, id, this.pipe, bytes, start, count)),
      (result) => issued === addon.PENDING && this.onWritten(portable(result)),
    );
    this.writing = issued === addon.PENDING;
    return this.writing ? count : portable(issued);
  }

  private onWritten(result: Result): void {
    const { afterWrite } = this;
    this.writing = this.promised = false;
    this.afterWrite = undefined;
    if (result < 0) this.writeFailure = result;
    afterWrite?.(result);
    this.report(this.knownEvents());
  }
}
