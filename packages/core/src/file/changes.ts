import { currentLength } from '../bytes.js';
import type { LoopResource } from '../engine/resource.js';
import { Wait } from '../engine/wait.js';
import { detachedError } from '../errors.js';
import { Queue } from '../queue.js';
import type { Task } from '../seam/backend.js';
import { type Failure, failureOf } from '../seam/errno.js';
import type { FileSystem } from '../seam/files.js';
import type { Handle } from '../seam/system.js';
import { LARGEST_TRANSFER } from './file-system.js';

const MOST_UNDER_WAY = 32;
/** Neighbouring writes are copied into one, up to this many bytes. */
const LARGEST_MERGED = 128 * 1024;

/** A file, as its changes see it. */
export interface ChangeTarget extends LoopResource {
  errorOf(failure: Failure, syscall: string): Error;
}

/** A write of `bytes` at `start`, or without them a truncation there, which touches all that follows. */
interface Change {
  readonly number: number;
  readonly start: number;
  readonly end: number;
  readonly bytes: Uint8Array | undefined;
  readonly wait: Wait<void>;
}

/** Changes that reach the file system as one. */
interface Run {
  readonly changes: [Change, ...Change[]];
  readonly start: number;
  end: number;
}

/** Something that waits for the changes made before it. */
interface Barrier {
  readonly before: number;
  readonly pass: (error: Error | undefined) => void;
  error?: Error;
}

function isIntact({ bytes, start, end }: Change): boolean {
  return bytes !== undefined && currentLength(bytes) === end - start;
}

function merge({ changes }: Run): Uint8Array {
  return Buffer.concat(changes.map(({ bytes }) => bytes as Uint8Array));
}

/** A file's writes and truncations. Those that touch the same bytes happen in call order, and the others together. */
export class Changes implements Task {
  scheduled = false;
  private made = 0;
  /** Whether writes have been coming together, so that the next should wait for the end of the turn. */
  private merging = false;
  private readonly queued = new Queue<Change>();
  /** Oldest first. */
  private readonly underWay: Run[] = [];
  private readonly barriers = new Queue<Barrier>();

  constructor(
    private readonly file: ChangeTarget,
    private readonly files: FileSystem,
    private readonly handle: Handle,
  ) {}

  get busy(): boolean {
    return this.oldestUnfinished() < this.made;
  }

  /** `hasCompany` says that its neighbours are about to be written too. */
  write(bytes: Uint8Array, position: number, hasCompany = false): Promise<void> {
    if (bytes.length === 0) return Promise.resolve();
    this.merging ||= hasCompany;
    return this.add('write', position, position + bytes.length, bytes);
  }

  truncate(length: number): Promise<void> {
    return this.add('ftruncate', length, Infinity, undefined);
  }

  /** Calls `pass` once the changes made so far are over, with the error of one that failed meanwhile. */
  afterEarlier(pass: Barrier['pass']): void {
    if (this.busy) this.barriers.push({ before: this.made, pass });
    else pass(undefined);
  }

  flush(): void {
    const { queued, underWay } = this;
    for (
      let next = queued.first;
      next && underWay.length < MOST_UNDER_WAY && this.mayStart(next);
      next = queued.first
    ) {
      const run = this.takeRun();
      if (next.bytes === undefined) {
        this.files.truncate(this.handle, run.start, (result) =>
          result < 0 ? this.finish(run, run.start, this.file.errorOf(result, 'ftruncate')) : this.finish(run, run.end),
        );
      } else {
        this.writeFrom(run, run.changes.length === 1 ? next.bytes : merge(run), run.start);
      }
    }
  }

  private add(syscall: string, start: number, end: number, bytes: Uint8Array | undefined): Promise<void> {
    const wait = new Wait<void>(this.file, syscall);
    const isAlone = !this.merging && !this.busy;
    this.queued.push({ number: this.made++, start, end, bytes, wait });
    if (isAlone) this.flush();
    else this.file.engine.turns.schedule(this);
    return wait.promise;
  }

  private oldestUnfinished(): number {
    return (this.underWay[0]?.changes[0] ?? this.queued.first)?.number ?? this.made;
  }

  private mayStart({ bytes, start, end }: Change): boolean {
    if (bytes === undefined) return this.underWay.length === 0;
    return this.underWay.every((run) => run.end !== Infinity && (run.end <= start || end <= run.start));
  }

  /** Takes the first change, and the writes that carry on where it ends. */
  private takeRun(): Run {
    const { queued } = this;
    const first = queued.shift() as Change;
    const run: Run = { changes: [first], start: first.start, end: first.end };
    for (let next = queued.first; next?.start === run.end; next = queued.first) {
      if (next.end - run.start > LARGEST_MERGED || !isIntact(first) || !isIntact(next) || !this.mayStart(next)) break;
      run.changes.push(queued.shift() as Change);
      run.end = next.end;
    }
    this.merging = run.changes.length > 1;
    this.underWay.push(run);
    return run;
  }

  private writeFrom(run: Run, bytes: Uint8Array, position: number): void {
    if (currentLength(bytes) < run.end - run.start) {
      this.finish(run, position, detachedError('write'));
      return;
    }
    const offset = position - run.start;
    const part = bytes.subarray(offset, offset + Math.min(run.end - position, LARGEST_TRANSFER));
    this.files.write(this.handle, part, position, (result) => {
      // A device that takes nothing would be asked for ever.
      if (result <= 0) this.finish(run, position, this.file.errorOf(result || failureOf('ENOSPC'), 'write'));
      else if (position + result < run.end) this.writeFrom(run, bytes, position + result);
      else this.finish(run, run.end);
    });
  }

  /** Ends a run that got as far as `reached`. `error` is why it got no further. */
  private finish(run: Run, reached: number, error?: Error): void {
    const { barriers, file } = this;
    this.underWay.splice(this.underWay.indexOf(run), 1);
    let firstFailed = Infinity;
    for (const { number, end, bytes, wait } of run.changes) {
      if (end > reached) {
        firstFailed = Math.min(firstFailed, number);
        wait.reject(error);
      } else {
        if (bytes) file.engine.counters.fileWrites++;
        wait.resolve();
      }
    }
    if (error) for (const barrier of barriers) if (barrier.before > firstFailed) barrier.error ??= error;

    const oldest = this.oldestUnfinished();
    for (let next = barriers.first; next && next.before <= oldest; next = barriers.first) {
      barriers.shift();
      next.pass(next.error);
    }
    if (this.queued.length > 0) file.engine.turns.schedule(this);
  }
}
