import type { Address } from '../../api/common.js';
import type { PeerCredentials, TcpInfo } from '../../api/socket.js';
import { BLOCK_SIZE, type Outbox } from '../../outbox.js';
import type { LoopPort, Task } from '../../seam/backend.js';
import { type Channel, type ChannelEvents, IN_FLIGHT, LARGEST_COPIED } from '../../seam/channel.js';
import { type Failure, failureOf, type Result, WOULD_BLOCK } from '../../seam/errno.js';
import type { Handle, StreamKind, StreamSettings } from '../../seam/system.js';
import type { Entry } from '../write/entry.js';
import { WriteQueue } from '../write/queue.js';

/** A peer can make a protocol answer without reading the answers. Receiving pauses while this many bytes of them wait. */
const MOST_OUTPUT = 512 * 1024;
const BROKEN_PIPE = failureOf('EPIPE');
const RESET = failureOf('ECONNRESET');
const UNSUPPORTED = failureOf('ENOTSUP');

/** What `addLayer` gives a new layer. */
export interface LayerContext extends Pick<LoopPort, 'batch' | 'schedule'> {
  readonly inner: Channel;
  readonly outbox: Outbox;
  readonly canHalfClose: boolean;
}

/**
 * A channel over another channel, such as TLS. This class moves the encoded bytes, and a subclass encodes and decodes.
 * The subclass passes what it has decoded to `events.received` and `events.receiveEnded`, which it may do even when
 * receiving has been stopped. It passes what it has encoded to `emit`.
 */
export abstract class Layer implements Channel, ChannelEvents, Task {
  readonly kind: StreamKind;
  readonly handle: Handle;
  readonly mustShutDown = true;
  events = undefined as unknown as ChannelEvents;
  scheduled = false;
  protected readonly inner: Channel;
  protected isClosed = false;
  /** Why nothing more can be sent. */
  protected failure: Failure | 0 = 0;
  private wanted = false;
  private innerFlow: 'idle' | 'receiving' | 'stopping' | 'ended' = 'idle';
  private readonly output: WriteQueue;
  /** Set inside `send`, which passes on what is emitted. */
  private isSending = false;
  private hasEncoded = false;
  /** What `events.sent` will say once the output has gone. */
  private owed: number | undefined = undefined;
  /** How many bytes were emitted for the end of the stream. Losing these loses nothing of the user's. */
  private trailer: number | undefined = undefined;
  /** The kernel took some of those bytes, so the connection was whole until then. */
  private hasSentTrailer = false;

  constructor(protected readonly context: LayerContext) {
    this.inner = context.inner;
    this.kind = this.inner.kind;
    this.handle = this.inner.handle;
    this.output = new WriteQueue(context.outbox);
  }

  /** Starts the protocol. `addLayer` waits for `done`, which a protocol with a handshake calls when that is over. */
  open(done: (error?: Error) => void): void {
    done();
  }

  /** Encodes and emits some of the bytes. Gives how many, at least one, or a failure. */
  protected abstract encode(bytes: Uint8Array, start: number, length: number): Result;
  /** Emits whatever marks the end of the stream. */
  protected abstract encodeEnd(): void;
  /** Takes the inner channel's next bytes, which are lent only for the call. */
  protected abstract decode(bytes: Uint8Array, start: number, length: number): void;
  /** The inner channel has ended with `result`. */
  protected abstract decodeEnd(result: Failure | 0): void;

  /** Whether to receive although no read is waiting, as a handshake must. Call `updateReceiving` when it changes. */
  protected get needsInput(): boolean {
    return false;
  }

  /** Whether `encode` or `encodeEnd` has yet to emit some of its bytes. Schedule this layer when it no longer has. */
  protected get isEncoding(): boolean {
    return false;
  }

  /** Sends the first `length` of `bytes`, which are lent only for the call, after all that was emitted before. */
  protected emit(bytes: Uint8Array, length: number = bytes.length): void {
    if (this.isClosed || this.failure) return;
    const { output } = this;
    // Small sends are worth gathering with those of other sockets. Large ones are not worth the copy, and a close that
    // had to wait for the end to be sent would take longer than on a plain socket.
    const isDirect = output.head === undefined && (length > LARGEST_COPIED || this.trailer !== undefined);
    const sent = (isDirect ? this.inner.trySend?.(bytes, length) : undefined) ?? WOULD_BLOCK;
    if (sent < 0 && sent !== WOULD_BLOCK) {
      this.failure = this.unlessProvoked(sent);
      return;
    }
    this.hasSentTrailer ||= sent > 0 && this.trailer !== undefined;
    if (this.trailer !== undefined) this.trailer += length;
    for (let start = Math.max(sent, 0); start < length; start += BLOCK_SIZE) {
      output.addCopy(bytes, start, Math.min(length - start, BLOCK_SIZE));
    }
    if (!this.isSending) this.context.schedule(this);
  }

  protected updateReceiving(): void {
    if (this.isClosed) return;
    const receives = (this.wanted || this.needsInput) && this.output.size < MOST_OUTPUT;
    if (receives && this.innerFlow === 'idle') {
      this.innerFlow = 'receiving';
      this.inner.startReceiving();
    } else if (!receives && this.innerFlow === 'receiving') {
      this.innerFlow = this.inner.stopReceiving() ? 'idle' : 'stopping';
    }
  }

  // As a channel.

  startReceiving(): void {
    this.wanted = true;
    this.updateReceiving();
  }

  stopReceiving(): boolean {
    this.wanted = false;
    this.updateReceiving();
    return true;
  }

  tryReceive(): Result {
    const result = this.innerFlow === 'idle' ? (this.inner.tryReceive?.(encodedInput()) ?? WOULD_BLOCK) : WOULD_BLOCK;
    if (result > 0) this.received(encodedInput(), 0, result);
    else if (result !== WOULD_BLOCK) this.receiveEnded(result);
    return WOULD_BLOCK;
  }

  send(bytes: Uint8Array, start: number, length: number): Result {
    this.isSending = this.hasEncoded = true;
    const taken = this.failure || this.encode(bytes, start, length);
    this.isSending = false;
    if (taken < 0 || this.sendOutput()) return this.failure || taken;
    this.owed = taken;
    if (this.output.congested) this.events.sendStalled();
    return IN_FLIGHT;
  }

  shutdown(): Result {
    if (this.trailer === undefined) {
      this.trailer = 0;
      this.encodeEnd();
    }
    const result = !this.sendOutput()
      ? WOULD_BLOCK
      : this.failure || (this.context.canHalfClose ? this.unlessProvoked(this.inner.shutdown()) : 0);
    if (result === WOULD_BLOCK) this.owed = 0;
    // A peer that has closed refuses the bytes of the end, where it would have taken a plain socket's end in silence.
    return result === BROKEN_PIPE && this.unacknowledged() <= 0 ? 0 : result;
  }

  unacknowledged(): Result {
    // The loss of a handshake's last bytes loses nothing of the user's either.
    if (!this.hasEncoded) return 0;
    const below = this.inner.unacknowledged();
    return below < 0 ? below : Math.max(below + this.output.size - (this.trailer ?? 0), 0);
  }

  close(how: 'close' | 'reset'): void {
    this.isClosed = true;
    this.inner.close(how);
  }

  flushAtExit(): void {
    if (this.output.state === 'blocked') this.output.state = 'idle';
    this.flush();
    this.inner.flushAtExit?.();
  }

  localAddress(): Address | Failure {
    return this.inner.localAddress();
  }

  remoteAddress(): Address | Failure {
    return this.inner.remoteAddress();
  }

  configure(settings: StreamSettings): Result {
    return this.inner.configure(settings);
  }

  takeFailure(): Failure | 0 | undefined {
    const failure = this.failure || this.inner.takeFailure?.();
    return failure === BROKEN_PIPE && this.trailer !== undefined && this.unacknowledged() <= 0 ? undefined : failure;
  }

  getOption(level: number, name: number, value: Uint8Array): Result {
    return this.inner.getOption?.(level, name, value) ?? UNSUPPORTED;
  }

  setOption(level: number, name: number, value: Uint8Array): Result {
    return this.inner.setOption?.(level, name, value) ?? UNSUPPORTED;
  }

  peerCredentials(): PeerCredentials | Failure {
    return this.inner.peerCredentials?.() ?? UNSUPPORTED;
  }

  tcpInfo(): TcpInfo | Failure {
    return this.inner.tcpInfo?.() ?? UNSUPPORTED;
  }

  // As the inner channel's owner.

  waitingBuffer(): undefined {}

  received(bytes: Uint8Array, start: number, length: number): void {
    this.decode(bytes, start, length);
    this.updateReceiving();
  }

  receiveEnded(result: Failure | 0): void {
    this.innerFlow = 'ended';
    // The kernel reports a reset once. If a send got it, what looks like the end here is that reset.
    this.decodeEnd(result || (this.failure === BROKEN_PIPE ? 0 : this.failure));
  }

  receiveStopped(): void {
    this.innerFlow = 'idle';
    this.updateReceiving();
  }

  sent(result: Result): void {
    this.record(result);
    if (this.isDrained) this.answer();
    // A channel takes sends only from a task.
    else if (this.output.state === 'idle') this.context.schedule(this);
  }

  sendStalled(): void {
    this.output.congested = true;
    if (this.owed) this.events.sendStalled();
  }

  ready(): void {}

  released(): void {
    this.events.released();
  }

  flush(): void {
    if (!this.isClosed && this.sendOutput()) this.answer();
  }

  /** A peer that has closed answers the bytes of the end with a reset, which Unix reports as `EPIPE` and Windows does not. */
  private unlessProvoked(result: Result): Result {
    return result === RESET && this.hasSentTrailer ? BROKEN_PIPE : result;
  }

  /** Sends what the inner channel takes, and gives whether nothing is left. */
  private sendOutput(): boolean {
    const { output } = this;
    while (output.head !== undefined && this.output.state === 'idle') {
      const next = output.startSend() as Entry;
      const result = this.inner.send(next.bytes, next.start, next.end - next.start);
      if (result !== IN_FLIGHT) this.record(result);
    }
    return this.isDrained;
  }

  private get isDrained(): boolean {
    return this.output.head === undefined && !(this.isEncoding && !this.failure);
  }

  private record(result: Result): void {
    const { output } = this;
    output.endSend(result);
    if (result === WOULD_BLOCK) this.sendStalled();
    else if (result >= 0) output.advance(result);
    else {
      this.failure = result;
      output.advance(output.size);
    }
  }

  /** The output has gone. A shutdown learns of a failure when it is called again. */
  private answer(): void {
    const { owed } = this;
    this.owed = undefined;
    this.updateReceiving();
    if (owed !== undefined) this.events.sent(owed && (this.failure || owed));
  }
}

let input: Uint8Array | undefined;

/** Where `tryReceive` puts encoded bytes, until they have been decoded. */
function encodedInput(): Uint8Array {
  input ??= Buffer.allocUnsafeSlow(64 * 1024);
  return input;
}
