import type { CodedError, Options } from '../../api/common.js';
import type { WriteData } from '../../api/socket.js';
import { offer } from '../../engine/followers.js';
import type { LoopResource } from '../../engine/resource.js';
import { detachedError, systemError } from '../../errors.js';
import { BLOCK_SIZE } from '../../outbox.js';
import type { Task } from '../../seam/backend.js';
import { type Channel, IN_FLIGHT, LARGEST_COPIED } from '../../seam/channel.js';
import { type Failure, type Result, WOULD_BLOCK } from '../../seam/errno.js';
import { Entry, type Job, NO_BYTES, WriteWait } from './entry.js';
import { WriteQueue } from './queue.js';

/** What one flush may send, so that a fast peer cannot keep the loop to itself. */
export const MOST_PER_FLUSH = 2 * 1024 * 1024;

/** What the write side needs of its stream. */
export interface WriterHost extends LoopResource {
  /** Gone once the stream is closed or lost, by when the queue has been emptied. */
  readonly channel: Channel | undefined;
  readonly bytesWritten: number;
  readonly maxQueuedBytes: number;
  readonly failure: CodedError | undefined;
  countWritten(count: number): void;
  /** The channel has refused a write. Gives the error. */
  writeErrorOf(failure: Failure, syscall: string): CodedError;
  /** Ends the connection because the peer does not keep up or answer. */
  giveUpOnPeer(code: string, syscall: string, reason: string): void;
  readinessChanged(): void;
  /** The writer has nothing left to do or to remember. */
  retire(writer: object): void;
}

/** A write with options of its own. */
class GuardedWrite extends WriteWait {
  first: Entry | undefined = undefined;

  constructor(
    private readonly writer: Writer,
    stream: WriterHost,
    options: Options,
  ) {
    super(stream, 'write', options);
  }

  override abandon(error: CodedError): void {
    this.writer.withdraw(this.first as Entry, error);
    this.reject(error);
  }
}

/** A socket's write side. As much of its queue as possible leaves in one send, in the turn's next round. */
export class Writer extends WriteQueue implements Task {
  scheduled = false;
  /** Why no later write can succeed, without leaving a hole in the stream. */
  failure: Error | undefined = undefined;
  /** Set by the first `shutdown`. */
  shutdown: Promise<void> | undefined = undefined;
  /** Queued bytes that `maxQueuedBytes` overlooks, because their sender waits for each piece before the next. */
  pacedBytes = 0;
  /** What `bytesWritten` will be once the bytes that `tryWrite` has queued, and so reported as written, have gone. */
  reportedWritten = 0;
  /** The wait that writes without options share until the next flush. */
  private shared: WriteWait | undefined = undefined;

  constructor(private readonly stream: WriterHost) {
    super(stream.engine.outbox);
  }

  /** Whether anything is queued, or the channel still owes an answer. */
  get isBusy(): boolean {
    return this.head !== undefined || this.state !== 'idle';
  }

  /** Whether `promise` is that of the writes which are being gathered for the next flush. */
  isGathering(promise: unknown): boolean {
    return this.shared !== undefined && this.shared.promise === promise;
  }

  /** Throws the error that refuses further writes, if there is one. */
  checkWritable(syscall: string): void {
    if ((this.failure ?? this.stream.failure ?? this.shutdown) !== undefined) throw this.refusal(syscall);
  }

  /** Queues `data`, which is `length` bytes long. Comes after `checkWritable`. */
  write(data: WriteData, length: number, options: Options | undefined): Promise<void> {
    const { shared } = this;
    this.stream.engine.counters.writes++;
    const joinsLast = shared !== undefined && options === undefined && !Array.isArray(data);
    if (joinsLast && this.extendTail(data as Uint8Array | string, length, shared)) return offer(shared);
    return this.writeAnew(data, length, options);
  }

  enqueue(job: Job): Entry {
    const entry = new Entry(NO_BYTES, 0, 0, undefined);
    entry.job = job;
    this.shared = undefined;
    this.wake();
    return this.append(entry);
  }

  /** Lets the running job send bytes, ahead of all that waits behind it. It runs again once they have gone. */
  sendForJob(bytes: Uint8Array): void {
    this.prepend(bytes);
    this.pacedBytes = bytes.length;
    this.wake();
  }

  /** Takes the result of a send, or of a call that the running job has made on the channel. Gives whether it succeeded. */
  recordResult(result: Result, syscall: string): boolean {
    this.endSend(result);
    if (result > 0) {
      this.stream.countWritten(result);
      if (this.head !== undefined && this.head.job === undefined) this.advance(result);
    } else if (result < 0 && result !== WOULD_BLOCK) {
      this.failWith(result, syscall);
    }
    return result >= 0;
  }

  /** Asks for a flush. */
  wake(): void {
    this.stream.engine.turns.schedule(this);
  }

  /** Takes back the write or job that starts at `first`. If it has begun, all that is left is to fail with `error`. */
  withdraw(first: Entry, error: Error): void {
    if (this.hasBegun(first)) this.fail(error);
    else this.remove(first);
    this.wake();
  }

  /** Rejects all that is queued. It is sticky only if something was, since otherwise no write has failed. */
  fail(error: Error): void {
    if (this.head === undefined) return;
    this.failure ??= error;
    this.clear(error);
  }

  override clear(error: Error): void {
    this.shared = undefined;
    super.clear(error);
    this.stream.readinessChanged();
  }

  /** `tryWrite`: the count, or `null` if there is no room or writes are queued. */
  writeNow(bytes: Uint8Array, length: number): number | null {
    const { stream } = this;
    const { channel, engine } = stream;
    if (this.head !== undefined || channel === undefined) return null;
    if (length === 0) return 0;
    if (!channel.trySend) {
      // The queue stands in for the kernel's buffer, and a failure shows at the next call.
      const count = Math.min(length, BLOCK_SIZE);
      this.pacedBytes = count;
      this.reportedWritten = stream.bytesWritten + count;
      this.write(count <= LARGEST_COPIED ? bytes : Buffer.from(bytes.subarray(0, count)), count, undefined);
      return count;
    }
    const result = channel.trySend(bytes, length);
    if (result === WOULD_BLOCK) return null;
    if (result < 0) throw this.failWith(result, 'write');
    engine.counters.writes++;
    engine.counters.sends++;
    stream.countWritten(result);
    return result;
  }

  flush(): void {
    this.shared = undefined;
    const { stream } = this;
    const limit = stream.bytesWritten + MOST_PER_FLUSH;
    for (let head = this.head; head !== undefined; head = this.head) {
      if (head.job === undefined && head.start === head.end) this.advance(0);
      else if (head.job?.needsNoRoom && this.state === 'blocked') this.runJob(head);
      else if (this.state !== 'idle' || stream.bytesWritten >= limit) break;
      else if (head.job === undefined) this.send();
      else if (!this.runJob(head) && this.state === 'idle') return;
    }
    if (this.state === 'idle' || this.head === undefined) this.carryOn();
    else this.enforceLimit();
  }

  /** Sends what the kernel takes at once. A send that is only waiting for room is tried again. */
  flushAtExit(): void {
    const { stream } = this;
    // A layer may need a few submissions to get one send out.
    for (let triesLeft = 3; triesLeft > 0 && this.head; triesLeft--) {
      const before = stream.bytesWritten;
      if (this.state === 'blocked') this.state = 'idle';
      this.flush();
      stream.channel?.flushAtExit?.();
      stream.engine.submit(false);
      if (stream.bytesWritten > before) triesLeft = 3;
    }
  }

  /** Sends the bytes at the front of the queue that the kernel takes at once. The next round sees to the rest. */
  sendNow(): void {
    const { stream } = this;
    for (let before = -1; stream.bytesWritten > before && stream.channel?.trySend; ) {
      if (this.state !== 'idle' || this.size === 0 || this.head?.job !== undefined) return;
      before = stream.bytesWritten;
      this.send(true);
    }
  }

  /** The channel's answer to a send that did not finish at once. */
  sent(result: Result): void {
    this.recordResult(result, 'write');
    this.carryOn();
  }

  sendStalled(): void {
    this.congested = true;
    this.wake();
  }

  private refusal(syscall: string): Error {
    this.failure ??= this.stream.failure;
    return this.failure ?? systemError('EPIPE', syscall, undefined, 'the write side has been shut down');
  }

  private writeAnew(data: WriteData, length: number, options: Options | undefined): Promise<void> {
    this.wake();
    if (options === undefined) {
      if (this.shared?.settled !== false) this.shared = new WriteWait(this.stream, 'write');
      this.addData(data, length, this.shared);
      return offer(this.shared);
    }
    const guarded = new GuardedWrite(this, this.stream, options);
    this.shared = undefined;
    guarded.first = this.addData(data, length, guarded);
    return offer(guarded);
  }

  /** Gives the first entry, which has bytes if any has. */
  private addData(data: WriteData, length: number, wait: WriteWait): Entry {
    if (!Array.isArray(data)) return this.add(data as Uint8Array | string, length, wait);
    let first: Entry | undefined;
    for (const part of data as Uint8Array[]) {
      const entry = part.length > 0 ? this.add(part, part.length, wait) : undefined;
      first ??= entry;
    }
    return first ?? this.add(NO_BYTES, 0, wait);
  }

  /** A job has begun once it has had its turn, whether it sends from inside the kernel or through the queue. */
  private runJob(entry: Entry): boolean {
    entry.begun = true;
    if (!entry.job?.run()) return false;
    entry.job = undefined;
    return true;
  }

  private send(atOnce = false): void {
    const next = this.startSend();
    if (next === undefined) {
      this.fail(detachedError('write'));
      return;
    }
    const { bytes, start, end } = next;
    const channel = this.stream.channel as Required<Channel>;
    const result = atOnce
      ? channel.trySend(bytes.subarray(start, end), end - start)
      : channel.send(bytes, start, end - start);
    this.stream.engine.counters.sends++;
    // No event follows a refusal of `trySend`, so it counts as a send of nothing.
    if (atOnce) this.recordResult(result === WOULD_BLOCK ? 0 : result, 'write');
    else if (result !== IN_FLIGHT) this.recordResult(result, 'write');
  }

  private failWith(result: Failure, syscall: string): Error {
    const error = this.stream.writeErrorOf(result, syscall);
    this.failure ??= error;
    this.fail(error);
    return error;
  }

  /** Only bytes that the kernel has refused count, so that one turn's burst to a healthy peer never does. */
  private enforceLimit(): void {
    const { maxQueuedBytes } = this.stream;
    if (!this.congested || this.size - this.pacedBytes <= maxQueuedBytes) return;
    this.stream.giveUpOnPeer('ENOBUFS', 'write', `more than maxQueuedBytes (${maxQueuedBytes}) wait for the peer`);
  }

  /** Comes back for what is left. If there is nothing left to remember either, an idle socket needs no writer. */
  private carryOn(): void {
    if (this.head !== undefined) {
      this.wake();
      return;
    }
    this.stream.readinessChanged();
    if (this.state === 'idle' && !this.failure && !this.shutdown) this.stream.retire(this);
  }
}
