import type { FileStat } from '../api/file.js';
import type { Failure, Result } from './errno.js';
import type { Handle } from './system.js';

/** The position that means "where the descriptor's own offset is", for a file adopted as a stream. */
export const CURRENT_POSITION = -1;

/**
 * Gets an operation's outcome, once, and never before the call that started it has returned. A failure that is the
 * runtime's refusal, and not the system's, comes with the runtime's own error, which the caller then gets.
 */
export type Done<T = Result> = (result: T, refusal?: Error) => void;

/** Gets a read's count or failure. The bytes start at index 0, and are lent only for the call. */
export type ReadDone = (result: Result, bytes: Uint8Array) => void;

/**
 * Files, which never block the thread. The loop orders operations and repeats short ones.
 * File handles are numbered apart from stream handles, except that an adopted `file` stream's handle is both.
 */
export interface FileSystem {
  /** `flags` are made of `fs.constants`. */
  open(path: string, flags: number, mode: number, done: Done): void;
  /** Reads what is cached without waiting: the count, 0 at the end, or `WOULD_BLOCK`. */
  tryRead?(file: Handle, bytes: Uint8Array, start: number, length: number, position: number): Result;
  read(file: Handle, length: number, position: number, done: ReadDone): void;
  /** `bytes` are lent only for the call. The count may be short. */
  write(file: Handle, bytes: Uint8Array, position: number, done: Done): void;
  sync(file: Handle, dataOnly: boolean, done: Done): void;
  stat(file: Handle, done: Done<FileStat | Failure>): void;
  truncate(file: Handle, length: number, done: Done): void;
  /** Called once nothing is under way on the file. */
  close(file: Handle, done: Done): void;
  rename(from: string, to: string, done: Done): void;
  remove(path: string, done: Done): void;
  syncDirectory(path: string, done: Done): void;
  /** Whether anyone is known to have the file open for writing. Without it, `sendFile` always copies. */
  hasWriters?(file: Handle): boolean;
  /** Writes, or without `bytes` truncates, before it returns. It is used only once the process is leaving. */
  changeAtExit?(file: Handle, position: number, bytes?: Uint8Array): void;
}
