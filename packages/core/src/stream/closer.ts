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
  private phase: 'sending' | 'ending' | 'lingering' | 'over' = 'sending';
  private poll: DeliveryPoll | undefined = undefined;
  /** `bytesRead` at the last check, and when it last grew. */
  private seenInput: number;
  private lastInput = -Infinity;
  private holding = false;
  private hurried = false;

  /** Must be made before the stream drops its inbox. */
  constructor(stream: CloserHost, options: Options | undefined) {
    super(stream, 'close', options);
    this.seenInput = stream.bytesRead - stream.reader.size;
    if (options?.ref === false) stream.unref();
  }

  /** Whether all the writes have gone, so that losing the connection now need not fail the close. */
  get hasSentWrites(): boolean {
    return this.phase !== 'sending';
  }

  start(signal: AbortSignal | undefined): void {
    const stream = this.owner;
    const failure = signal?.aborted ? abortError(signal) : stream.writeFailure;
    if (failure) {
      this.cancel(failure);
    } else if (stream.hasQueuedWrites || !this.run()) {
      // Stopping now lets the ring submit the cancellation of its receive together with the writes.
      stream.reader.stopReceiving();
      stream.writer.enqueue(this);
      this.polling().again();
    }
  }

  /** All that was queued has gone. */
  run(): boolean {
    const stream = this.owner;
    const { channel, reader } = stream;
    if (this.phase === 'sending') this.phase = 'ending';
    if (channel?.mustShutDown && !this.sendEnd(channel)) return false;
    if (this.phase === 'over') return true;
    this.phase = 'lingering';
    if (stream.canHalfClose) reader.receiveNow(discarded);
    this.poll?.restart();
    this.check();
    return true;
  }

  /** Ends the close if it can be ended. It runs when something has changed, and at intervals. */
  check(): void {
    const stream = this.owner;
    if (this.phase === 'over') return;
    let undelivered = stream.undelivered();
    if (this.phase === 'lingering' && stream.channel && !this.isSafeToClose(undelivered) && !stream.hasSentEnd) {
      this.sendEnd(stream.channel);
      // A peer on the same host has answered that by now.
      undelivered = stream.undelivered();
    }
    // Once the peer has finished, no receive is left to learn of a reset. FreeBSD stops counting at one.
    const mayBeLost = undelivered > 0 || (undelivered < 0 && this.phase === 'lingering');
    if (mayBeLost && stream.reader.outcome) stream.lookForLoss();

    if (stream.writeFailure) this.cancel(stream.writeFailure);
    else if (!stream.channel || (this.phase === 'lingering' && this.isSafeToClose(undelivered))) this.complete();
    else this.waitForPeer(undelivered);
  }

  /** Someone waits for the socket to be gone, so it keeps the process alive, and a mere doubt does not delay it long. */
  hurry(): void {
    this.hurried = true;
    this.holdProcess();
  }

  /** Resets, so that the peer cannot take a part of the stream for the whole. */
  cancel(error: Error): void {
    if (this.phase !== 'over') this.end('reset', error);
  }

  override abandon(error: CodedError): void {
    this.cancel(error);
  }

  /** `reset` has been called meanwhile. */
  interrupt(): void {
    this.cancel(cancelledError('close'));
  }

  private polling(): DeliveryPoll {
    this.poll ??= new DeliveryPoll(this.owner.engine, () => this.check());
    return this.poll;
  }

  /** Gives `false` if it must wait for room. A peer that has gone makes it fail, which by itself loses nothing. */
  private sendEnd(channel: Channel): boolean {
    const stream = this.owner;
    const result = stream.hasSentEnd ? 0 : channel.shutdown();
    if (result === WOULD_BLOCK && channel.mustShutDown) return stream.writer.recordResult(result, 'close');
    stream.hasSentEnd = true;
    if (result < 0 && result !== WOULD_BLOCK) stream.writeErrorOf(result, 'close');
    return true;
  }

  /** For how many milliseconds the peer has sent nothing. */
  private silence(): number {
    const { bytesRead, engine } = this.owner;
    if (bytesRead === this.seenInput && this.lastInput === -Infinity) return Infinity;
    const now = engine.clock.now();
    if (bytesRead !== this.seenInput) this.lastInput = now;
    this.seenInput = bytesRead;
    return now - this.lastInput;
  }

  /** Where the backend cannot tell what is `undelivered`, only the peer's own end rules a reset out. */
  private isSafeToClose(undelivered: number): boolean {
    const { reader, canHalfClose } = this.owner;
    if (reader.outcome !== undefined || !canHalfClose) return undelivered <= 0;
    return undelivered === 0 && this.silence() >= QUIET;
  }

  private waitForPeer(undelivered: number): void {
    const stream = this.owner;
    const poll = this.polling();
    // What a Unix socket's peer has not read is in no danger, but its reading is progress all the same.
    const stalled = poll.stalledFor(stream.bytesWritten - (undelivered || (stream.channel?.unacknowledged() ?? 0)));
    const silence = this.silence();
    const isLingering = this.phase === 'lingering';
    // A peer that has everything and keeps talking gets a while to read it. So does one of which we cannot tell.
    const isCourtesy = undelivered === 0 || (undelivered < 0 && this.hurried && silence >= SHORT_PATIENCE);
    if (stalled >= PATIENCE && !this.settled) {
      stream.giveUpOnPeer('ETIMEDOUT', 'close', `the peer took nothing for ${PATIENCE} ms`);
    } else if (stalled >= (isLingering && isCourtesy ? SHORT_PATIENCE : PATIENCE)) {
      this.complete();
    } else {
      const hasWaited = undelivered < 0 || stream.engine.clock.now() - poll.startedAt >= QUIET;
      if (isLingering && silence >= QUIET && hasWaited) this.letCallerGo(undelivered);
      // This also frees a peer that will not read until its own writes have gone. Other processes may share a pipe.
      if (stream.isSocket) stream.reader.discardInput();
      poll.again(this.settled || !isLingering ? undefined : QUIET / 2);
    }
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
    if (this.holding) stream.dropHold();
    stream.whenReleased(() => {
      if (this.settled) return;
      if (error) this.reject(error);
      else this.resolve();
      stream.closeSettled(error);
    });
  }
}
