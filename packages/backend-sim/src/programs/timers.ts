// A program's timers. They are taken over as Node makes them, rather than by replacing `setTimeout`, which also catches
// Node's own (a socket's timeout, AbortSignal.timeout) and those of modules that kept the function before the run.
import { AsyncResource } from 'node:async_hooks';
import { clearTimeout, setTimeout } from 'node:timers';
import type { Patches } from '@anyloop/node-net';
import type { Appointment } from '../engine/scheduler.js';
import { currentProgram, type Program } from './program.js';

const LONGEST_DELAY = 2 ** 31 - 1;

type Callback = (...args: unknown[]) => void;

/** The private fields of Node's timer object. */
export interface NodeTimeout extends NodeJS.Timeout {
  _idleTimeout: number;
  /** `clearTimeout` empties it. */
  _onTimeout: Callback;
  _timerArgs: unknown[] | undefined;
  _repeat: number | null;
}

export interface NodeImmediate {
  _onImmediate: Callback;
}

/** Runs one of Node's timer objects on virtual time. The object itself stays what the program holds and clears. */
class VirtualTimer {
  readonly #timeout: NodeTimeout;
  readonly #delay: number;
  readonly #repeats: boolean;
  readonly #args: unknown[];
  #program: Program;
  #context = new AsyncResource('anyloop');
  /** Gone once the timer is cleared. */
  #callback: Callback | undefined;
  #referenced: boolean;
  #pending: Pick<Appointment, 'cancel'> | undefined;

  constructor(program: Program, timeout: NodeTimeout) {
    this.#program = program;
    this.#timeout = timeout;
    this.#delay = Math.trunc(timeout._idleTimeout);
    this.#repeats = timeout._repeat !== null;
    this.#args = timeout._timerArgs ?? [];
    this.#callback = timeout._onTimeout;
    this.#referenced = timeout.hasRef();
    // Node may be about to put it in its own list, where it must neither fire nor hold the process.
    timeout.unref()._idleTimeout = LONGEST_DELAY;
    Object.defineProperty(timeout, '_onTimeout', {
      get: () => this.#callback,
      set: (callback) => {
        this.#callback = callback ?? undefined;
        if (!callback) this.#stop();
      },
    });
    const chained = (action: () => unknown) => () => {
      action();
      return timeout;
    };
    Object.assign(timeout, {
      hasRef: () => this.#referenced,
      ref: chained(() => (this.#referenced = true)),
      unref: chained(() => (this.#referenced = false)),
      refresh: chained(() => this.start()),
    });
  }

  start(): void {
    this.#stop();
    if (!this.#callback) return;
    // A timer that a module keeps for all its users outlives its host, and then goes to whoever starts it next.
    const heir = this.#program.process.isAlive ? undefined : currentProgram();
    if (heir) [this.#program, this.#context] = [heir, new AsyncResource('anyloop')];
    const { process, cleanUps, now } = this.#program;
    if (!process.isAlive && !heir) {
      const real = setTimeout(() => this.#callback?.apply(this.#timeout, this.#args), this.#delay).unref();
      this.#pending = { cancel: () => clearTimeout(real) };
      return;
    }
    const isBackground = () => this.#repeats && !this.#referenced;
    this.#pending = process.machine.world.scheduler.turnInOrder(now + this.#delay, this.#fire, isBackground);
    cleanUps.add(this.leaveNodesList);
  }

  /** Lets Node forget the timer, without its counting as cleared. */
  readonly leaveNodesList = (): void => {
    const callback = this.#callback;
    clearTimeout(this.#timeout);
    this.#callback = callback;
  };

  #stop(): void {
    this.#pending?.cancel();
    this.#pending = undefined;
    this.#program.cleanUps.delete(this.leaveNodesList);
  }

  readonly #fire = (): void => {
    const callback = this.#callback;
    if (!callback || !this.#program.process.isAlive) return;
    if (this.#repeats) this.start();
    else this.leaveNodesList();
    this.#context.runInAsyncScope(callback, this.#timeout, ...this.#args);
  };
}

/** Takes over a timer that a program is making. */
export function adoptTimeout(program: Program, timeout: NodeTimeout): void {
  const { name } = timeout._onTimeout;
  // This one belongs to the whole process: it empties the cache of the real date for HTTP responses.
  if (name === 'resetCache') return;
  if (name === 'onTick' && timeout._idleTimeout === 499) {
    program.escape('a copy of undici whose timers all hosts would share', 'Load it, unbundled, before the run.');
  } else new VirtualTimer(program, timeout).start();
}

/** Immediates take no virtual time, so they stay Node's. They only stop with their host. */
export function adoptImmediate({ process }: Program, immediate: NodeImmediate): void {
  const callback = immediate._onImmediate;
  immediate._onImmediate = function (this: unknown, ...args) {
    if (process.isAlive) callback.apply(this, args);
  };
}

/** Takes over a timer that was made outside the simulation, when a program starts it again. */
export function patchRefresh(patches: Patches): void {
  const sample = setTimeout(() => {});
  clearTimeout(sample);
  patches.replace(Object.getPrototypeOf(sample) as NodeTimeout, 'refresh', (refresh) => {
    return function (this: NodeTimeout) {
      const program = currentProgram();
      if (!program || !this._onTimeout) return refresh.call(this);
      const timer = new VirtualTimer(program, this);
      timer.leaveNodesList();
      timer.start();
      return this;
    };
  });
}
