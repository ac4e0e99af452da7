import { backendUnavailable, type CodedError, codeOf, type Failure, type Handle, type Step } from '@anyloop/core';
import { type OnWake, type PosixAddon, posixAddon } from './addon.js';

/** Bun aborts in `uv_poll_start` and Deno's fires only once, though both export it. */
const HOST_HAS_LIBUV = !('bun' in process.versions || 'deno' in process.versions);

/** The error of a backend whose set-up call failed for lack of descriptors or memory. */
export function setupFailed(backend: string, syscall: string, failure: Failure): CodedError {
  const remedy = 'Check the limits on open files (ulimit -n) and on memory.';
  return backendUnavailable(backend, `${syscall} failed with ${codeOf(failure)}`, remedy);
}

/** Runs the steps that a wake-up gives. The next one is kept here, since a tick that throws would lose a result. */
function stepper({ WAKE_AGAIN, WAKE_TROUBLED }: PosixAddon, onEvent: (troubled: boolean) => Step | undefined): OnWake {
  let next: Step | undefined;
  return (reason) => {
    next = reason === WAKE_AGAIN ? next?.() : (onEvent(reason === WAKE_TROUBLED) ?? next);
    return next !== undefined;
  };
}

/**
 * Calls `onReadable` whenever a backend's descriptor is readable, without keeping the process alive. Its argument and
 * its result are those of `LoopPort.batch`.
 */
export class Waker {
  private readonly addon: PosixAddon;
  private id: number;

  constructor(backend: string, fd: number, onReadable: (stepping: boolean) => Step | undefined) {
    this.addon = posixAddon(backend);
    this.id = HOST_HAS_LIBUV
      ? this.addon.openLoopWaker(
          fd,
          stepper(this.addon, () => onReadable(true)),
        )
      : this.addon.openThreadWaker(fd, () => {
          if (this.id < 0) return;
          onReadable(false);
          // After the turn's own flush, which may well consume what made the descriptor readable again.
          setImmediate(() => this.id >= 0 && this.addon.armThreadWaker(this.id));
        });
    if (this.id < 0) throw setupFailed(backend, 'watching its descriptor', this.id);
  }

  close(): void {
    if (this.id < 0) return;
    if (HOST_HAS_LIBUV) this.addon.closeLoopWaker(this.id);
    else this.addon.closeThreadWaker(this.id);
    this.id = -1;
  }
}

/**
 * Has Node's own loop watch one of the loop's non-blocking sockets, where the host can. `onEvent` is `stepping`, and is
 * told whether the socket has hung up or failed. Gives the function that ends the watch, which comes before the close.
 */
export function watchInHost(
  backend: string,
  fd: Handle,
  onEvent: (troubled: boolean) => Step | undefined,
): (() => void) | undefined {
  const addon = posixAddon(backend);
  const id = HOST_HAS_LIBUV ? addon.openSocketWaker(fd, stepper(addon, onEvent)) : -1;
  return id < 0 ? undefined : () => addon.closeLoopWaker(id);
}
