import type { CodedError, Options } from '../../api/common.js';
import type { WriteData } from '../../api/socket.js';
import { offer } from '../../engine/followers.js';
import type { Task } from '../../engine/turns.js';
import { detachedError, systemError } from '../../errors.js';
import { type Failure, type Result, WOULD_BLOCK } from '../../seam/errno.js';
import { IN_FLIGHT } from '../../seam/proactor.js';
import type { Stream } from '../stream.js';
import { Completion } from './completion.js';
import { Entry, type Job } from './entry.js';
import { gathered } from './gather.js';
import { addToRun, LARGEST_IN_RUN } from './runs.js';

/** What one flush may send, so that a fast peer cannot keep the loop to itself. */
const MOST_PER_FLUSH = 2 * 1024 * 1024;

/** `sending`: the channel has taken bytes. `blocked`: it has taken none, and will say when to try again. */
type WriteState = 'idle' | 'sending' | 'blocked';

/** A write with options of its own. */
class GuardedWrite extends Completion {
  first: Entry | undefined = undefined;

  override abandon(error: CodedError): void {
    this.owner.writer.withdraw(this.first as Entry, error);
    this.reject(error);
  }
}

/** A socket's write side: one queue, of which as much as possible leaves in one send at the end of the turn. */
export class Writer implements Task {
  scheduled = false;
  queuedBytes = 0;
  /** Why no later write can succeed, without leaving a hole in the stream. */
  failure: Error | undefined = undefined;
  /** Set by the first `shutdown`. */
  shutdown: Promise<void> | undefined = undefined;
  private state: WriteState = 'idle';
  private head: Entry | undefined = undefined;
  private tail: Entry | undefined = undefined;
  /** The completion that writes without options share until the next flush. */
  private shared: Completion | undefined = undefined;
  private runningJob: Job | undefined = undefined;
  /** How many bytes the channel was offered, while `sending`. */
  private offered = 0;
  private withdrawalsUntilSweep = 0;

  constructor(private readonly stream: Stream) {}

  get isEmpty(): boolean {
    return this.head === undefined;
  }

  /** The error that refuses `length` more bytes, if there is one. */
  refusal(syscall: string, length: number): Error | undefined {
    const { stream } = this;
    const isSound = this.failure === undefined && stream.failure === undefined && this.shutdown === undefined;
    return isSound && this.queuedBytes + length <= stream.maxQueuedBytes ? undefined : this.refuse(syscall, length);
  }

  /** Queues `data`, which is `length` bytes long and has met no `refusal`. */
  write(data: WriteData, length: number, options: Options | undefined): Promise<void> {
    this.stream.engine.counters.writes++;
    this.queuedBytes += length;
    const { shared } = this;
    // Not while the peer is slow: each run that waits keeps a whole block alive.
    const joinsRun = shared !== undefined && options === undefined && length <= LARGEST_IN_RUN && this.state === 'idle';
    if (!joinsRun || Array.isArray(data)) return offer(this.queue(data, length, options));
    const entry = addToRun(this.tail as Entry, data as Uint8Array | string, length, shared);
    if (entry !== undefined) this.append(entry, shared);
    return offer(shared);
  }

  enqueue(job: Job): Entry {
    const entry = new Entry(undefined, 0, undefined);
    entry.job = job;
    return this.append(entry);
  }

  /** Lets the running job send bytes, ahead of all that waits behind it. */
  sendForJob(bytes: Uint8Array, completion: Completion): void {
    const entry = new Entry(bytes, bytes.length, completion);
    entry.next = this.head;
    this.head = entry;
    this.queuedBytes += bytes.length;
    this.stream.engine.turns.schedule(this);
  }

  finishJob(job: Job): void {
    if (this.runningJob !== job) return;
    this.runningJob = undefined;
    (this.head as Entry).job = undefined;
    this.advance(0);
    if (this.head) this.stream.engine.turns.schedule(this);
  }

  /** Takes back the write or job that starts at `first`. If it has begun, all that is left is to fail with `error`. */
  withdraw(first: Entry, error: Error): void {
    if (this.hasStarted(first)) {
      this.fail(error);
      return;
    }
    let entry: Entry | undefined = first;
    do {
      this.queuedBytes -= entry.end;
      entry.data = undefined;
      entry.job = undefined;
      entry.end = 0;
      entry = entry.next;
    } while (first.completion && entry?.completion === first.completion);
    if (--this.withdrawalsUntilSweep <= 0) this.sweep();
    this.stream.engine.turns.schedule(this);
  }

  /** Rejects all that is queued. It is sticky only if something was, since otherwise no write has failed. */
  fail(error: Error): void {
    if (this.head === undefined) return;
    this.failure ??= error;
    this.drop(error);
  }

  /** Rejects all that is queued, because nobody wants it sent. */
  drop(error: Error): void {
    let entry = this.head;
    this.head = this.tail = this.shared = this.runningJob = undefined;
    this.queuedBytes = 0;
    for (; entry; entry = entry.next) {
      entry.completion?.reject(error);
      entry.job?.cancel(error);
    }
    this.stream.readinessChanged();
  }

  /** Writes past the queue, which must be empty: the count, or `null` if there is no room. */
  writeNow(bytes: Uint8Array, length: number): number | null {
    const { stream } = this;
    const result = length === 0 ? 0 : stream.engine.system.write(stream.handle, bytes, 0, length);
    if (result === WOULD_BLOCK) return null;
    if (result < 0) throw this.failWith(result, 'write');
    stream.engine.counters.writes++;
    stream.engine.counters.sends++;
    stream.countWritten(result);
    return result;
  }

  /** The kernel has refused a write. Gives the error. */
  failWith(result: Failure, syscall: string): Error {
    const error = this.stream.writeErrorOf(result, syscall);
    this.failure ??= error;
    this.fail(error);
    return error;
  }

  flush(): void {
    this.shared = undefined;
    const { stream } = this;
    const limit = stream.bytesWritten + MOST_PER_FLUSH;
    for (let head = this.head; head !== undefined; head = this.head) {
      if (head.end === head.start && head.job === undefined) this.advance(0);
      else if (this.state !== 'idle') return;
      else if (head.job !== undefined) {
        if (!this.startJob(head.job)) return;
      } else if (stream.bytesWritten < limit) this.send(head);
      else break;
    }
    this.carryOn();
  }

  /** Sends what the kernel takes at once. A send that is only waiting for room is tried again. */
  flushAtExit(): void {
    for (let before = -1; before !== this.stream.bytesWritten && this.head; ) {
      before = this.stream.bytesWritten;
      if (this.state === 'blocked') this.state = 'idle';
      this.flush();
      this.stream.engine.submit(false);
    }
  }

  /** The channel's answer to a send that did not finish at once. */
  sent(result: Result): void {
    this.state = 'idle';
    this.record(result);
    this.carryOn();
  }

  private refuse(syscall: string, length: number): Error | undefined {
    const { stream } = this;
    this.failure ??= stream.failure;
    if (this.failure !== undefined) return this.failure;
    if (this.shutdown) return systemError('EPIPE', syscall, undefined, 'the write side has been shut down');
    if (length === 0) return undefined;
    const reason = `more than maxQueuedBytes (${stream.maxQueuedBytes}) would be queued`;
    this.failure = systemError('ENOBUFS', syscall, undefined, reason);
    return this.failure;
  }

  private queue(data: WriteData, length: number, options: Options | undefined): Completion {
    if (options !== undefined) {
      const guarded = new GuardedWrite(this.stream, 'write', options);
      guarded.first = this.appendData(data, length, guarded);
      return guarded;
    }
    const completion = this.shared ?? new Completion(this.stream, 'write');
    this.appendData(data, length, completion);
    this.shared = completion;
    return completion;
  }

  /** Comes back for what is left. If there is nothing left to remember either, an idle socket needs no writer. */
  private carryOn(): void {
    if (this.head !== undefined) this.stream.engine.turns.schedule(this);
    else if (this.state === 'idle' && !this.failure && !this.shutdown) this.stream.retire(this);
  }

  private send(head: Entry): void {
    if (!gathered.fill(head)) {
      this.fail(detachedError('write'));
      return;
    }
    this.stream.engine.counters.sends++;
    this.offered = gathered.length;
    const result = this.stream.channel().send(gathered.bytes, gathered.start, gathered.length);
    gathered.clear();
    if (result === IN_FLIGHT) this.state = 'sending';
    else if (result === WOULD_BLOCK) this.state = 'blocked';
    else this.record(result);
  }

  private record(result: Result): void {
    if (result < 0) {
      this.failWith(result, 'write');
    } else if (result > 0) {
      this.stream.countWritten(result);
      if (this.head === undefined) return;
      this.queuedBytes -= result;
      this.advance(result);
    }
  }

  /** Counts `count` bytes as sent, and settles the writes that they finish. */
  private advance(count: number): void {
    let left = count;
    for (let entry = this.head; entry !== undefined && entry.job === undefined; entry = this.head) {
      const rest = entry.end - entry.start;
      if (left < rest) {
        entry.start += left;
        return;
      }
      left -= rest;
      entry.start = entry.end;
      const { next, completion } = entry;
      this.head = next;
      if (next === undefined) this.tail = undefined;
      if (completion === undefined || next?.completion === completion) continue;
      if (completion === this.shared) this.shared = undefined;
      completion.resolve();
    }
    if (this.head === undefined) this.stream.readinessChanged();
  }

  /** Gives whether the job is over already. */
  private startJob(job: Job): boolean {
    if (this.runningJob === job) return false;
    this.runningJob = job;
    job.run();
    return this.runningJob !== job;
  }

  /** Unlinks withdrawn entries, which would pile up behind a stalled peer. It runs rarely enough to stay linear. */
  private sweep(): void {
    let kept = this.head as Entry;
    let count = 0;
    for (let entry = kept.next; entry; entry = entry.next) {
      if (entry.data === undefined && entry.job === undefined && entry.completion?.settled !== false) continue;
      kept.next = entry;
      kept = entry;
      count++;
    }
    kept.next = undefined;
    this.tail = kept;
    this.withdrawalsUntilSweep = count >> 1;
  }

  private hasStarted(first: Entry): boolean {
    if (first.job) return this.runningJob === first.job;
    if (first.start > 0) return true;
    let before = 0;
    for (let entry = this.head; this.state === 'sending' && entry && before < this.offered; entry = entry.next) {
      if (entry === first) return true;
      before += entry.end - entry.start;
    }
    return false;
  }

  /** Gives the first entry, which has bytes if any has. */
  private appendData(data: WriteData, length: number, completion: Completion): Entry {
    if (!Array.isArray(data)) return this.append(new Entry(data as Uint8Array | string, length, completion));
    let first: Entry | undefined;
    for (const part of data as Uint8Array[]) {
      if (part.length === 0) continue;
      const entry = this.append(new Entry(part, part.length, completion));
      first ??= entry;
    }
    return first ?? this.append(new Entry(undefined, 0, completion));
  }

  private append(entry: Entry, shared?: Completion): Entry {
    this.shared = shared;
    if (this.tail === undefined) this.head = entry;
    else this.tail.next = entry;
    this.tail = entry;
    this.stream.engine.turns.schedule(this);
    return entry;
  }
}
