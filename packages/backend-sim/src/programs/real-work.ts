// What a program asks of Node's thread pool: files, cryptography, compression. The work is real. Virtual time stands
// still until it is done, and results come in the order in which they were asked for, so its speed cannot show.
import { AsyncResource } from 'node:async_hooks';
import { startTimeout } from '@anyloop/core';
import type { Patches } from '@anyloop/node-net';
import { currentProgram, outsidePrograms, type Program } from './program.js';

/** Real milliseconds after which work is taken to be waiting for the simulation, as a read from a pipe may be. */
const PATIENCE = 30_000;

type Callback = (this: unknown, ...args: unknown[]) => unknown;
type Resource = Record<string, unknown>;

interface Job {
  program: Program;
  name: string;
  deliver?: () => void;
}

/** One run's real work. */
export class RealWork {
  readonly #jobs: Job[] = [];
  /** Set while the run waits for the first job. */
  #wake: (() => void) | undefined;

  /** Starts to wait. Gives the function to call when the work is done, with what delivers its result. */
  begin(program: Program, name: string): (deliver: () => void) => void {
    const job: Job = { program, name };
    const context = new AsyncResource('anyloop');
    this.#jobs.push(job);
    return (deliver) => {
      job.deliver = () => context.runInAsyncScope(deliver);
      if (job === this.#jobs[0]) this.#wake?.();
    };
  }

  /** A promise that settles as `work` does, in its turn. */
  defer<T>(program: Program, name: string, work: Promise<T>): Promise<T> {
    const finish = this.begin(program, name);
    return new Promise((resolve) => {
      const done = () => finish(() => resolve(work));
      work.then(done, done);
    });
  }

  /** Delivers the next result, or waits for it, and then calls `next`. Gives `false` if there is no work. */
  takeTurn(next: () => void): boolean {
    const [job] = this.#jobs;
    if (!job) return false;
    if (job.deliver) {
      this.#jobs.shift();
      next();
      if (job.program.process.isAlive) job.deliver();
      return true;
    }
    const advice = `It has not finished after ${PATIENCE / 1000} real seconds, and virtual time waits for it.`;
    const cancel = startTimeout(PATIENCE, () => job.program.escape(job.name, advice));
    this.#wake = () => {
      this.#wake = undefined;
      cancel();
      outsidePrograms(next);
    };
    return true;
  }
}

function deferCallback(program: Program, name: string, callback: Callback): Callback {
  const finish = program.run.realWork.begin(program, name);
  return function (...args) {
    finish(() => callback.apply(this, args));
  };
}

/** Makes a function that gives a promise of real work wait its turn, when a program calls it. */
function deferring(name: string, start: Callback): Callback {
  return function (...args) {
    const result = start.apply(this, args);
    const program = currentProgram();
    const isPromise = typeof (result as Promise<unknown> | undefined)?.then === 'function';
    return program && isPromise ? program.run.realWork.defer(program, name, result as Promise<unknown>) : result;
  };
}

/** Lets `wrap` replace each callback that is put in the property `name`. */
function intercept(resource: Resource, name: string, wrap: (callback: Callback) => Callback): void {
  let wrapped: Callback | undefined;
  Object.defineProperty(resource, name, {
    configurable: true,
    get: () => wrapped,
    set(callback: Callback) {
      wrapped = callback && wrap(callback);
    },
  });
}

/** node:fs/promises asks the request for its promise twice: first to return it, and later to settle it. */
function adoptFilePromise(program: Program, request: Resource): void {
  const settled = request.promise as Promise<unknown> | undefined;
  if (!settled) return void program.escape('node:fs/promises on this version of Node', 'Use the synchronous calls.');
  let isFirst = true;
  Object.defineProperty(request, 'promise', {
    get() {
      if (!isFirst) return settled;
      isFirst = false;
      return program.run.realWork.defer(program, 'node:fs', settled);
    },
  });
}

/** A job's `run` gives a result or an error at once, or a promise, or nothing when it will call `ondone`. */
function adoptJob(program: Program, name: string, job: Resource): void {
  const run = deferring(name, job.run as Callback);
  job.run = (...args: unknown[]) => {
    const result = run.apply(job, args);
    if (result === undefined && job.ondone) job.ondone = deferCallback(program, name, job.ondone as Callback);
    return result;
  };
}

/** Each `write` of a zlib handle ends in the callback that `init` was given, or in `onerror`. */
function adoptZlib(program: Program, handle: Resource): void {
  const { init, write } = handle as Record<'init' | 'write', Callback>;
  let finish: ((deliver: () => void) => void) | undefined;
  const inTurn = (callback: Callback): Callback => {
    return (...args) => {
      const pending = finish ?? ((deliver: () => void) => deliver());
      finish = undefined;
      pending(() => callback.apply(handle, args));
    };
  };
  intercept(handle, 'onerror', inTurn);
  handle.init = (...args: unknown[]) =>
    init.apply(
      handle,
      args.map((each) => (typeof each === 'function' ? inTurn(each as Callback) : each)),
    );
  handle.write = (...args: unknown[]) => {
    if (currentProgram()) finish = program.run.realWork.begin(program, 'node:zlib');
    return write.apply(handle, args);
  };
}

const OUTSIDE = 'Do it before the run, or in the test itself with sim.real().';

/** What reaches beyond the process, by the type of its async resource. */
const ESCAPES: Record<string, [what: string, advice: string]> = {
  TCPCONNECTWRAP: ['a real TCP connection', 'Make the socket inside sim.run.'],
  PIPECONNECTWRAP: ['a real Unix socket', 'Make the socket inside sim.run.'],
  TCPSERVERWRAP: ['a real listening socket', 'Listen on a port or a path.'],
  PIPESERVERWRAP: ['a real listening socket', 'Listen on a port or a path.'],
  UDPWRAP: ['node:dgram', "Use the host's loop.bind."],
  GETADDRINFOREQWRAP: ['a copy of dns.lookup from before the run', 'Call it as dns.lookup(…).'],
  GETNAMEINFOREQWRAP: ['dns.lookupService', OUTSIDE],
  QUERYWRAP: ['dns.resolve', 'Use dns.lookup.'],
  PROCESSWRAP: ['node:child_process', OUTSIDE],
  WORKER: ['node:worker_threads', OUTSIDE],
  FSEVENTWRAP: ['fs.watch', OUTSIDE],
  STATWATCHER: ['fs.watchFile', OUTSIDE],
};

/** Looks at an async resource that a program is making, which may stand for real work. */
export function adoptRealWork(program: Program, type: string, resource: Resource): void {
  const isJob = typeof resource.run === 'function';
  if (isJob && type === 'FSREQCALLBACK') adoptJob(program, 'node:fs', resource);
  else if (isJob && type.endsWith('REQUEST')) adoptJob(program, 'node:crypto', resource);
  else if (type === 'FSREQCALLBACK')
    intercept(resource, 'oncomplete', (done) => deferCallback(program, 'node:fs', done));
  else if (type === 'FSREQPROMISE') adoptFilePromise(program, resource);
  else if (type === 'ZLIB') adoptZlib(program, resource);
  else if (Object.hasOwn(ESCAPES, type)) program.escape(...(ESCAPES[type] as [string, string]));
}

/** An open file is made outside any program, and its `close` has a promise that nothing else shows. */
export function adoptFileHandle(handle: Resource): void {
  handle.close = deferring('node:fs', handle.close as Callback);
}

/** Compiling has no async resource. */
export function patchWebAssembly(patches: Patches): void {
  const compiler = Reflect.get(globalThis, 'WebAssembly') as Record<string, Callback> | undefined;
  for (const name of compiler ? ['compile', 'instantiate'] : []) {
    patches.replace(compiler as Record<string, Callback>, name, (start) => deferring('WebAssembly', start));
  }
}
