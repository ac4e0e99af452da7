import type { Options } from '../api/common.js';
import { copyBytes, currentLength } from '../bytes.js';
import type { Engine } from '../engine/engine.js';
import { GroupedWait } from '../engine/wait.js';
import { detachedError } from '../errors.js';
import { Queue } from '../queue.js';
import { type Result, WOULD_BLOCK } from '../seam/errno.js';
import { type FileOwner, LARGEST_TRANSFER } from './file-system.js';

/** Cached reads give way to timers and sockets after this many bytes, which take about a millisecond. */
const BUDGET = 4 * 1024 * 1024;
/** What a system call costs, as a number of bytes to copy. */
const CALL_COST = 4096;
/** Each read that waits for the disk ties up a buffer. */
const MOST_UNDER_WAY = 64;

/** After this many misses in a row a file counts as cold, and only one read in `COLD_PROBE` tries the cache. */
const COLD_MISSES = 8;
const COLD_PROBE = 32;

/** A read that could not finish at once. */
export class PendingRead extends GroupedWait<number> {
  readonly length: number;

  constructor(
    readonly file: FileOwner,
    readonly buffer: Uint8Array,
    readonly position: number,
    public filled: number,
    options: Options | undefined,
  ) {
    super(file.reads, file, 'read', options);
    this.length = buffer.length;
  }

  get nextLength(): number {
    return Math.min(this.length - this.filled, LARGEST_TRANSFER);
  }

  /** Whether the buffer may still be written to. */
  isWanted(): boolean {
    if (currentLength(this.buffer) < this.length) this.reject(detachedError('read'));
    return !this.settled;
  }

  advance(result: Result): void {
    if (result < 0) {
      this.reject(this.file.errorOf(result, 'read'));
      return;
    }
    this.filled += result;
    if (result > 0 && this.filled < this.length) return;
    this.file.engine.counters.fileReads++;
    this.resolve(this.filled);
  }
}

const readers = new WeakMap<Engine, FileReader>();

/** All of a loop's file reads: from the cache on this thread while the budget lasts, and otherwise from the disk. */
export class FileReader {
  private budget = BUDGET;
  private readonly overBudget = new Queue<PendingRead>();
  private readonly uncached = new Queue<PendingRead>();
  private underWay = 0;

  private constructor(private readonly engine: Engine) {}

  static of(engine: Engine): FileReader {
    if (!readers.has(engine)) readers.set(engine, new FileReader(engine));
    return readers.get(engine) as FileReader;
  }

  read(file: FileOwner, buffer: Uint8Array, position: number, options: Options | undefined): Promise<number> {
    const { length } = buffer;
    if (this.budget <= 0 || length > LARGEST_TRANSFER) {
      return this.proceed(new PendingRead(file, buffer, position, 0, options));
    }
    const result = this.tryRead(file, buffer, 0, length, position);
    if (result === length || result === 0) {
      this.engine.counters.fileReads++;
      return Promise.resolve(result);
    }
    const read = new PendingRead(file, buffer, position, Math.max(result, 0), options);
    if (result > 0) return this.proceed(read);
    this.afterTrying(read, result);
    return read.promise;
  }

  private tryRead(file: FileOwner, buffer: Uint8Array, start: number, length: number, position: number): Result {
    // A miss is not free: it starts the disk on that one range, where a batch of reads would have started it once.
    const isWorthTrying = file.misses < COLD_MISSES || file.misses % COLD_PROBE === 0;
    const result = isWorthTrying ? file.files.tryRead?.(file.descriptor, buffer, start, length, position) : undefined;
    if (result === undefined || result === WOULD_BLOCK) {
      file.misses++;
      return WOULD_BLOCK;
    }
    file.misses = 0;
    this.budget -= Math.max(result, 0) + CALL_COST;
    return result;
  }

  /** Goes on with `read` as far as the cache and the budget allow, and leaves the rest for later. */
  proceed(read: PendingRead): Promise<number> {
    while (read.isWanted()) {
      if (this.budget <= 0) {
        if (this.overBudget.length === 0) this.engine.clock.defer(this.renewBudget);
        this.overBudget.push(read);
        break;
      }
      const result = this.tryRead(read.file, read.buffer, read.filled, read.nextLength, read.position + read.filled);
      this.afterTrying(read, result);
      if (result === WOULD_BLOCK) break;
    }
    return read.promise;
  }

  private afterTrying(read: PendingRead, result: Result): void {
    if (result !== WOULD_BLOCK) read.advance(result);
    else if (this.underWay < MOST_UNDER_WAY) this.readFromDisk(read);
    else this.uncached.push(read);
  }

  private readonly renewBudget = (): void => {
    const { overBudget } = this;
    this.budget = BUDGET;
    for (let waiting = overBudget.length; waiting > 0 && this.budget > 0; waiting--) {
      // It leaves the queue last, so that a long read that rejoins it does not ask for a second renewal.
      this.proceed(overBudget.first as PendingRead);
      overBudget.shift();
    }
    if (overBudget.length > 0) this.engine.clock.defer(this.renewBudget);
  };

  private readFromDisk(read: PendingRead): void {
    const { file } = read;
    this.underWay++;
    file.pin();
    file.files.read(file.descriptor, read.nextLength, read.position + read.filled, (result, bytes) => {
      if (read.isWanted()) {
        if (result > 0) copyBytes(bytes, 0, result, read.buffer, read.filled);
        read.advance(result);
      }
      this.underWay--;
      file.unpin();
      while (this.underWay < MOST_UNDER_WAY && this.uncached.length > 0) {
        const next = this.uncached.shift() as PendingRead;
        if (next.isWanted()) this.readFromDisk(next);
      }
      this.proceed(read);
    });
  }
}
