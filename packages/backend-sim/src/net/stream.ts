import {
  type Address,
  ERROR,
  type Failure,
  failureOf,
  HANGUP,
  READABLE,
  type Result,
  type StreamSettings,
  WOULD_BLOCK,
  WRITABLE,
} from '@anyloop/core';
import { ByteQueue, copyOf } from '../engine/queues.js';
import type { Appointment } from '../engine/scheduler.js';
import type { Subject } from '../engine/timeline.js';
import type { Machine } from '../host/machine.js';
import { noiseIn } from './noise.js';
import type { Lane } from './route.js';
import { KernelSocket, UNNAMED } from './socket.js';

const KIB = 1024;
const ECONNRESET = failureOf('ECONNRESET');
const EPIPE = failureOf('EPIPE');

/** How long keep-alive probes go unanswered before a connection is given up. */
const PROBING_TIME = 10_000;

/**
 * One end of a TCP connection or of a Unix stream, after Linux: bytes stay charged to the send buffer until they are
 * acknowledged, the receiver's window holds the rest back, and a reset is reported once, after the bytes before it.
 */
export class Stream extends KernelSocket {
  remote: Address = UNNAMED;
  noise: Subject['noise'];
  /** Whether `close` resets. */
  abortive = false;
  /** A `broken` stream has been reset or has failed to connect. It sends nothing but resets. */
  protected state: 'connecting' | 'open' | 'broken' = 'connecting';
  #peer: Stream | undefined;
  #released = false;
  #keepAlive = 0;
  #probe: Appointment | undefined;

  readonly #outbox = new ByteQueue();
  #sendBufferSize: number;
  #sending: 'open' | 'ending' | 'ended' = 'open';
  // These, and the receiving side's, are offsets in the stream.
  #written = 0;
  #acknowledged = 0;
  #windowEnd = 0;

  readonly #inbox = new ByteQueue();
  #receiveBufferSize: number;
  #endReceived = false;
  #consumed = 0;
  #advertisedEnd = 0;

  constructor(
    machine: Machine,
    readonly lane: Lane,
    settings: StreamSettings,
  ) {
    super(machine);
    const { random } = machine.world;
    this.#sendBufferSize = random.integer(16, 128) * KIB;
    this.#receiveBufferSize = random.integer(64, 256) * KIB;
    this.configure(settings);
    machine.streams.add(this);
  }

  /** Bytes written that the peer's kernel has not confirmed. As on Linux, a reset leaves a TCP stream's count as it was. */
  get unacknowledged(): number {
    return this.state === 'broken' && !this.#isTcp ? 0 : this.#written - this.#acknowledged;
  }

  /** The most bytes that may be unacknowledged. */
  get sendBufferSize(): number {
    return this.#sendBufferSize;
  }

  get #isTcp(): boolean {
    return this.lane.route !== undefined;
  }

  /** Opens this end of a connection to `peer`. */
  establish(peer: Stream): void {
    this.#peer = peer;
    if (this.state === 'broken') {
      this.#sendReset();
      return;
    }
    this.state = 'open';
    this.#windowEnd = this.#isTcp ? peer.#receiveBufferSize : Infinity;
    peer.#advertisedEnd = this.#windowEnd;
    this.changed();
  }

  configure(settings: StreamSettings): void {
    this.#sendBufferSize = settings.sendBufferSize ?? this.#sendBufferSize;
    this.#receiveBufferSize = settings.receiveBufferSize ?? this.#receiveBufferSize;
    this.#keepAlive = settings.keepAlive ?? this.#keepAlive;
    this.checkPeer();
    this.changed();
  }

  /** 0 once connected, `WOULD_BLOCK` until then, or why it failed. */
  connectResult(): Result {
    if (this.state === 'connecting') return WOULD_BLOCK;
    return this.#peer ? 0 : this.takeError() || failureOf('ENOTCONN');
  }

  /** Why the connection has ended. A healthy one gives no 0, which would have the loop ask for ever and hide a deadlock. */
  takeFailure(): Failure | undefined {
    return (this.state === 'broken' && this.takeError()) || undefined;
  }

  poll(interest: number): number {
    if (this.state === 'connecting') return 0;
    if (this.state === 'broken') return interest | HANGUP | (this.error ? ERROR : 0);
    const sendingOver = this.#sending !== 'open';
    let events = 0;
    if (this.#inbox.size > 0 || this.#endReceived) events |= READABLE;
    if (sendingOver || this.unacknowledged <= (this.#sendBufferSize * 2) / 3) events |= WRITABLE;
    const hungUp = this.#endReceived && (sendingOver || (interest & READABLE) !== 0);
    return (events & interest) | (hungUp ? HANGUP : 0);
  }

  read(bytes: Uint8Array, start: number, length: number): Result {
    if (this.#inbox.size === 0) {
      if (this.#endReceived) return 0;
      return this.state === 'broken' ? this.takeError() : WOULD_BLOCK;
    }
    const count = this.#portion(Math.min(length, this.#inbox.size));
    this.#inbox.moveTo(bytes, start, count);
    this.#consumed += count;
    const windowHasGrown = this.#advertisedEnd - this.#consumed <= this.#receiveBufferSize / 2;
    if (this.state === 'open' && (windowHasGrown || !this.#isTcp)) this.#acknowledge();
    return count;
  }

  write(bytes: Uint8Array, start: number, length: number): Result {
    if (this.state === 'broken' || this.#sending !== 'open') return this.takeError() || EPIPE;
    const room = this.#sendBufferSize - this.unacknowledged;
    if (room <= 0) return WOULD_BLOCK;
    this.noise ??= noiseIn(bytes, start, length, this.#written === 0);
    if (this.noise && this.#peer) this.#peer.noise = this.noise;
    const count = this.#portion(Math.min(length, room));
    this.#outbox.push(copyOf(bytes, start, count));
    this.#written += count;
    this.#transmit();
    return count;
  }

  shutdown(): Result {
    if (this.state === 'broken') return this.#isTcp ? failureOf('ENOTCONN') : 0;
    if (this.#sending === 'open') this.#sending = 'ending';
    this.#transmit();
    this.changed();
    return 0;
  }

  close(): void {
    this.#released = true;
    this.unbind();
    const hasUnreadInput = this.#inbox.size > 0;
    if (!this.#isTcp) {
      this.fail(0);
      this.#peer?.fail(hasUnreadInput ? ECONNRESET : 0);
    } else if (this.abortive || hasUnreadInput || this.state !== 'open') this.reset();
    else this.shutdown();
  }

  /** Breaks the connection, drops what has not been sent, and tells the peer. */
  reset(): void {
    if (this.state === 'broken') return;
    this.fail(ECONNRESET);
    this.#sendReset();
  }

  /** Forgets the connection without a word. The peer finds out when it next sends something. */
  vanish(): void {
    const peer = this.#peer;
    // A peer that waits for the window to open keeps probing it.
    if (peer && peer.#outbox.size > 0) this.reset();
    else this.fail(0);
    peer?.checkPeer();
  }

  /** Breaks this end alone. The next call reports `error`. */
  fail(error: Failure | 0): void {
    if (this.state === 'broken') return;
    this.state = 'broken';
    this.error = error === ECONNRESET && this.#endReceived ? EPIPE : error;
    this.#outbox.clear();
    this.lane.dropHeld();
    this.#probe?.cancel();
    this.machine.streams.delete(this);
    this.changed();
  }

  /**
   * Starts keep-alive probing if the peer is out of reach or gone. Probes that would be answered are not simulated,
   * because they would keep a deadlocked run going for ever.
   */
  checkPeer(): void {
    this.#probe?.cancel();
    if (this.#keepAlive === 0 || !this.#isTcp || !this.#isPeerLost()) return;
    this.#probe = this.machine.world.scheduler.after(this.#keepAlive + PROBING_TIME, () => {
      if (this.#isPeerLost()) this.fail(this.lane.route?.isCut ? failureOf('ETIMEDOUT') : ECONNRESET);
    });
  }

  override toString(): string {
    if (!this.#isTcp) return super.toString() || this.machine.network.nameOf(this.remote) || '(pair)';
    return `${super.toString()} ↔ ${this.machine.network.nameOf(this.remote)}`;
  }

  /** Where a cut falls in TLS would depend on the lengths of signatures, and its reader gets whole records anyway. */
  #portion(length: number): number {
    return this.noise === 'tls' ? length : this.machine.world.portion(length);
  }

  #isPeerLost(): boolean {
    return this.state === 'open' && (this.lane.route?.isCut || this.#peer?.state === 'broken');
  }

  #transmit(): void {
    const peer = this.#peer as Stream;
    const outbox = this.#outbox;
    while (outbox.size > 0) {
      const window = this.#windowEnd - (this.#written - outbox.size);
      if (window <= 0) return;
      const segment = outbox.take(this.#portion(Math.min(window, outbox.contiguous)));
      this.lane.send(() => peer.#receive(segment));
    }
    if (this.#sending === 'ending') {
      this.#sending = 'ended';
      this.lane.send(() => peer.#receiveEnd());
    }
    if (this.#released) this.machine.streams.delete(this);
  }

  #receive(segment: Uint8Array): void {
    if (this.#released || this.state === 'broken') {
      this.fail(0);
      this.#sendReset();
      return;
    }
    this.#inbox.push(segment);
    if (this.#isTcp) this.#acknowledge();
    this.changed();
  }

  #receiveEnd(): void {
    if (this.state === 'broken') this.#sendReset();
    else this.#endReceived = true;
    this.changed();
  }

  /** TCP confirms what has arrived. A Unix socket's sender is charged until the bytes have been read. */
  #acknowledge(): void {
    const peer = this.#peer as Stream;
    const upTo = this.#consumed + (this.#isTcp ? this.#inbox.size : 0);
    const windowEnd = Math.max(this.#advertisedEnd, this.#consumed + this.#receiveBufferSize);
    this.#advertisedEnd = windowEnd;
    this.lane.send(() => peer.#receiveAcknowledgement(upTo, windowEnd));
  }

  #receiveAcknowledgement(upTo: number, windowEnd: number): void {
    if (this.state === 'broken') return;
    this.#acknowledged = upTo;
    this.#windowEnd = windowEnd;
    this.#transmit();
    this.changed();
  }

  #sendReset(): void {
    const peer = this.#peer;
    if (peer) this.lane.send(() => peer.fail(ECONNRESET));
  }
}
