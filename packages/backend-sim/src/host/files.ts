import { constants } from 'node:fs';
import {
  type Done,
  type Failure,
  type FileStat,
  type FileSystem,
  failureOf,
  type Handle,
  type ReadDone,
  type Result,
  WOULD_BLOCK,
} from '@anyloop/core';
import type { Inode } from '../disk/inode.js';
import { copyOf } from '../engine/queues.js';
import type { Range } from '../engine/random.js';
import type { Call } from './faults.js';
import { HandleTable } from './handles.js';
import type { Machine } from './machine.js';
import type { Process } from './process.js';

const { O_RDWR, O_TRUNC, O_WRONLY } = constants;
const EBADF = failureOf('EBADF');
const NO_BYTES = new Uint8Array(0);

const ACCESS_TIME: Range = { min: 0.01, max: 0.5 };
const SYNC_TIME: Range = { min: 1, max: 10 };

interface OpenFile {
  path: string;
  inode: Inode;
  readable: boolean;
  writable: boolean;
}

/**
 * A process's calls on files. Each takes a random time, so they finish out of order. A change shows from its start
 * and a sync counts only at its end, which leaves a crash the widest window.
 */
export class SimFiles implements FileSystem {
  readonly #process: Process;
  readonly #machine: Machine;
  readonly #files = new HandleTable<OpenFile>();

  constructor(process: Process) {
    this.#process = process;
    this.#machine = process.machine;
  }

  open(path: string, flags: number, mode: number, done: Done): void {
    this.#change('open', path, done, () => {
      const inode = this.#machine.disk.open(path, flags, mode);
      if (typeof inode === 'number') return inode;
      if (flags & O_TRUNC && inode.cached.size > 0) inode.change({ size: 0 }, this.#now());
      return this.#files.add({ path, inode, readable: !(flags & O_WRONLY), writable: !!(flags & (O_WRONLY | O_RDWR)) });
    });
  }

  read(handle: Handle, length: number, position: number, done: ReadDone): void {
    const file = this.#file(handle);
    const failure = this.#process.obstacle('pread') || (file.readable ? 0 : EBADF);
    this.#process.turnAfter(ACCESS_TIME, () => {
      const { cached } = file.inode;
      const result = failure || this.#machine.world.portion(Math.max(0, Math.min(length, cached.size - position)));
      const bytes = result > 0 ? cached.read(position, result) : NO_BYTES;
      this.#machine.record('read', `${file.path} at ${position}`, result, bytes);
      done(result, bytes);
    });
  }

  write(handle: Handle, bytes: Uint8Array, position: number, done: Done): void {
    const file = this.#file(handle);
    const failure = this.#process.obstacle('pwrite') || (file.writable ? 0 : EBADF);
    const result = failure || this.#machine.world.portion(bytes.length);
    if (result > 0) file.inode.change({ position, bytes: copyOf(bytes, 0, result) }, this.#now());
    if (result !== WOULD_BLOCK) {
      this.#machine.record('write', `${file.path} at ${position}`, result, bytes);
    }
    this.#finish(done, result);
  }

  sync(handle: Handle, _dataOnly: boolean, done: Done): void {
    const { path, inode } = this.#file(handle);
    const { version } = inode;
    this.#sync(path, done, (failure) => {
      if (failure) inode.tear(this.#machine.world.random, version);
      else this.#machine.disk.syncFile(inode, version);
      return failure;
    });
  }

  syncDirectory(path: string, done: Done): void {
    const { disk } = this.#machine;
    const { version } = disk;
    this.#sync(path, done, (failure) => failure || disk.syncDirectory(path, version));
  }

  stat(handle: Handle, done: Done<FileStat | Failure>): void {
    const { cached, mode, modifiedAt } = this.#file(handle).inode;
    this.#finish(done, this.#process.obstacle('stat') || { size: cached.size, mode, mtimeMs: modifiedAt });
  }

  truncate(handle: Handle, size: number, done: Done): void {
    const { path, inode, writable } = this.#file(handle);
    this.#change('truncate', `${path} to ${size}`, done, () => {
      if (!writable) return failureOf('EINVAL');
      inode.change({ size }, this.#now());
      return 0;
    });
  }

  close(handle: Handle, done: Done): void {
    const { path } = this.#files.remove(handle) as OpenFile;
    if (this.#process.isAlive) this.#finish(done, this.#process.traced('close', path, 0));
    // Only the test's own clean-up can still close a crashed host's file, and that must not hang.
    else this.#machine.world.scheduler.turnAt(this.#now(), () => done(0));
  }

  rename(from: string, to: string, done: Done): void {
    this.#change('rename', `${from} to ${to}`, done, () => this.#machine.disk.rename(from, to));
  }

  remove(path: string, done: Done): void {
    this.#change('remove', path, done, () => this.#machine.disk.remove(path));
  }

  /** The loop passes only handles that are open. */
  #file(handle: Handle): OpenFile {
    return this.#files.get(handle) as OpenFile;
  }

  #now(): number {
    return this.#machine.world.scheduler.now;
  }

  #change(call: Call, subject: string, done: Done, perform: () => Result): void {
    this.#finish(done, this.#process.traced(call, subject, this.#process.obstacle(call) || perform()));
  }

  #sync(path: string, done: Done, complete: (failure: Failure | 0) => Result): void {
    const failure = this.#process.obstacle('sync');
    this.#process.turnAfter(SYNC_TIME, () => done(this.#process.traced('synced', path, complete(failure))));
  }

  #finish<T>(done: Done<T>, result: T): void {
    this.#process.turnAfter(ACCESS_TIME, () => done(result));
  }
}
