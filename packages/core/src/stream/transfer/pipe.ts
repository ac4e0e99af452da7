import type { Options } from '../../api/common.js';
import { deadline } from '../../engine/deadlines.js';
import { OneEvent } from '../../engine/interests.js';
import { cancelledError } from '../../errors.js';
import { WOULD_BLOCK } from '../../seam/errno.js';
import { READABLE } from '../../seam/reactor.js';
import type { Splicer } from '../../seam/system.js';
import type { ReadOutcome } from '../read/consumer.js';
import { ConsumingWait } from '../read/reads.js';
import type { Stream } from '../stream.js';
import { canHalfClose, shutdown } from '../write/shutdown.js';
import { WriteJob } from '../write/write-job.js';

/** Splicing takes two system calls and two descriptors, which pays from this many bytes at a time. */
const BULK = 32 * 1024;
/** A splicer is given back after this many small steps in a row, or this many milliseconds without any. */
const MOST_SMALL_STEPS = 8;
const LONGEST_SILENCE = 1_000;

/** `socket.pipeTo`. It copies chunks, and splices for as long as they come in bulk. */
export class Pipe extends ConsumingWait<number> {
  paused = false;
  private total = 0;
  private readonly writeOptions: Options | undefined;
  private splicing = false;
  /** Ends the wait for the source, while splicing. */
  private wake: (() => void) | undefined;

  constructor(
    source: Stream,
    private readonly target: Stream,
    options: Options | undefined,
  ) {
    super(source, 'pipeTo', options);
    this.writeOptions = options?.ref === false ? { ref: false } : undefined;
    target.extras.dependents.add(this.targetGone);
  }

  take(chunk: Buffer): void {
    this.paused = true;
    const forwarding = chunk.length >= BULK && this.canSplice() ? this.forwardInBulk(chunk) : this.forward(chunk);
    forwarding.then(this.resume, this.giveUp);
  }

  conclude(outcome: ReadOutcome): void {
    if (typeof outcome !== 'string') this.reject(outcome);
    else if (outcome === 'closed' || !canHalfClose(this.target)) this.resolve(this.total);
    else {
      // From here the shutdown's own result decides, also if the target is closed behind it.
      this.target.extras.dependents.delete(this.targetGone);
      shutdown(this.target).then(() => this.resolve(this.total), this.giveUp);
    }
  }

  protected override finish(): void {
    super.finish();
    this.target.extras.dependents.delete(this.targetGone);
    if (this.splicing && this.owner.isOpen) this.owner.reader.unsuspend();
    this.wake?.();
  }

  private readonly targetGone = (): void => this.reject(this.target.failure ?? cancelledError('pipeTo'));

  private readonly giveUp = (error: unknown): void => this.reject(error);

  private readonly resume = (): void => {
    if (this.settled) return;
    this.paused = false;
    this.splicing = false;
    this.owner.reader.unsuspend();
  };

  private forward(chunk: Buffer): Promise<void> {
    const { writer } = this.target;
    this.total += chunk.length;
    // A pipe has one chunk under way, so `maxQueuedBytes` has nothing to guard against.
    const refusal = writer.refusal('pipeTo', 0);
    return refusal ? Promise.reject(refusal) : writer.write(chunk, chunk.length, this.writeOptions);
  }

  private canSplice(): boolean {
    const { owner: stream, target } = this;
    // A Unix socket's bytes may carry descriptors, which splicing would drop.
    const sourceIsPlain = stream.streamKind === 'tcp' || stream.streamKind === 'pipe';
    return (
      stream.engine === target.engine && stream.engine.capabilities.zeroCopyPipes && sourceIsPlain && target.isSocket
    );
  }

  private async forwardInBulk(chunk: Buffer): Promise<void> {
    const { reader, engine } = this.owner;
    this.splicing = true;
    await Promise.all([reader.suspend(), this.forward(chunk)]);
    const arrived = this.settled ? undefined : reader.takeArrived();
    if (arrived) await this.forward(arrived);
    // Without descriptors to spare, copying goes on.
    const splicer = this.isFlowing() ? engine.system.openSplicer?.() : undefined;
    if (typeof splicer !== 'object') return;
    try {
      await this.splice(splicer);
    } finally {
      splicer.close();
    }
  }

  private isFlowing(): boolean {
    const { reader } = this.owner;
    return !this.settled && reader.outcome === undefined && !reader.hasBytes;
  }

  private async splice(splicer: Splicer): Promise<void> {
    const { owner: stream, target } = this;
    for (let smallSteps = 0; smallSteps < MOST_SMALL_STEPS && this.isFlowing(); ) {
      let filled = splicer.fill(stream.handle);
      if (filled === WOULD_BLOCK && (await this.untilReadable()) && this.isFlowing())
        filled = splicer.fill(stream.handle);
      // Splicing also stops at a TCP urgent mark, so only an ordinary read can tell where the stream ends.
      if (filled === WOULD_BLOCK || filled === 0) return;
      if (filled < 0) return stream.reader.ended(filled);
      stream.countRead(filled);
      this.total += filled;
      smallSteps = filled < BULK ? smallSteps + 1 : 0;
      // Once out of the source, bytes go to the target even if the pipe is aborted.
      await WriteJob.enqueue(target, 'splice', this.writeOptions, async (job) => {
        for (let left = filled; left > 0; ) left -= await job.sendDirectly(() => splicer.drain(target.handle, left));
      });
    }
  }

  /** Gives `false` if the source stays silent. */
  private untilReadable(): Promise<boolean> {
    const { engine, handle } = this.owner;
    return new Promise((resolve) => {
      const end = (readable: boolean): void => {
        event.cancel();
        engine.deadlines.stop(silence);
        this.wake = undefined;
        resolve(readable);
      };
      const event = new OneEvent(engine.interests, handle, READABLE, () => end(true));
      const silence = deadline(() => end(false));
      engine.deadlines.start(silence, LONGEST_SILENCE);
      this.wake = () => end(false);
    });
  }
}
