import { Buffer } from 'node:buffer';
import { currentLength } from '../bytes.js';
import { Wait } from '../engine/wait.js';
import { detachedError } from '../errors.js';
import type { Payload } from '../payload.js';
import { Queue } from '../queue.js';
import type { Task } from '../seam/backend.js';
import { failureOf } from '../seam/errno.js';
import { type FileOwner, LARGEST_TRANSFER } from './file-system.js';

const MOST_UNDER_WAY = 32;
/** Neighbouring writes are copied into one, up to this many bytes. */
const LARGEST_MERGED = 128 * 1024;
/** With more changes waiting than this, a read assumes that one touches its bytes, rather than search them all. */
const MOST_SEARCHED = 64;

/** A write of `payload` at `start`, or without one a truncation there, which touches all the bytes that follow. */
class Change extends Wait<void> {
  readonly end: number;
  failure: { error: Error; barriersBefore: number } | undefined = undefined;

  constructor(
    file: FileOwner,
    readonly start: number,
    readonly payload: Payload | undefined,
  ) {
    super(file, payload ? 'write' : 'ftruncate');
    this.end = start + (payload?.length ?? Infinity);
  }
}

/** Runs once the changes before it are over. It gets the error of one that failed while it was waiting. */
type Barrier = (error?: Error) => void;

/** Adjacent changes that reach the file system as one. */
interface Run {
  readonly changes: Change[];
  readonly start: number;
  end: number;
}

/** A file's writes and truncations. Those that touch the same bytes happen in call order, and the others together. */
export class Changes implements Task {
  scheduled = false;
  /** Changes and barriers in call order, from the oldest change that is not over. */
  private readonly history = new Queue<Change | Barrier>();
  private readonly notStarted = new Queue<Change>();
  private readonly underWay: Run[] = [];
  private barriersMade = 0;
  private barriersPassed = 0;
  /** Of the failures that have left the history, the one that came last. */
  private failure: Change['failure'] = undefined;

  constructor(private readonly file: FileOwner) {}

  get busy(): boolean {
    return this.history.length > 0;
  }

  /** Writes `payload` at `start`, or truncates there. It starts when the turn ends, with its neighbours. */
  add(start: number, payload?: Payload): Promise<void> {
    const change = new Change(this.file, start, payload);
    this.history.push(change);
    this.notStarted.push(change);
    // An 'exit' listener's turn has no end.
    if (this.file.engine.exiting) this.makeAtExit(change);
    else this.file.engine.turns.schedule(this);
    return change.promise;
  }

  afterEarlier(barrier: Barrier): void {
    this.barriersMade++;
    this.history.push(barrier);
    this.passBarriers();
  }

  /** Whether a change that is not over may alter the bytes from `start` to `end`. */
  mayTouch(start: number, end: number): boolean {
    if (this.history.length > MOST_SEARCHED) return true;
    for (const each of this.history) if (each instanceof Change && each.start < end && start < each.end) return true;
    return false;
  }

  flush(): void {
    const { files, descriptor } = this.file;
    while (this.underWay.length < MOST_UNDER_WAY && this.mayStart(this.notStarted.first)) {
      const run = this.takeRun();
      const parts = run.changes.map(({ payload }) => payload?.bytes as Uint8Array);
      if (parts[0]) {
        this.writeFrom(run, parts.length > 1 ? Buffer.concat(parts) : parts[0], run.start);
        continue;
      }
      files.truncate(descriptor, run.start, (result) =>
        result < 0 ? this.finish(run, run.start, this.file.errorOf(result, 'ftruncate')) : this.finish(run, run.end),
      );
    }
  }

  /** Makes every change that is not over, at once. Those under way are repeated, since the exit may cancel them. */
  flushAtExit(): void {
    for (const each of this.history) if (each instanceof Change && !each.settled) this.makeAtExit(each);
  }

  private makeAtExit({ start, payload }: Change): void {
    try {
      this.file.files.changeAtExit?.(this.file.descriptor, start, payload?.bytes);
    } catch (error) {
      // No promise will be looked at again.
      console.error(error);
    }
  }

  /** A truncation runs alone, and a write beside those that touch other bytes. */
  private mayStart(change: Change | undefined): change is Change {
    if (change?.payload === undefined) return change !== undefined && this.underWay.length === 0;
    return this.underWay.every((run) => run.end !== Infinity && (run.end <= change.start || change.end <= run.start));
  }

  /** Takes the first change, and the writes that carry on where it ends. */
  private takeRun(): Run {
    const { notStarted } = this;
    const first = notStarted.shift() as Change;
    const run: Run = { changes: [first], start: first.start, end: first.end };
    for (let next = notStarted.first; first.payload?.isIntact && next?.payload?.isIntact; next = notStarted.first) {
      if (next.start !== run.end || next.end - run.start > LARGEST_MERGED || !this.mayStart(next)) break;
      run.changes.push(notStarted.shift() as Change);
      run.end = next.end;
    }
    this.underWay.push(run);
    return run;
  }

  private writeFrom(run: Run, bytes: Uint8Array, position: number): void {
    const { file } = this;
    if (currentLength(bytes) < run.end - run.start) {
      this.finish(run, position, detachedError('write'));
      return;
    }
    const offset = position - run.start;
    const part = bytes.subarray(offset, offset + Math.min(run.end - position, LARGEST_TRANSFER));
    file.files.write(file.descriptor, part, position, (result) => {
      // A device that takes nothing would be asked for ever.
      if (result <= 0) this.finish(run, position, file.errorOf(result || failureOf('ENOSPC'), 'write'));
      else if (position + result < run.end) this.writeFrom(run, bytes, position + result);
      else this.finish(run, run.end);
    });
  }

  /** Ends a run that got as far as `reached`. `error` is why it got no further. */
  private finish(run: Run, reached: number, error?: Error): void {
    const { engine } = this.file;
    this.underWay.splice(this.underWay.indexOf(run), 1);
    for (const change of run.changes) {
      change.payload?.release();
      if (error && change.end > reached) {
        change.failure = { error, barriersBefore: this.barriersMade };
        change.reject(error);
      } else {
        if (change.payload) engine.counters.fileWrites++;
        change.resolve();
      }
    }
    this.passBarriers();
    if (this.notStarted.length > 0) engine.turns.schedule(this);
  }

  private passBarriers(): void {
    const { history } = this;
    for (let next = history.first; next && !(next instanceof Change && !next.settled); next = history.first) {
      history.shift();
      const failedFor = this.failure?.barriersBefore ?? 0;
      if (!(next instanceof Change)) next(this.barriersPassed++ < failedFor ? this.failure?.error : undefined);
      else if (next.failure && next.failure.barriersBefore > failedFor) this.failure = next.failure;
    }
  }
}
