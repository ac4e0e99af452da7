import {
  backendUnavailable,
  type CodedError,
  codeOf,
  deliverBeforeTimeouts,
  type Failure,
  type Handle,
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
    this.id = HOST_HAS_LIBUV
      ? this.addon.openLoopWaker(fd, onReadable)
      : this.addon.openThreadWaker(fd, () => {
          if (this.id < 0) return;
          onReadable();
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

/**
 * Has Node's own loop watch a non-blocking socket, if the host can and a descriptor is to spare. `onReadable` is told
 * whether the socket has hung up or failed. Gives the function that ends the watch, which holds the socket open.
 */
export function watchInHost(
  backend: string,
  fd: Handle,
  onReadable: (troubled: boolean) => void,
): (() => void) | undefined {
  const addon = posixAddon(backend);
  const id = HOST_HAS_LIBUV ? addon.openLoopWaker(fd, onReadable) : -1;
  return id < 0 ? undefined : () => addon.closeLoopWaker(id);
}
