import type { CodedError } from '../../api/common.js';
import type { Framing } from '../../api/framing.js';
import { copyBytes, currentLength, landingBuffer, toChunk, viewOf } from '../../bytes.js';
import type { Engine } from '../../engine/engine.js';
import { cancelledError, detachedError, systemError } from '../../errors.js';
import { NO_FRAME } from '../../frames/cutter.js';
import { isFrameError } from '../../frames/limits.js';
import { blamePeer } from '../../reporting.js';
import type { Task } from '../../seam/backend.js';
import type { Channel } from '../../seam/channel.js';
import { type Failure, WOULD_BLOCK } from '../../seam/errno.js';
import type { Consumer, ReadOutcome } from './consumer.js';
import { Inbox } from './inbox.js';

/** Receiving stops once this much waits in the inbox, so that a slow reader slows its peer. */
export const HIGH_WATER_MARK = 64 * 1024;
/** The size of the largest delivery, so that a parser which is gathering a long message is hardly slowed. */
const BYTES_PER_FULL_RETURN = 256 * 1024;

/** What the read side needs of its stream. */
export interface ReaderHost {
  readonly engine: Engine;
  /** Gone once the stream is closed or lost. */
  readonly channel: Channel | undefined;
  readonly isOpen: boolean;
  readonly bytesRead: number;
  /** How many bytes to receive into the inbox although no read is waiting. */
  readonly readAheadLimit: number;
  countRead(count: number): void;
  receiveEnded(result: Failure | 0): void;
  readinessChanged(): void;
}

/**
 * A socket's read side. Bytes go to the consumer if it is ready for them and to the inbox if not, so a consumer can
 * leave at any moment and nothing depends on the kernel cancelling cleanly.
 */
export class Reader implements Task {
  scheduled = false;
  consumer: Consumer | undefined = undefined;
  /** What comes after the inbox, once that is known. */
  outcome: 'end' | CodedError | undefined = undefined;
  /** The rest of the stream was dropped here, so no reader may take what it got for the whole. */
  isCutOff = false;
  /** Whether chunks may be views that are valid only during the handler's call. See `lendChunks`. */
  lends = false;
  private inbox: Inbox | undefined = undefined;
  /** Whether the channel is receiving. While it is `stopping`, bytes may still arrive. */
  private flow: 'idle' | 'receiving' | 'stopping' = 'idle';
  private discarding = false;
  /** Set while someone else uses the channel's read side. It is called once the channel has stopped. */
  private suspension: (() => void) | undefined = undefined;
  /** The position in the stream to which the last `unread` went back. */
  private unreadTo = -1;
  /** How often in a row everything was taken and put back to that position. */
  private fullReturns = 0;

  constructor(private readonly stream: ReaderHost) {}

  /** How many bytes wait in the inbox. */
  get size(): number {
    return this.inbox === undefined ? 0 : this.inbox.size;
  }

  get isSuspended(): boolean {
    return this.suspension !== undefined;
  }

  /** Whether no more bytes can arrive without being asked for. */
  get isIdle(): boolean {
    return this.flow === 'idle';
  }

  private get isWanted(): boolean {
    return this.consumer !== undefined && !this.consumer.paused;
  }

  /** Throws unless a new read may start. */
  checkFree(syscall: string): void {
    if (this.isCutOff) throw cancelledError(syscall);
    if (this.consumer === undefined) return;
    throw systemError('EBUSY', syscall, undefined, `a ${this.consumer.syscall} is waiting on this socket already`);
  }

  attach(consumer: Consumer): void {
    this.consumer = consumer;
    this.discarding = false;
    this.resume();
  }

  /** The channel goes on receiving, since the next read usually follows at once. */
  detach(consumer: Consumer): void {
    if (this.consumer === consumer) this.consumer = undefined;
  }

  /** The consumer wants bytes. It gets them later, never within this call. */
  resume(): void {
    if (this.inbox !== undefined || this.outcome !== undefined) this.stream.engine.turns.schedule(this);
    else this.startReceiving();
  }

  /** Starts to receive if the stream wants bytes for a reason of its own. Call it when that may have changed. */
  readAhead(): void {
    if (this.flow === 'idle' && (this.discarding || this.size < this.stream.readAheadLimit)) this.startReceiving();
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

  /** Asks the channel for bytes at once, unless that could overtake a receive. Gives how many went into `buffer`. */
  receiveNow(buffer: Uint8Array): number {
    const { stream } = this;
    const { channel } = stream;
    if (channel === undefined || this.outcome !== undefined) return 0;
    if (channel.tryReceive) this.stopReceiving();
    const result = (this.flow === 'idle' ? channel.tryReceive?.(buffer) : undefined) ?? WOULD_BLOCK;
    if (result > 0) stream.countRead(result);
    else if (result !== WOULD_BLOCK) stream.receiveEnded(result);
    // Without native readiness, only a receive can bring the bytes that the next call will ask for.
    else if (!channel.watch && this.inbox === undefined) this.startReceiving();
    this.readAhead();
    return Math.max(result, 0);
  }

  /** Empties the inbox into one chunk. */
  takeArrived(): Buffer | undefined {
    const chunk = this.inbox?.takeAll();
    if (chunk) this.dropInbox();
    return chunk;
  }

  /** Takes the first frame out of the inbox, if all of it has arrived. */
  nextFrame<T>(framing: Framing<T>): T | typeof NO_FRAME {
    const { inbox } = this;
    if (inbox === undefined) return NO_FRAME;
    try {
      return inbox.cutter.next(framing, this.outcome === 'end');
    } catch (error) {
      throw isFrameError(error) ? blamePeer(error, this.stream) : error;
    } finally {
      if (inbox.size === 0 && inbox === this.inbox) this.dropInbox();
    }
  }

  unread(bytes: Uint8Array): void {
    const hadTakenAll = this.inbox === undefined;
    this.inbox ??= new Inbox();
    this.inbox.prepend(bytes);
    // A parser that has seen everything and could use none of it needs more to arrive, however full the inbox is.
    // One that is getting on does not, and a peer that sends faster than it parses must be held back. A parser may
    // also just be peeking, so each such return is worth only so much, and using any byte cancels them all.
    const position = this.stream.bytesRead - this.inbox.size;
    this.fullReturns = position === this.unreadTo ? this.fullReturns + Number(hadTakenAll) : 0;
    if (hadTakenAll && this.inbox.size <= this.fullReturns * BYTES_PER_FULL_RETURN) this.startReceiving();
    else if (this.inbox.size >= HIGH_WATER_MARK) this.stopReceiving();
    this.unreadTo = position;
    if (this.consumer) this.resume();
    this.stream.readinessChanged();
  }

  /** Stops the channel until `unsuspend`. Resolves when nothing is being received, or at the latest then. */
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
    this.readAhead();
  }

  /** The socket is closing: the consumer is told, and nobody will want what is in the inbox. */
  cancel(cutOff: boolean): void {
    this.isCutOff ||= cutOff;
    this.inbox?.release();
    this.inbox = undefined;
    this.conclude(cutOff ? 'cut off' : 'closed');
    this.unsuspend();
  }

  /** Throws input away from now on, until a consumer comes. If any is thrown away, later reads get `ECANCELED`. */
  discardInput(): void {
    this.discarding = true;
    this.readAhead();
  }

  flush(): void {
    const { consumer, inbox } = this;
    if (consumer === undefined || consumer.paused) return;
    if (inbox === undefined || consumer.pull?.()) {
      this.awaitMore();
      return;
    }
    if (consumer.take === undefined) return;
    const { buffer } = consumer;
    if (buffer && currentLength(buffer) === 0) this.conclude(detachedError(consumer.syscall));
    else consumer.take(buffer ? (this.readArrived(buffer) as number) : (this.takeArrived() as Buffer));
    if (this.isWanted) this.resume();
  }

  waitingBuffer(): Uint8Array | undefined {
    // Frames are copied out of what arrives, so memory of its own for that would be wasted.
    if (this.consumer?.pull !== undefined) return landingBuffer();
    return this.inbox === undefined ? this.consumer?.buffer : undefined;
  }

  received(bytes: Uint8Array, start: number, length: number): void {
    const { consumer } = this;
    if (consumer?.take === undefined || consumer.paused || this.inbox !== undefined) {
      this.keep(bytes, start, length);
      return;
    }
    const { buffer } = consumer;
    if (buffer === undefined) {
      consumer.take(
        this.lends ? viewOf(bytes.buffer, bytes.byteOffset + start, length) : toChunk(bytes, start, length),
      );
      return;
    }
    const count = Math.min(length, currentLength(buffer));
    if (buffer !== bytes && count > 0) copyBytes(bytes, start, count, buffer, 0);
    if (count < length) this.keep(bytes, start + count, length - count);
    if (count > 0) consumer.take(count);
  }

  /** Nothing more will arrive, and `outcome` follows what is in the inbox. */
  endWith(outcome: 'end' | CodedError): void {
    this.outcome ??= outcome;
    this.stopped();
    this.stream.readinessChanged();
  }

  stopped(): void {
    this.flow = 'idle';
    this.suspension?.();
    if (this.isWanted) this.resume();
    this.readAhead();
  }

  stopReceiving(): void {
    if (this.flow === 'receiving') this.flow = this.stream.channel?.stopReceiving() === false ? 'stopping' : 'idle';
  }

  startReceiving(): void {
    if (this.flow !== 'idle') return;
    const { channel } = this.stream;
    if (channel === undefined || this.suspension !== undefined || this.outcome !== undefined) return;
    this.flow = 'receiving';
    channel.startReceiving();
  }

  private keep(bytes: Uint8Array, start: number, length: number): void {
    if (this.discarding) {
      this.isCutOff ||= this.stream.isOpen;
      return;
    }
    const { consumer } = this;
    const pulls = consumer?.pull !== undefined && !consumer.paused;
    const isBorrowed = pulls && this.inbox === undefined;
    this.inbox ??= new Inbox();
    if (isBorrowed) this.inbox.borrow(bytes, start, length);
    else this.inbox.append(bytes, start, length);
    const wantsMore = pulls && consumer.pull?.();
    this.inbox?.keep();
    // The rest of a frame must come, however full the inbox is. The framing's `maxLength` is the limit there.
    if (wantsMore) {
      this.awaitMore();
    } else {
      if (this.size >= Math.max(HIGH_WATER_MARK, this.stream.readAheadLimit)) this.stopReceiving();
      if (this.isWanted) this.resume();
    }
    this.stream.readinessChanged();
  }

  /** The consumer can use nothing that is here. */
  private awaitMore(): void {
    if (this.outcome === undefined) this.startReceiving();
    else this.conclude(this.outcome);
  }

  private dropInbox(): void {
    this.inbox?.release();
    this.inbox = undefined;
    this.readAhead();
    this.stream.readinessChanged();
  }

  private conclude(outcome: ReadOutcome): void {
    const { consumer } = this;
    this.consumer = undefined;
    consumer?.conclude(outcome);
  }
}
