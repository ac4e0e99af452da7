import type { Options } from '../../api/common.js';
import { cancelledError } from '../../errors.js';
import type { Splice } from '../../seam/channel.js';
import { WOULD_BLOCK } from '../../seam/errno.js';
import { READABLE } from '../../seam/reactor.js';
import type { Monitor } from '../monitor.js';
import type { ReadOutcome } from '../read/consumer.js';
import { ConsumingWait } from '../read/reads.js';
import type { Stream } from '../stream.js';
import { WriteJob } from '../write/job.js';
import { shutdown } from '../write/shutdown.js';

/** Splicing takes two system calls and two descriptors, which pays from this many bytes at a time. */
const BULK = 32 * 1024;
/** Splicing ends after this many small steps in a row, or this many milliseconds without any. */
const MOST_SMALL_STEPS = 8;
const LONGEST_SILENCE = 1_000;

/** Moves what a splice has taken from the source to the target, in its turn among the target's writes. */
class SpliceDrain extends WriteJob {
  constructor(
    target: Stream,
    private readonly splice: Splice,
    private left: number,
    options: Options | undefined,
  ) {
    super(target, 'splice', options);
  }

  run(): boolean {
    while (this.left > 0) {
      const moved = this.splice.drain(this.left);
      if (!this.writer.recordResult(moved, this.syscall)) return false;
      this.left -= moved;
    }
    return this.succeed();
  }
}

/** `socket.pipeTo`. It copies chunks, and splices for as long as they come in bulk. */
export class Pipe extends ConsumingWait<number> {
  paused = false;
  private total = 0;
  private readonly writeOptions: Options | undefined;
  /** Set while splicing. It ends the wait for the source. */
  private splicing: AbortController | undefined = undefined;

  constructor(
    source: Stream,
    private readonly target: Stream,
    options: Options | undefined,
  ) {
    super(source, 'pipeTo', options);
    this.writeOptions = options?.ref === false ? { ref: false } : undefined;
  }

  override start(): Promise<number> {
    const piping = super.start();
    this.target.addMonitor(this.targetMonitor);
    return piping;
  }

  take(chunk: Buffer): void {
    this.paused = true;
    const maySplice = chunk.length >= BULK && this.owner.engine.capabilities.zeroCopyPipes;
    (maySplice ? this.forwardInBulk(chunk) : this.forward(chunk)).then(this.resume, this.giveUp);
  }

  conclude(outcome: ReadOutcome): void {
    if (typeof outcome !== 'string') this.reject(outcome);
    else if (outcome === 'cut off') this.reject(cancelledError('pipeTo'));
    else if (outcome === 'closed' || !this.target.canHalfClose) this.resolve(this.total);
    else this.shutTarget().then(() => this.resolve(this.total), this.giveUp);
  }

  protected override finish(): void {
    super.finish();
    this.target.removeMonitor(this.targetMonitor);
    this.splicing?.abort();
    if (this.splicing && this.owner.isOpen) this.owner.reader.unsuspend();
  }

  private readonly targetMonitor: Monitor = {
    stop: () => this.reject(this.target.failure ?? cancelledError('pipeTo')),
  };

  private readonly giveUp = (error: unknown): void => this.reject(error);

  private readonly resume = (): void => {
    if (this.settled) return;
    this.paused = false;
    this.splicing = undefined;
    this.owner.reader.unsuspend();
  };

  private async shutTarget(): Promise<void> {
    // From here the shutdown's own result decides, also if the target is closed behind it.
    this.target.removeMonitor(this.targetMonitor);
    await shutdown(this.target);
  }

  private forward(chunk: Buffer): Promise<void> {
    const { writer } = this.target;
    try {
      writer.checkWritable('pipeTo');
    } catch (error) {
      return Promise.reject(error);
    }
    this.total += chunk.length;
    writer.pacedBytes = chunk.length;
    return writer.write(chunk, chunk.length, this.writeOptions);
  }

  private async forwardInBulk(chunk: Buffer): Promise<void> {
    const { owner: source, target } = this;
    const splice = target.channel && source.channel?.spliceTo?.(target.channel);
    if (splice === undefined) return this.forward(chunk);
    this.splicing = new AbortController();
    try {
      await Promise.all([source.reader.suspend(), this.forward(chunk)]);
      const arrived = this.settled ? undefined : source.reader.takeArrived();
      if (arrived) await this.forward(arrived);
      await this.spliceWhileInBulk(splice, this.splicing.signal);
    } finally {
      splice.close();
    }
  }

  private isFlowing(): boolean {
    const { reader, isOpen } = this.owner;
    return !this.settled && isOpen && reader.outcome === undefined && reader.size === 0;
  }

  private async spliceWhileInBulk(splice: Splice, signal: AbortSignal): Promise<void> {
    const { owner: source, target } = this;
    const patience: Options = { signal, timeout: LONGEST_SILENCE, ref: false };
    for (let smallSteps = 0; smallSteps < MOST_SMALL_STEPS && this.isFlowing(); ) {
      let filled = splice.fill();
      if (filled === WOULD_BLOCK) {
        await source
          .readiness()
          .wait(READABLE, patience)
          .catch(() => {});
        if (this.isFlowing()) filled = splice.fill();
      }
      // Splicing also stops at a TCP urgent mark, so only an ordinary read can tell where the stream ends.
      if (filled === WOULD_BLOCK || filled === 0) return;
      if (filled < 0) return source.receiveEnded(filled);
      source.countRead(filled);
      this.total += filled;
      smallSteps = filled < BULK ? smallSteps + 1 : 0;
      // Once out of the source, bytes go to the target even if the pipe is aborted.
      await new SpliceDrain(target, splice, filled, this.writeOptions).promise;
    }
  }
}
