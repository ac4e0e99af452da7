import { whenQuiet } from './engine/pump.js';
import { World } from './engine/world.js';
import { Hosts } from './hosts.js';
import type { Settings } from './options.js';
import { outsidePrograms } from './programs/program.js';
import { Programs } from './programs/programs.js';
import { asFailure, deadlockError, endlessError, timeLimitError } from './report.js';

/** Where a run without a time limit is taken to be stuck. A heartbeat alone would keep it going for ever. */
const MAX_TURNS = 2_000_000;

/** The unfinished run that took the last turn. */
let latest: Run | undefined;

// An error that escapes from a host's callback bypasses the run. Node and test runners print its properties, at least.
process.on('uncaughtExceptionMonitor', (error: unknown) => {
  if (latest && error instanceof Error) Reflect.set(error, 'replay', `ANYLOOP_SEED=${latest.settings.seed}`);
});

/** Drives one simulation from its first turn to its outcome. */
export class Run {
  readonly world: World;
  readonly hosts: Hosts;
  #programs: Programs | undefined;
  #turns = 0;
  #realWaits = 0;
  #isPaused = false;
  #isOver = false;
  #reject: (failure: Error) => void = () => {};

  constructor(readonly settings: Settings) {
    this.world = new World(settings.seed, settings.fragmentation);
    this.hosts = new Hosts(this.world, settings);
  }

  /** Gives what `test` does, or rejects with a `SimulationFailure`. */
  execute<T>(test: () => T | PromiseLike<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      this.#reject = reject;
      this.world.scheduler.turnAt(0, () =>
        this.supervise(async () => {
          const result = await test();
          this.hosts.checkAllBooted();
          this.#end();
          resolve(result);
        }),
      );
      this.#queueStep();
    });
  }

  /** Starts `task`, whose failure is the run's. */
  async supervise(task: () => unknown): Promise<void> {
    try {
      await task();
    } catch (error) {
      this.#fail(error);
    }
  }

  /** What `sim.run` has started. */
  programs(): Programs {
    this.#programs ??= new Programs(this.settings.seed, (error) => this.#fail(error));
    return this.#programs;
  }

  /** Stops time until `work` has settled. Its outcome is delivered in a turn, so how long it took has no effect. */
  real<T>(work: PromiseLike<T>): Promise<T> {
    const outcome = Promise.resolve(work);
    const resume = () => {
      if (--this.#realWaits > 0 || !this.#isPaused) return;
      this.#isPaused = false;
      this.#queueStep();
    };
    this.#realWaits++;
    outcome.then(resume, resume);
    const { scheduler } = this.world;
    return new Promise((resolve) => scheduler.turnAt(scheduler.now, () => resolve(outcome)));
  }

  readonly #queueStep = (): void => {
    const programs = this.#programs;
    // A step must not run as the program that happened to ask for it.
    outsidePrograms(() => (programs ? programs.whenQuiet(() => whenQuiet(this.#step)) : whenQuiet(this.#step)));
  };

  readonly #step = (): void => {
    this.#isPaused = this.#realWaits > 0;
    if (this.#isOver || this.#isPaused) return;
    latest = this;
    const { timeLimit } = this.settings;
    try {
      if (timeLimit === undefined && this.#turns++ === MAX_TURNS) throw endlessError(MAX_TURNS, this.hosts.waiting());
      if (this.#programs?.realWork.takeTurn(this.#queueStep)) return;
      this.#queueStep();
      const progress = this.world.scheduler.advance(timeLimit ?? Infinity);
      if (progress === 'idle') throw deadlockError(this.hosts.waiting());
      if (progress === 'late') throw timeLimitError(this.world.scheduler.now, this.hosts.waiting());
    } catch (error) {
      this.#fail(error);
    }
  };

  #fail(thrown: unknown): void {
    if (this.#isOver) return;
    this.#end();
    this.#reject(asFailure(thrown, this.settings.seed, this.world.scheduler.now, this.world.timeline.toString()));
  }

  #end(): void {
    this.#isOver = true;
    this.#programs?.end();
    this.hosts.halt();
    if (latest === this) latest = undefined;
  }
}
