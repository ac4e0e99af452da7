import fs from 'node:fs';
import type { FileStat } from '../api/file.js';
import { Scratch } from '../scratch.js';
import { type Failure, failureOf, type Result, WOULD_BLOCK } from '../seam/errno.js';
import { CURRENT_POSITION, type Done, type FileSystem, type ReadDone } from '../seam/files.js';
import type { Handle } from '../seam/system.js';

type NodeError = NodeJS.ErrnoException | null;

const { O_RDONLY, O_RDWR, O_DIRECTORY, O_NONBLOCK = 0 } = fs.constants;

/** Node takes no length that passes 32 bits. */
const LARGEST_SYNC_WRITE = 2 ** 30;

const scratch = new Scratch();

function resultOf(error: NodeError, value = 0): Result {
  if (!error) return value;
  // libuv has no name for some errors, EDQUOT among them, but passes their numbers on.
  return error.errno !== undefined && error.errno < 0 ? error.errno : failureOf(error.code ?? 'UNKNOWN');
}

/** An error without a number, such as a denial by Node's permission model, is passed on as it is. */
function answering(done: Done): (error: NodeError, value?: number) => void {
  return (error, value) => done(resultOf(error, value), error && error.errno === undefined ? error : undefined);
}

function offsetOf(position: number): number | null {
  return position === CURRENT_POSITION ? null : position;
}

/** Files on Node's thread pool, for a driver that has none of its own, or to extend. A handle is the descriptor. */
export class ThreadPoolFiles implements FileSystem {
  /** A worker that is terminated cancels the closes that the pool has not started, and their files stay open for good. */
  protected get closesOnThisThread(): boolean {
    return !(require('node:worker_threads') as typeof import('node:worker_threads')).isMainThread;
  }

  open(path: string, flags: number, mode: number, done: Done): void {
    // Node closes what a worker has opened this way when the worker ends.
    const open = (bits: number, then: Done) => fs.open(path, bits, mode, answering(then));
    // Without O_NONBLOCK, a FIFO would hold a thread of the pool until its other end is opened, perhaps for ever.
    open(flags | O_NONBLOCK, (file, refusal) => {
      // Only a regular file answers so, while the kernel takes back another process's lease, which has a time limit.
      if (file === WOULD_BLOCK) open(flags, done);
      else done(file, refusal);
    });
  }

  read(file: Handle, length: number, position: number, done: ReadDone): void {
    const bytes = scratch.take(length);
    fs.read(file, bytes, 0, length, offsetOf(position), (error, count) => {
      done(resultOf(error, count), bytes);
      scratch.give(bytes);
    });
  }

  write(file: Handle, bytes: Uint8Array, position: number, done: Done): void {
    const copy = scratch.take(bytes.length);
    copy.set(bytes);
    fs.write(file, copy, 0, bytes.length, offsetOf(position), (error, count) => {
      scratch.give(copy);
      done(resultOf(error, count));
    });
  }

  sync(file: Handle, dataOnly: boolean, done: Done): void {
    (dataOnly ? fs.fdatasync : fs.fsync)(file, answering(done));
  }

  stat(file: Handle, done: Done<FileStat | Failure>): void {
    fs.fstat(file, (error, stats) =>
      done(error ? resultOf(error) : { size: stats.size, mode: stats.mode, mtimeMs: stats.mtimeMs }),
    );
  }

  truncate(file: Handle, length: number, done: Done): void {
    fs.ftruncate(file, length, answering(done));
  }

  close(file: Handle, done: Done): void {
    if (!this.closesOnThisThread) {
      fs.close(file, answering(done));
      return;
    }
    let result = 0;
    try {
      fs.closeSync(file);
    } catch (error) {
      result = resultOf(error as NodeError);
    }
    Promise.resolve(result).then(done);
  }

  rename(from: string, to: string, done: Done): void {
    fs.rename(from, to, answering(done));
  }

  remove(path: string, done: Done): void {
    fs.unlink(path, answering(done));
  }

  syncDirectory(path: string, done: Done): void {
    // Windows has no O_DIRECTORY, and flushes only what is open for writing.
    fs.open(path, O_DIRECTORY === undefined ? O_RDWR : O_RDONLY | O_DIRECTORY, (openError, fd) => {
      if (openError) answering(done)(openError);
      else fs.fsync(fd, (syncError) => this.close(fd, () => answering(done)(syncError)));
    });
  }

  changeAtExit(file: Handle, position: number, bytes?: Uint8Array): void {
    if (bytes === undefined) fs.ftruncateSync(file, position);
    for (let at = 0; bytes && at < bytes.length; ) {
      at += fs.writeSync(file, bytes, at, Math.min(bytes.length - at, LARGEST_SYNC_WRITE), position + at);
    }
  }
}
