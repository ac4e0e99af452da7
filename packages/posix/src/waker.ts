import {
  backendUnavailable,
  type CodedError,
  codeOf,
  deliverBeforeTimeouts,
  type Failure,
  nextTick,
  setImmediate,
} from '@anyloop/core';
import { type PosixAddon, posixAddon } from './addon.js';

/** Bun aborts in `uv_poll_start` and Deno's fires only once, though both export it. */
const HOST_HAS_LIBUV = !('bun' in process.versions || 'deno' in process.versions);

/** The error of a backend whose set-up call failed for lack of descriptors or memory. */
export function setupFailed(backend: string, syscall: string, failure: Failure): CodedError {
  const remedy = 'Check the limits on open files (ulimit -n) and on memory.';
  return backendUnavailable(backend, `${syscall} failed with ${codeOf(failure)}`, remedy);
}

/** Calls `onReadable` whenever a backend's descriptor is readable, without keeping the process alive. */
export class Waker {
  private readonly addon: PosixAddon;
  private id: number;
  private readonly unregister: (() => void) | undefined;

  constructor(backend: string, fd: number, onReadable: () => void) {
    this.addon = posixAddon(backend);
    const deliver = (): void => {
      if (this.id >= 0) onReadable();
    };
    // Entering a handler's async context straight from a native callback takes a slow path in Node. From a tick it does not.
    this.id = HOST_HAS_LIBUV
      ? this.addon.openLoopWaker(fd, () => nextTick(deliver))
      : this.addon.openThreadWaker(fd, () => {
          deliver();
          // After the turn's own flush, which may well consume what made the descriptor readable again.
          setImmediate(() => this.id >= 0 && this.addon.armThreadWaker(this.id));
        });
    if (this.id < 0) throw setupFailed(backend, 'watching its descriptor', this.id);
    if (!HOST_HAS_LIBUV) this.unregister = deliverBeforeTimeouts(onReadable);
  }

  close(): void {
    if (this.id < 0) return;
    this.unregister?.();
    if (HOST_HAS_LIBUV) this.addon.closeLoopWaker(this.id);
    else this.addon.closeThreadWaker(this.id);
    this.id = -1;
  }
}
