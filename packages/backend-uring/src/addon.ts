import type { Result } from '@anyloop/core';
import { requireAddon } from '@anyloop/posix';
import type { FileRingCalls } from './files.js';

/** The functions and constants of native/. The records in the arrays are `Request` and `Completion` in ring.h. */
export interface UringAddon extends FileRingCalls {
  readonly OP_RECEIVE: number;
  readonly OP_SEND: number;
  readonly OP_CANCEL: number;
  readonly REQUEST_FD: number;
  readonly REQUEST_START: number;
  readonly REQUEST_LENGTH: number;
  readonly COMPLETION_FD: number;
  readonly COMPLETION_RESULT: number;
  readonly COMPLETION_START: number;
  readonly COMPLETION_MORE: number;
  readonly REQUEST_WORDS: number;
  readonly COMPLETION_WORDS: number;
  open(full: boolean, entries: number, bufferCount: number, bufferSize: number): Result;
  descriptor(ring: number): number;
  submit(ring: number, requests: Int32Array, first: number, end: number, outbox: Uint8Array): Result;
  reap(ring: number, completions: Int32Array, payload: Uint8Array): number;
  close(ring: number): void;
}

export function uringAddon(): UringAddon {
  return requireAddon('uring', __dirname, 'uring');
}
