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

/** The call of native/files.cc that every system has. */
interface BackgroundClose {
  closeInBackground(file: number, onClosed: () => void): Result;
}

/** Those that only Linux has. */
interface FileCalls {
  readAt(file: number, bytes: Uint8Array, start: number, length: number, position: number, mayWait: boolean): Result;
  seals(file: number): Result;
}

/** What a file system, a kernel or a sandbox says when it cannot promise not to wait. */
const REFUSALS = new Set(['ENOTSUP', 'ENOSYS', 'EINVAL', 'EPERM'].map(failureOf));

/** Node and Deno close the files that a worker's node:fs has opened when the worker ends. */
const FS_LEAKS_FILES = 'bun' in process.versions;

/** Files on any Unix: on the thread pool, except that Linux can read what is cached without it. */
export class PosixFiles extends ThreadPoolFiles {
  private readonly posix: PosixAddon & BackgroundClose;
  private readonly calls: FileCalls | undefined;
  /** The open files that refuse `RWF_NOWAIT`, and whether each lives in memory and so has no disk to wait for. */
  private readonly refusing = new Map<Handle, { inMemory: boolean }>();

  constructor(backend: string) {
    super();
    const addon = posixAddon(backend);
    this.posix = addon as PosixAddon & BackgroundClose;
    // On these two kernels such a read can report the end of the file too early; see preadv2(2).
    if ('readAt' in addon && !/^5\.(9|10)\./.test(release())) this.calls = addon as PosixAddon & FileCalls;
  }

  override open(path: string, flags: number, mode: number, done: Done): void {
    super.open(path, flags, mode, (file) => {
      if (FS_LEAKS_FILES && file >= 0) this.posix.adopt(file);
      done(file);
    });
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

  override close(file: Handle, done: Done): void {
    this.refusing.delete(file);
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
