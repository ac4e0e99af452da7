import { failureOf, type Handle, type LoopPort, type Reactor, type Result } from '@anyloop/core';
import type { KernelSocket } from '../net/socket.js';
import { type Process, WAKE_UP } from './process.js';

/** The chance that a batch leaves some ready handles for the next, as when a real one's array is full. */
const PARTIAL_BATCH = 0.2;

interface Watch {
  readonly handle: Handle;
  readonly socket: KernelSocket;
  interest: number;
  /** Whether it is among the candidates. */
  listed: boolean;
}

/** A level-triggered reactor whose batches come in a shuffled order. */
export class SimReactor implements Reactor {
  readonly #process: Process;
  readonly #port: LoopPort;
  readonly #watches = new Map<Handle, Watch>();
  /** Those that have become ready, or were at the last wake-up. */
  #candidates: Watch[] = [];

  constructor(process: Process, port: LoopPort) {
    this.#process = process;
    this.#port = port;
  }

  setInterest(handle: Handle, interest: number): Result {
    const watch = this.#watches.get(handle) ?? (interest === 0 ? undefined : this.#watch(handle));
    if (!watch) return interest === 0 ? 0 : failureOf('EBADF');
    watch.interest = interest;
    if (interest === 0) {
      watch.socket.onChange = undefined;
      this.#watches.delete(handle);
    } else this.#consider(watch);
    return 0;
  }

  #watch(handle: Handle): Watch | undefined {
    const socket = this.#process.sockets.get(handle);
    if (!socket) return undefined;
    const watch = { handle, socket, interest: 0, listed: false };
    socket.onChange = () => this.#consider(watch);
    this.#watches.set(handle, watch);
    return watch;
  }

  #consider(watch: Watch): void {
    if (watch.listed || eventsOf(watch) === 0) return;
    watch.listed = true;
    if (this.#candidates.push(watch) === 1) this.#process.turnAfter(WAKE_UP, this.#wake);
  }

  readonly #wake = (): void => {
    const ready = this.#candidates;
    this.#candidates = [];
    const { random } = this.#process.machine.world;
    random.shuffle(ready);
    const size = ready.length > 1 && random.chance(PARTIAL_BATCH) ? random.integer(1, ready.length) : ready.length;
    // Collected before any is delivered, as a kernel does, so that one handler can overtake another's event.
    const events = ready.map((watch, index) => (index < size ? eventsOf(watch) : 0));
    if (events.some(Boolean)) {
      this.#port.batch(() => {
        ready.forEach(({ handle }, index) => {
          if (events[index] && this.#process.isAlive) this.#port.ready(handle, events[index]);
        });
      });
    }
    for (const watch of ready) {
      watch.listed = false;
      this.#consider(watch);
    }
  };
}

function eventsOf({ socket, interest }: Watch): number {
  return interest === 0 ? 0 : socket.poll(interest);
}
