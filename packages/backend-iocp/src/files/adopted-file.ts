import { closeSync, readSync, writeSync } from 'node:fs';
import { type Address, errorCode, failureOf, type Handle, READABLE, type Result, WRITABLE } from '@anyloop/core';
import type { CompletionPort } from '../port/completion-port.js';
import { Endpoint } from '../port/endpoint.js';
import { type Stream, UNNAMED } from '../port/stream.js';

function attempt(call: () => unknown): Result {
  try {
    return Number(call() ?? 0);
  } catch (error) {
    return failureOf(errorCode(error) ?? 'UNKNOWN');
  }
}

/** A redirected file or `NUL`. The loop moves its bytes through the file system, and comes here only where it cannot wait. */
export class AdoptedFile extends Endpoint implements Stream {
  /** `handle` keeps the stream's number apart from every socket's, which `fd` would not be. */
  constructor(
    port: CompletionPort,
    handle: Handle,
    readonly fd: number,
  ) {
    super(port, handle);
  }

  read(bytes: Uint8Array, start: number, length: number): Result {
    return attempt(() => readSync(this.fd, bytes, start, length, null));
  }

  write(bytes: Uint8Array, start: number, length: number): Result {
    return attempt(() => writeSync(this.fd, bytes, start, length));
  }

  localAddress(): Address {
    return UNNAMED;
  }

  remoteAddress(): Address {
    return UNNAMED;
  }

  protected knownEvents(): number {
    return READABLE | WRITABLE;
  }

  protected startWaiting(): void {}

  protected override release(): void {
    super.release();
    attempt(() => closeSync(this.fd));
  }
}
