import {
  type Address,
  type Channel,
  type ChannelEvents,
  type Failure,
  failureOf,
  type Handle,
  IN_FLIGHT,
  LARGEST_COPIED,
  READABLE,
  type Result,
  type StreamKind,
  type StreamSettings,
  type TcpInfo,
  WOULD_BLOCK,
  WRITABLE,
} from '@anyloop/core';
import { copyOf } from '../../engine/queues.js';
import type { Process } from '../process.js';
import type { SimSystem } from '../system.js';
import type { Completions } from './completions.js';
import { KernelWork } from './kernel-work.js';

/** The most that one receive or one send moves. */
const LARGEST_TRANSFER = 128 * 1024;

const NOT_CONNECTED = failureOf('ENOTCONN');
const BROKEN_PIPE = failureOf('EPIPE');

const arrivals = new Uint8Array(LARGEST_TRANSFER);

/** What all of one loop's channels share. */
export interface ProactorParts {
  readonly process: Process;
  readonly system: SimSystem;
  readonly completions: Completions;
}

/**
 * A stream as IOCP or io_uring gives it. The kernel reads and writes at moments of its own, and tells of it later, so
 * bytes may arrive after a receive was stopped, and a send may be under way at a close. It has no readiness of its own.
 */
export class SimChannel implements Channel {
  events!: ChannelEvents;
  readonly #process: Process;
  readonly #system: SimSystem;
  readonly #completions: Completions;
  readonly #kernel: KernelWork;
  /** What the channel's owner last asked for. */
  #wantsBytes = false;
  /** Whether a receive is with the kernel. It is not from its completion until that has been delivered. */
  #receiveSubmitted = false;
  #send: { bytes: Uint8Array; hasStalled: boolean } | undefined;
  #closing: 'close' | 'reset' | undefined;

  constructor(
    { process, system, completions }: ProactorParts,
    readonly handle: Handle,
    readonly kind: StreamKind,
  ) {
    this.#process = process;
    this.#system = system;
    this.#completions = completions;
    this.#kernel = new KernelWork(process, handle, () => this.#work());
  }

  startReceiving(): void {
    this.#wantsBytes = true;
    this.#receiveSubmitted = true;
    this.#kernel.request();
  }

  stopReceiving(): boolean {
    this.#wantsBytes = false;
    this.#kernel.request();
    return false;
  }

  send(bytes: Uint8Array, start: number, length: number): Result {
    // Bytes that core promises to leave alone are read late, which tests that promise.
    const kept =
      length <= LARGEST_COPIED
        ? bytes.subarray(start, start + length)
        : copyOf(bytes, start, Math.min(length, LARGEST_TRANSFER));
    this.#send = { bytes: kept, hasStalled: false };
    this.#kernel.request();
    return IN_FLIGHT;
  }

  tryReceive(buffer: Uint8Array): Result {
    return this.#system.read(this.handle, buffer, 0, buffer.length);
  }

  takeFailure(): Failure | undefined {
    return this.kind === 'tcp' ? this.#system.takeFailure(this.handle) : undefined;
  }

  shutdown(): Result {
    const result = this.#system.shutdown(this.handle);
    return result === NOT_CONNECTED ? this.takeFailure() || BROKEN_PIPE : result;
  }

  unacknowledged(): Result {
    return this.#system.unacknowledged(this.handle);
  }

  close(how: 'close' | 'reset'): void {
    this.#closing = how;
    // A process that has crashed gets no more completions, but a test may still close its loop.
    if (this.#process.isAlive) this.#kernel.request();
    else this.events.released();
  }

  localAddress(): Address | Failure {
    return this.#system.localAddress(this.handle);
  }

  remoteAddress(): Address | Failure {
    return this.#system.remoteAddress(this.handle);
  }

  configure(settings: StreamSettings): Result {
    return this.#system.configure(this.handle, settings);
  }

  tcpInfo(): TcpInfo | Failure {
    return this.#system.tcpInfo(this.handle);
  }

  #work(): void {
    this.#attemptSend();
    if (this.#closing) {
      this.#kernel.rest();
      if (this.#closing === 'reset') this.#system.resetOnClose(this.handle);
      this.#system.close(this.handle);
      this.#completions.post(() => this.events.released());
      return;
    }
    this.#attemptReceive();
    if (!this.#send && !this.#receiveSubmitted) this.#kernel.rest();
  }

  #attemptSend(): void {
    const send = this.#send;
    if (!send || (send.hasStalled && !this.#kernel.isReady(WRITABLE))) return;
    const result = this.#system.write(this.handle, send.bytes, 0, send.bytes.length);
    if (result !== WOULD_BLOCK) {
      this.#send = undefined;
      this.#complete(() => this.events.sent(result));
    } else if (!send.hasStalled) {
      send.hasStalled = true;
      this.#complete(() => this.events.sendStalled());
    }
  }

  #attemptReceive(): void {
    if (!this.#receiveSubmitted) return;
    const isReady = this.#kernel.isReady(READABLE);
    const result = isReady ? this.#system.read(this.handle, arrivals, 0, arrivals.length) : WOULD_BLOCK;
    if (result === WOULD_BLOCK && this.#wantsBytes) return;
    this.#receiveSubmitted = false;
    const bytes = result > 0 ? copyOf(arrivals, 0, result) : undefined;
    this.#complete(() => {
      if (bytes) this.events.received(bytes, 0, bytes.length);
      else if (result !== WOULD_BLOCK) return this.events.receiveEnded(result);
      if (this.#closing) return;
      if (this.#wantsBytes) this.startReceiving();
      else this.events.receiveStopped();
    });
  }

  #complete(deliver: () => void): void {
    this.#completions.post(() => this.#closing || deliver());
  }
}
