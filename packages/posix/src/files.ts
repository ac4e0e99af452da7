import { constants, fstatSync } from 'node:fs';
import { release } from 'node:os';
import {
  CURRENT_POSITION,
  type Done,
  failureOf,
  type Handle,
  type Result,
  ThreadPoolFiles,
  WOULD_BLOCK,
} from '@anyloop/core';
import { type PosixAddon, posixAddon } from './addon.js';

/** The calls of native/files.cc that every system has. */
interface FileCalls {
  closeInBackground(file: number, onClosed: () => void): Result;
  clearNonBlocking(file: number): Result;
}

/** Those that only Linux has. */
interface LinuxFileCalls {
  readAt(file: number, bytes: Uint8Array, start: number, length: number, position: number, mayWait: boolean): Result;
  seals(file: number): Result;
  tryLease(file: number): Result;
}

/** What a file system, a kernel or a sandbox says when it cannot promise not to wait. */
const REFUSALS = new Set(['ENOTSUP', 'ENOSYS', 'EINVAL', 'EPERM'].map(failureOf));

/** Node and Deno close the files that a worker's node:fs has opened when the worker ends. */
const FS_LEAKS_FILES = 'bun' in process.versions;

/** The files that this thread's loops have open for writing, and the identity of each once it has been asked for. */
const writable = new Map<Handle, string | undefined>();

function identityOf(file: Handle): string {
  const { dev, ino } = fstatSync(file, { bigint: true });
  return `${dev}:${ino}`;
}

function isWrittenByThisThread(file: Handle): boolean {
  if (writable.size === 0) return false;
  const wanted = identityOf(file);
  for (const [other, known] of writable) {
    const identity = known ?? identityOf(other);
    writable.set(other, identity);
    if (identity === wanted) return true;
  }
  return false;
}

/** Files on any Unix: on the thread pool, except that Linux can read what is cached without it. */
export class PosixFiles extends ThreadPoolFiles {
  private readonly posix: PosixAddon & FileCalls & Partial<LinuxFileCalls>;
  private readonly calls: LinuxFileCalls | undefined;
  /** The open files that refuse `RWF_NOWAIT`, and whether each lives in memory and so has no disk to wait for. */
  private readonly refusing = new Map<Handle, { inMemory: boolean }>();

  constructor(backend: string) {
    super();
    const addon = posixAddon(backend);
    this.posix = addon as PosixAddon & FileCalls;
    // On these two kernels such a read can report the end of the file too early; see preadv2(2).
    if ('readAt' in addon && !/^5\.(9|10)\./.test(release())) this.calls = addon as PosixAddon & LinuxFileCalls;
  }

  override open(path: string, flags: number, mode: number, done: Done): void {
    super.open(path, flags, mode, (file, refusal) => {
      if (file >= 0) {
        if (FS_LEAKS_FILES) this.posix.adopt(file);
        if (flags & (constants.O_WRONLY | constants.O_RDWR)) writable.set(file, undefined);
        // The flag was only for the open itself. With it, io_uring would refuse to wait for the disk.
        if ((flags & constants.O_NONBLOCK) === 0) this.posix.clearNonBlocking(file);
      }
      done(file, refusal);
    });
  }

  hasWriters(file: Handle): boolean {
    const result = this.posix.tryLease?.(file);
    if (result === 0 || result === WOULD_BLOCK) return result === WOULD_BLOCK;
    // Only a file's owner gets a lease, and not on every file system.
    return isWrittenByThisThread(file);
  }

  tryRead(file: Handle, bytes: Uint8Array, start: number, length: number, position: number): Result {
    const { calls, refusing } = this;
    const refusal = refusing.size === 0 ? undefined : refusing.get(file);
    if (calls === undefined || refusal?.inMemory === false) return WOULD_BLOCK;
    const result = calls.readAt(file, bytes, start, length, position, refusal !== undefined);
    if (result >= 0 || !REFUSALS.has(result)) return result;
    // An adopted descriptor is not closed through here, so nothing may be remembered of it.
    if (position === CURRENT_POSITION) return WOULD_BLOCK;
    refusing.set(file, { inMemory: refusal === undefined && calls.seals(file) >= 0 });
    return this.tryRead(file, bytes, start, length, position);
  }

  /** Whether the file can be read and written at a position, as a FIFO cannot. An empty read finds out without I/O. */
  protected hasPositions(file: Handle): boolean {
    const { readAt } = this.posix as Partial<LinuxFileCalls>;
    return readAt?.(file, new Uint8Array(0), 0, 0, 0, true) !== failureOf('ESPIPE');
  }

  override close(file: Handle, done: Done): void {
    this.refusing.delete(file);
    writable.delete(file);
    if (FS_LEAKS_FILES) this.posix.disown(file);
    // It is the last close that may wait for the disk, and the addon's cannot be cancelled. So that one is left to it.
    const copy = this.closesOnThisThread ? this.posix.duplicate(file) : -1;
    if (copy < 0) {
      super.close(file, done);
      return;
    }
    const first = new Promise<Result>((resolve) => super.close(file, resolve));
    const finish = (): void => void first.then(done);
    if (this.posix.closeInBackground(copy, finish) < 0) finish();
  }
}
