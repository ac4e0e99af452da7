import { constants } from 'node:fs';
import { type Done, type Handle, type ReadDone, ThreadPoolFiles } from '@anyloop/core';
import { addon } from '../addon.js';
import { portable } from '../errors.js';
import type { CompletionPort } from '../port/completion-port.js';

const ERROR_HANDLE_EOF = 38;

const scratch = new Uint8Array(1024 * 1024);

/**
 * Reads are overlapped, on a second handle for the file. All else stays on the thread pool, because Windows would do it
 * on the calling thread: that includes an overlapped write, whenever it goes past what has been written so far.
 */
export class OverlappedFiles extends ThreadPoolFiles {
  /** By descriptor. A file that has none is read on the thread pool too. */
  private readonly readers = new Map<Handle, Handle>();

  constructor(private readonly completionPort: CompletionPort) {
    super();
  }

  override open(path: string, flags: number, mode: number, done: Done): void {
    super.open(path, flags, mode, (fd, refusal) => {
      if (fd < 0 || flags & constants.O_WRONLY || this.completionPort.closed) done(fd, refusal);
      else this.addReader(fd, done);
    });
  }

  override read(file: Handle, length: number, position: number, done: ReadDone): void {
    const reader = this.readers.get(file);
    if (reader === undefined) {
      super.read(file, length, position, done);
      return;
    }
    this.completionPort.start(
      (portId, id) => addon.startFileRead(portId, id, reader, Math.min(length, scratch.length), position),
      (result, id) => {
        if (result >= 0) addon.takeOutput(this.completionPort.id, id, scratch);
        done(result === -ERROR_HANDLE_EOF ? 0 : portable(result), scratch);
      },
    );
  }

  override close(file: Handle, done: Done): void {
    const reader = this.readers.get(file);
    if (reader !== undefined) this.completionPort.release(reader);
    this.readers.delete(file);
    super.close(file, done);
  }

  private addReader(fd: number, done: Done): void {
    const original = addon.duplicateDescriptor(this.completionPort.id, fd);
    if (original < 0) {
      done(fd);
      return;
    }
    this.completionPort.start(
      (portId, id) => addon.startReopen(portId, id, original),
      (reader) => {
        this.completionPort.release(original);
        if (reader >= 0) this.readers.set(fd, reader);
        done(fd);
      },
    );
  }
}
