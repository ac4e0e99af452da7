import type { CodedError, Options } from '../api/common.js';
import { deadline } from '../engine/deadlines.js';
import { cancelledError, systemError } from '../errors.js';
import { WOULD_BLOCK } from '../seam/errno.js';
import type { Consumer } from './read/consumer.js';
import type { Stream } from './stream.js';
import { Completion } from './write/completion.js';
import type { Job } from './write/entry.js';
import { canHalfClose } from './write/shutdown.js';

// All in milliseconds.
const PATIENCE = 30_000;
/** A peer that has sent nothing for this long counts as idle. */
const QUIET = 50;
/** How long a peer that has acknowledged everything and keeps talking gets to read it, before it is cut off. */
const COURTESY = 2_000;
const FIRST_CHECK = 4;
const SLOWEST_CHECK = 250;

const discarded = Buffer.allocUnsafeSlow(64 * 1024);

/**
 * `socket.close`. It sends what is queued, and then lingers: closing over unread input, or before later input, makes
 * the kernel reset the connection and drop what it has not yet delivered. So input is discarded until the peer has
 * everything or has finished. If the peer is idle the caller is let go early, and the lingering goes on without it.
 */
export class Closer extends Completion implements Job, Consumer {
  readonly buffer = discarded;
  private readonly deadline = deadline(() => this.expire());
  private lingering = false;
  private holdsInBackground = false;
  private interval = FIRST_CHECK;
  private lastInput = -Infinity;
  private lastProgress = 0;
  private progress = Number.NaN;

  constructor(
    stream: Stream,
    private readonly options: Options | undefined,
  ) {
    super(stream, 'close', options);
  }

  start(): void {
    const stream = this.owner;
    if (stream.reader.hasBytes) this.take();
    stream.beginClosing();
    if (stream.writeFailure) this.cancel(stream.writeFailure);
    else if (stream.hasQueuedWrites) this.waitForWrites();
    else this.linger();
  }

  /** All that was queued has gone. */
  run(): void {
    this.owner.writer.finishJob(this);
    this.linger();
  }

  /** Resets, so that the peer cannot take a part of the stream for the whole. */
  cancel(error: Error): void {
    const stream = this.owner;
    this.stop();
    if (stream.hasQueuedWrites) stream.writer.fail(error);
    stream.giveUpHandle('reset');
    stream.whenReleased(() => this.reject(error));
  }

  override abandon(error: CodedError): void {
    if (this.owner.handle >= 0) this.cancel(error);
  }

  /** `reset` has been called meanwhile. */
  interrupt(): void {
    if (this.owner.handle >= 0) this.cancel(cancelledError('close'));
  }

  /** Leaves the rest to the kernel. */
  complete(): void {
    this.stop();
    this.owner.giveUpHandle('close');
    this.owner.whenReleased(() => this.resolve());
  }

  take(): void {
    this.lastInput = this.owner.engine.clock.now();
  }

  /** No more input can come, so there is no more risk. */
  conclude(): void {
    if (this.lingering) this.complete();
  }

  expire(): void {
    const stream = this.owner;
    const now = stream.engine.clock.now();
    const unacknowledged = this.unacknowledged();
    const progress = stream.bytesWritten - unacknowledged;
    if (progress !== this.progress) this.lastProgress = now;
    this.progress = progress;
    const stalled = now - this.lastProgress;
    const quiet = now - this.lastInput >= QUIET;

    if (this.lingering && unacknowledged === 0 && (quiet || stalled >= COURTESY)) {
      this.complete();
    } else if (stalled < PATIENCE) {
      if (this.lingering && quiet && this.interval > QUIET) this.letCallerGo(unacknowledged);
      this.discardInput();
      this.interval = Math.min(this.interval * 2, this.settled ? SLOWEST_CHECK : QUIET + 1);
      stream.engine.deadlines.start(this.deadline, this.interval);
    } else if (this.settled) {
      this.complete();
    } else {
      this.cancel(systemError('ETIMEDOUT', 'close', stream.remoteAddress, `the peer took nothing for ${PATIENCE} ms`));
    }
  }

  private waitForWrites(): void {
    // A proactor's cancellation can then go down with the writes.
    this.owner.reader.stopReceiving();
    this.owner.writer.enqueue(this);
    this.owner.engine.deadlines.start(this.deadline, FIRST_CHECK * 4);
  }

  private linger(): void {
    const stream = this.owner;
    this.lingering = true;
    if (stream.reader.hasBytes) this.take();
    const mayGetInput = this.mayGetInput();
    const unacknowledged = mayGetInput ? this.unacknowledged() : 0;
    const idle = this.lastInput === -Infinity;
    if (!mayGetInput || (idle && unacknowledged === 0)) {
      this.complete();
      return;
    }
    stream.engine.system.shutdown(stream.handle);
    this.discardInput();
    this.interval = FIRST_CHECK;
    stream.engine.deadlines.start(this.deadline, this.interval);
    if (idle && unacknowledged < 0) this.letCallerGo(unacknowledged);
  }

  /** Looks for unread input, and says whether there can be any more. */
  private mayGetInput(): boolean {
    const stream = this.owner;
    if (stream.handle < 0 || stream.reader.outcome || !canHalfClose(stream)) return false;
    const unread = stream.engine.system.read(stream.handle, discarded, 0, discarded.length);
    if (unread > 0) this.take();
    else if (unread < 0 && unread !== WOULD_BLOCK) stream.failure ??= stream.errorOf(unread, 'close');
    return unread > 0 || unread === WOULD_BLOCK;
  }

  /** Negative where the system cannot tell. What a Unix socket has written is with its peer at once. */
  private unacknowledged(): number {
    const stream = this.owner;
    const matters = stream.streamKind === 'tcp' && stream.bytesWritten > 0 && stream.handle >= 0;
    return matters ? stream.engine.system.unacknowledged(stream.handle) : 0;
  }

  /** This also frees a peer that will not read until its own writes have gone. Other processes may share a pipe. */
  private discardInput(): void {
    const { reader, isSocket } = this.owner;
    if (reader.consumer === this || reader.outcome || !isSocket) return;
    reader.unsuspend();
    reader.attach(this);
  }

  private letCallerGo(unacknowledged: number): void {
    if (this.settled) return;
    // Bytes that are known to be undelivered would be at risk again if the process left.
    this.holdsInBackground = unacknowledged > 0 && this.options?.ref !== false;
    if (this.holdsInBackground) this.owner.hold();
    this.resolve();
  }

  private stop(): void {
    const stream = this.owner;
    stream.engine.deadlines.stop(this.deadline);
    stream.reader.detach(this);
    if (this.holdsInBackground) stream.release();
    this.holdsInBackground = false;
  }
}
