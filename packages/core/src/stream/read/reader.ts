import type { CodedError } from '../../api/common.js';
import { copyBytes, currentLength, toChunk } from '../../bytes.js';
import type { Task } from '../../engine/turns.js';
import { detachedError, systemError } from '../../errors.js';
import { type Failure, WOULD_BLOCK } from '../../seam/errno.js';
import type { Stream } from '../stream.js';
import type { Consumer, ReadOutcome } from './consumer.js';
import { Inbox } from './inbox.js';

/** Whether the channel is receiving. While it is `stopping`, bytes may still arrive. */
type Flow = 'idle' | 'receiving' | 'stopping';

/**
 * A socket's read side. Bytes go to the consumer if it is ready for them and to the inbox if not, so a consumer can
 * leave at any moment and nothing depends on the kernel cancelling cleanly.
 */
export class Reader implements Task {
  scheduled = false;
  consumer: Consumer | undefined = undefined;
  /** What comes after the inbox, once that is known. */
  outcome: 'end' | CodedError | undefined = undefined;
  private inbox: Inbox | undefined = undefined;
  private flow: Flow = 'idle';
  /** Set while someone else reads the handle directly. It is called once the channel has stopped. */
  private suspension: (() => void) | undefined;

  constructor(private readonly stream: Stream) {}

  get hasBytes(): boolean {
    return this.inbox !== undefined;
  }

  private get isWanted(): boolean {
    return this.consumer !== undefined && !this.consumer.paused;
  }

  /** Throws `EBUSY` unless a new read may start. */
  checkFree(syscall: string): void {
    if (this.consumer === undefined) return;
    throw systemError('EBUSY', syscall, undefined, `a ${this.consumer.syscall} is waiting on this socket already`);
  }

  attach(consumer: Consumer): void {
    this.consumer = consumer;
    this.resume();
  }

  /** The channel goes on receiving, since the next read usually follows at once. */
  detach(consumer: Consumer): void {
    if (this.consumer === consumer) this.consumer = undefined;
  }

  /** The consumer wants bytes. It gets them later, never within this call. */
  resume(): void {
    if (this.inbox !== undefined || this.outcome !== undefined) this.stream.engine.turns.schedule(this);
    else if (this.flow === 'idle') this.startReceiving();
  }

  /** Receives into the inbox, although nobody is waiting. */
  readAhead(): void {
    if (this.flow === 'idle' && this.outcome === undefined) this.startReceiving();
  }

  /** Reads what has arrived already: the count, 0 at the end, or `null` if nothing has. Throws what broke the stream. */
  readArrived(buffer: Uint8Array): number | null {
    const { inbox, outcome } = this;
    if (inbox === undefined) {
      if (outcome === undefined) return null;
      if (outcome === 'end') return 0;
      throw outcome;
    }
    const count = inbox.moveTo(buffer);
    if (inbox.size === 0) this.dropInbox();
    return count;
  }

  /** The same, but asks the kernel too, unless that could overtake what the channel is receiving. */
  readNow(buffer: Uint8Array): number | null {
    const arrived = this.readArrived(buffer);
    if (arrived !== null) return arrived;
    this.stopReceiving();
    if (this.flow !== 'idle') return null;
    const { stream } = this;
    const result = stream.engine.system.read(stream.handle, buffer, 0, buffer.length);
    if (result === WOULD_BLOCK) return null;
    if (result > 0) {
      stream.countRead(result);
      return result;
    }
    this.ended(result);
    return this.readArrived(buffer);
  }

  /** Empties the inbox into one chunk. */
  takeArrived(): Buffer | undefined {
    const chunk = this.inbox?.takeAll();
    if (chunk) this.dropInbox();
    return chunk;
  }

  unread(bytes: Uint8Array): void {
    this.inbox ??= new Inbox();
    this.inbox.prepend(bytes);
    // A parser that gives back a long, unfinished message needs more to arrive, however full that makes the inbox.
    if (this.inbox.isFull) this.readAhead();
    if (this.consumer) this.resume();
    this.stream.readinessChanged();
  }

  get isSuspended(): boolean {
    return this.suspension !== undefined;
  }

  /** Stops the channel until `unsuspend`. Resolves when the handle may be read directly, or at the latest then. */
  suspend(): Promise<void> {
    return new Promise((resolve) => {
      this.suspension = resolve;
      this.stopReceiving();
      if (this.flow === 'idle') resolve();
    });
  }

  unsuspend(): void {
    this.suspension?.();
    this.suspension = undefined;
    if (this.consumer) this.resume();
  }

  /** The socket is closing: the consumer is told, and nobody will want what is in the inbox. */
  cancel(): void {
    this.inbox = undefined;
    this.conclude('closed');
    this.unsuspend();
  }

  flush(): void {
    const { consumer, inbox } = this;
    if (consumer === undefined || consumer.paused) return;
    if (inbox === undefined) {
      if (this.outcome === undefined) this.resume();
      else this.conclude(this.outcome);
      return;
    }
    const { buffer } = consumer;
    if (buffer && currentLength(buffer) === 0) this.conclude(detachedError(consumer.syscall));
    else consumer.take(buffer ? (this.readArrived(buffer) as number) : (this.takeArrived() as Buffer));
    if (this.isWanted) this.resume();
  }

  waitingBuffer(): Uint8Array | undefined {
    return this.inbox === undefined ? this.consumer?.buffer : undefined;
  }

  received(bytes: Uint8Array, start: number, length: number): void {
    const { consumer } = this;
    if (consumer === undefined || consumer.paused || this.inbox !== undefined) {
      this.keep(bytes, start, length);
      return;
    }
    const { buffer } = consumer;
    if (buffer === undefined) {
      consumer.take(toChunk(bytes, start, length));
      return;
    }
    const count = Math.min(length, currentLength(buffer));
    if (buffer !== bytes && count > 0) copyBytes(bytes, start, count, buffer, 0);
    if (count < length) this.keep(bytes, start + count, length - count);
    if (count > 0) consumer.take(count);
  }

  /** The kernel has no more to give. */
  ended(result: Failure | 0): void {
    const { stream } = this;
    // The kernel reports a reset once. If a write got it, what looks like the end here is that reset.
    const error = result === 0 ? stream.failure : stream.errorOf(result, 'read');
    if (!error) this.settle('end');
    const loss = error ?? stream.peerGone;
    if (loss) stream.lose(loss);
  }

  /** Nothing more will arrive, and `outcome` follows what is in the inbox. */
  settle(outcome: 'end' | CodedError): void {
    this.outcome ??= outcome;
    this.stopped();
    this.stream.readinessChanged();
  }

  stopped(): void {
    this.flow = 'idle';
    this.suspension?.();
    if (this.isWanted) this.resume();
    if (this.isDraining()) this.readAhead();
  }

  /** A TCP connection that is gone can bring no more than the kernel holds already, so all of that is fetched. */
  private isDraining(): boolean {
    return this.stream.peerGone !== undefined && this.stream.streamKind === 'tcp';
  }

  private keep(bytes: Uint8Array, start: number, length: number): void {
    this.inbox ??= new Inbox();
    this.inbox.append(bytes, start, length);
    if (this.inbox.isFull && !this.isDraining()) this.stopReceiving();
    if (this.isWanted) this.resume();
    this.stream.readinessChanged();
  }

  private dropInbox(): void {
    this.inbox?.release();
    this.inbox = undefined;
    this.stream.readinessChanged();
  }

  private conclude(outcome: ReadOutcome): void {
    const { consumer } = this;
    this.consumer = undefined;
    consumer?.conclude(outcome);
  }

  private startReceiving(): void {
    if (this.suspension !== undefined || this.stream.handle < 0) return;
    this.flow = 'receiving';
    this.stream.channel().startReceiving();
  }

  stopReceiving(): void {
    if (this.flow === 'receiving') this.flow = this.stream.channel().stopReceiving() ? 'idle' : 'stopping';
  }
}
