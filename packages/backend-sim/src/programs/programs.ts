import { type Loop, setImmediate, unsupportedError } from '@anyloop/core';
import { missingInternal } from '@anyloop/node-net';
import { Random } from '../engine/random.js';
import type { Boot } from '../hosts.js';
import { leaveEnvironment, prepareEnvironment } from './environment.js';
import { Program, type ProgramHost } from './program.js';
import { RealWork } from './real-work.js';

/** How many passes of Node's loop a run waits for its programs to fall quiet. It is bounded because one may be polling. */
const PATIENCE = 50;
/** The run's own generators have the numbers below this. */
const FIRST_RANDOM_STREAM = 2;

/** The programs of one run. */
export class Programs implements ProgramHost {
  readonly realWork = new RealWork();
  activity = 0;
  readonly #seed: number;
  readonly #programs = new Map<Boot, Program>();
  #activitySeen = 0;

  constructor(
    seed: number,
    readonly fail: (error: unknown) => void,
  ) {
    this.#seed = seed;
    if (missingInternal) throw unsupportedError('sim.run', `this runtime's node:net lacks ${missingInternal}`);
  }

  /** `sim.run`. */
  async start<T>(boot: Boot, task: (loop: Loop) => T | PromiseLike<T>): Promise<T> {
    const program = this.#programOn(boot);
    const enter = await this.realWork.defer(program, 'fetch', prepareEnvironment());
    enter(this);
    return program.enter(() => task(boot.loop));
  }

  /**
   * Calls `next` once the programs have done nothing for a whole pass of Node's loop. TLS and HTTP/2 go on in native
   * immediates, which nothing else shows.
   */
  whenQuiet(next: () => void, passesLeft = PATIENCE): void {
    const isQuiet = this.activity === this.#activitySeen && passesLeft < PATIENCE;
    this.#activitySeen = this.activity;
    if (isQuiet || passesLeft === 0) next();
    else setImmediate(() => this.whenQuiet(next, passesLeft - 1));
  }

  end(): void {
    for (const { cleanUps } of this.#programs.values()) for (const cleanUp of cleanUps) cleanUp();
    leaveEnvironment(this);
  }

  #programOn(boot: Boot): Program {
    const random = new Random(this.#seed, FIRST_RANDOM_STREAM + this.#programs.size);
    const program = this.#programs.get(boot) ?? new Program(this, boot.process, boot.loop, random);
    this.#programs.set(boot, program);
    return program;
  }
}
