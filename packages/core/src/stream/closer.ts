import type { CodedError, Options } from '../api/common.js';
import { abortError, cancelledError } from '../errors.js';
import type { Channel } from '../seam/channel.js';
import { WOULD_BLOCK } from '../seam/errno.js';
import { DeliveryPoll, PATIENCE, SHORT_PATIENCE } from './patience.js';
import type { Reader } from './read/reader.js';
import { type Job, WriteWait } from './write/entry.js';
import type { Writer, WriterHost } from './write/writer.js';

/** A peer that has sent nothing for this many milliseconds counts as idle. */
const QUIET = 50;

const discarded = Buffer.allocUnsafeSlow(64 * 1024);

/** What closing needs of its stream. */
export interface CloserHost extends WriterHost {
  readonly reader: Reader;
  readonly writer: Writer;
  readonly bytesRead: number;
  readonly isSocket: boolean;
  readonly canHalfClose: boolean;
  readonly hasQueuedWrites: boolean;
  readonly writeFailure: Error | undefined;
  hasSentEnd: boolean;
  undelivered(): number;
  lookForLoss(): void;
  giveUpChannel(how: 'close' | 'reset'): void;
  whenReleased(callback: () => void): void;
  closeSettled(error: unknown): void;
}

/**
 * `socket.close`. It sends what is queued, and then lingers. If a TCP socket is closed while input is unread, or input
 * comes later, the kernel resets the connection and drops all that it has not delivered. So the socket stays open, and
 * its input is discarded, until the peer has acknowledged everything. If the peer is idle the caller is let go early,
 * and the lingering goes on without it.
 */
export class Closer extends WriteWait<void, CloserHost> implements Job {
  private phase: 'sending' | 'lingering' | 'over' = 'sending';
  private poll: DeliveryPoll | undefined = undefined;
  /** `bytesRead` at the last check, and when it last grew. */
  private seenInput: number;
  private lastInput = -Infinity;
  private startedAt = 0;
  private holding = false;
  private hurried = false;

  /** Must be made before the stream drops its inbox. */
  constructor(stream: CloserHost, options: Options | undefined) {
    super(stream, 'close', options);
    this.seenInput = stream.bytesRead - stream.reader.size;
    if (options?.ref === false) stream.unref();
  }

  start(signal: AbortSignal | undefined): void {
    const stream = this.owner;
    const failure = signal?.aborted ? abortError(signal) : stream.writeFailure;
    if (failure) {
      this.cancel(failure);
    } else if (stream.hasQueuedWrites || stream.channel?.mustShutDown) {
      // A proactor's cancellation can then go down with the writes.
      stream.reader.stopReceiving();
      stream.writer.enqueue(this);
      this.polling().again();
    } else {
      this.run();
    }
  }

  /** All that was queued has gone. */
  run(): boolean {
    const stream = this.owner;
    const { channel, reader } = stream;
    if (channel?.mustShutDown && !this.sendEnd(channel)) return false;
    this.phase = 'lingering';
    if (stream.canHalfClose) reader.receiveNow(discarded);
    this.poll?.hasten();
    this.check();
    return true;
  }

  /** Decides whether to go on waiting. It runs when something has changed, and at intervals. */
  check(): void {
    const stream = this.owner;
    if (this.phase === 'over') return;
    const undelivered = stream.undelivered();
    // Once the peer has finished, no receive is left to learn of a reset.
    if (undelivered > 0 && stream.reader.outcome) stream.lookForLoss();
    if (stream.writeFailure) return this.cancel(stream.writeFailure);
    if (stream.channel === undefined) return this.complete();

    const now = stream.engine.clock.now();
    if (stream.bytesRead !== this.seenInput) this.lastInput = now;
    this.seenInput = stream.bytesRead;
    const isPeerDone = stream.reader.outcome !== undefined || !stream.canHalfClose;
    const silence = isPeerDone ? Infinity : now - this.lastInput;
    const isLingering = this.phase === 'lingering';
    if (isLingering && (undelivered === 0 ? silence >= QUIET : undelivered < 0 && isPeerDone)) return this.complete();

    if (isLingering && !stream.hasSentEnd) {
      this.sendEnd(stream.channel);
      // A peer on the same host has answered that by now.
      return this.check();
    }
    const stalled = this.polling().stalledFor(stream.bytesWritten - undelivered);
    if (stalled >= PATIENCE) return this.giveUp();
    if (isLingering) {
      // A peer that has everything and keeps talking gets a while to read it. So does one of which we cannot tell.
      const hasHadItsTime = undelivered === 0 || (undelivered < 0 && this.hurried && silence >= SHORT_PATIENCE);
      if (hasHadItsTime && stalled >= SHORT_PATIENCE) return this.complete();
      if (silence >= QUIET && (undelivered < 0 || now - this.startedAt >= QUIET)) this.letCallerGo(undelivered);
    }
    // This also frees a peer that will not read until its own writes have gone. Other processes may share a pipe.
    if (stream.isSocket) stream.reader.discardInput();
    this.polling().again(this.settled ? undefined : QUIET / 2);
  }

  /** Someone waits for the socket to be gone, so it keeps the process alive, and a mere doubt does not delay it long. */
  hurry(): void {
    this.hurried = true;
    this.holdProcess();
  }

  /** Resets, so that the peer cannot take a part of the stream for the whole. */
  cancel(error: Error): void {
    if (this.phase === 'over') return;
    this.end('reset', error);
  }

  override abandon(error: CodedError): void {
    this.cancel(error);
  }

  /** `reset` has been called meanwhile. */
  interrupt(): void {
    this.cancel(cancelledError('close'));
  }

  private polling(): DeliveryPoll {
    if (this.poll === undefined) {
      this.startedAt = this.owner.engine.clock.now();
      this.poll = new DeliveryPoll(this.owner.engine, () => this.check());
    }
    return this.poll;
  }

  /** Gives `false` if it must wait for room. A peer that has gone makes it fail, which by itself loses nothing. */
  private sendEnd(channel: Channel): boolean {
    const stream = this.owner;
    const result = stream.hasSentEnd ? 0 : channel.shutdown();
    if (result === WOULD_BLOCK && channel.mustShutDown) return stream.writer.recordForJob(result, 'close');
    stream.hasSentEnd = true;
    if (result < 0) stream.writeErrorOf(result, 'close');
    return true;
  }

  private giveUp(): void {
    if (this.settled) this.complete();
    else this.owner.giveUpOnPeer('ETIMEDOUT', 'close', `the peer took nothing for ${PATIENCE} ms`);
  }

  private letCallerGo(undelivered: number): void {
    if (this.settled) return;
    if (undelivered > 0) this.holdProcess();
    this.resolve();
    this.owner.closeSettled(undefined);
  }

  private holdProcess(): void {
    if (this.holding || this.phase === 'over') return;
    this.holding = true;
    this.owner.hold();
  }

  /** Leaves the rest to the kernel. */
  private complete(): void {
    if (this.phase !== 'over') this.end('close', undefined);
  }

  private end(how: 'close' | 'reset', error: Error | undefined): void {
    const stream = this.owner;
    this.phase = 'over';
    this.poll?.stop();
    if (error && stream.hasQueuedWrites) stream.writer.fail(error);
    stream.giveUpChannel(how);
    if (this.holding) stream.release();
    stream.whenReleased(() => {
      if (this.settled) return;
      if (error) this.reject(error);
      else this.resolve();
      stream.closeSettled(error);
    });
  }
}
