import { AsyncLocalStorage, AsyncResource } from 'node:async_hooks';
import type { Loop } from '@anyloop/core';
import type { Random } from '../engine/random.js';
import type { Process } from '../host/process.js';
import type { RealWork } from './real-work.js';

const running = new AsyncLocalStorage<Program | undefined>();
let count = 0;

/** What a program needs of its run. */
export interface ProgramHost {
  readonly realWork: RealWork;
  /** Goes up whenever a program does anything. */
  activity: number;
  fail(error: unknown): void;
}

/** The Node code that `sim.run` has started on one boot of a host, and all that it has started in turn. */
export class Program {
  /** No other program of any run has it. It is for keeping things apart, and must not reach the timeline. */
  readonly id = ++count;
  /** What to release when the run ends. */
  readonly cleanUps = new Set<() => void>();

  constructor(
    readonly run: ProgramHost,
    readonly process: Process,
    readonly loop: Loop,
    readonly random: Random,
  ) {}

  /** Virtual milliseconds. */
  get now(): number {
    return this.process.machine.world.scheduler.now;
  }

  /** Calls `task` as this program. */
  enter<T>(task: () => T): T {
    return running.run(this, () => new AsyncResource('anyloop')).runInAsyncScope(task);
  }

  /** Fails the run, because the program has reached something real that no seed can control. */
  escape(what: string, advice: string): Error {
    const message = `The host "${this.process.machine.name}" uses ${what}, which the simulation cannot control. ${advice}`;
    const error = Object.assign(new Error(message), { code: 'ERR_SIM_ESCAPE' });
    this.run.fail(error);
    return error;
  }
}

/** The program whose code is running, if any is. */
export function currentProgram(): Program | undefined {
  return running.getStore();
}

/** Calls `action`, and runs all that it starts, as no program. */
export function outsidePrograms<T>(action: () => T): T {
  return running.getStore() ? running.run(undefined, action) : action();
}
