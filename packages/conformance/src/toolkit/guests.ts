import { spawn } from 'node:child_process';
import { EventEmitter, on } from 'node:events';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { inspect } from 'node:util';
import { Worker } from 'node:worker_threads';
import type { Context } from './context.js';

/** Sends a value that JSON can carry to the case that started the program. */
export type Report = (message: unknown) => void;

/** Code that a case runs in another process or thread. Nothing is closed for it, so that it can test exiting. */
export interface Program<Input = unknown> {
  name: string;
  main(t: Context, input: Input, report: Report): Promise<void>;
}

/** What a guest is started with. */
export interface Assignment {
  backend: string;
  program: string;
  input: unknown;
}

/** How to start a child process. */
export interface SpawnOptions {
  /** Its standard input: a descriptor of this process, or bytes to pipe to it. The null device by default. */
  stdin?: number | Uint8Array;
  /** A limit on its descriptors, which needs a POSIX shell. */
  descriptorLimit?: number;
}

/** How a guest ended. `errors` is what it printed to standard error, or what a thread threw. */
export interface Exit {
  code: number | null;
  errors: string;
}

/** A running program. */
export interface Guest {
  readonly exited: Promise<Exit>;
  /** The next value that it reports. Rejects, with what it printed, if it ends first. */
  next<Message>(): Promise<Message>;
  /** Waits for it to end by itself, and rejects unless that was with code 0. */
  finished(): Promise<void>;
  /** Ends it at once, with no chance to clean up. */
  kill(): Promise<Exit>;
}

const GUEST_ENTRY = join(__dirname, 'guest.js');
const programs = new Map<string, Program>();

/** Defines a program. Call it while the module loads, because the guest finds it by loading the same module. */
export function program<Input = undefined>(name: string, main: Program<Input>['main']): Program<Input> {
  if (programs.has(name)) throw new Error(`Two programs are named "${name}"`);
  programs.set(name, { name, main });
  return { name, main };
}

/** The program of that name. */
export function findProgram(name: string): Program {
  const found = programs.get(name);
  if (!found) throw new Error(`No program is named "${name}"`);
  return found;
}

function supervise(source: EventEmitter, exited: Promise<Exit>, stop: () => void): Guest {
  const messages = on(source, 'message');
  const failure = ({ code, errors }: Exit) => new Error(`The guest ended with code ${code}\n${errors}`);
  return {
    exited,
    async next<Message>() {
      const first = await Promise.race([messages.next(), exited]);
      if ('errors' in first) throw failure(first);
      return first.value[0] as Message;
    },
    async finished() {
      const exit = await exited;
      if (exit.code !== 0) throw failure(exit);
    },
    kill() {
      stop();
      return exited;
    },
  };
}

/** Starts a program in a child process, which reports in lines of JSON. */
export function startProcess(assignment: Assignment, { stdin, descriptorLimit }: SpawnOptions): Guest {
  const runtime = process.versions.deno ? [process.execPath, 'run', '--allow-all'] : [process.execPath];
  const limit = descriptorLimit ? ['sh', '-c', `ulimit -n ${descriptorLimit} && exec "$@"`, 'sh'] : [];
  const [command = '', ...args] = [...limit, ...runtime, GUEST_ENTRY];
  const child = spawn(command, args, {
    env: { ...process.env, ANYLOOP_CONFORMANCE_GUEST: JSON.stringify(assignment) },
    stdio: [stdin instanceof Uint8Array ? 'pipe' : (stdin ?? 'ignore'), 'pipe', 'pipe'],
  });
  let errors = '';
  const note = (text: unknown) => {
    errors += text;
  };
  child.on('error', note).stderr?.on('data', note);
  child.stdin?.on('error', note).end(stdin);
  const reports = new EventEmitter();
  createInterface(child.stdout as NodeJS.ReadableStream).on('line', (line) => {
    reports.emit('message', JSON.parse(line).message);
  });
  const exited = new Promise<Exit>((resolve) => {
    child.on('close', (code, signal) => resolve({ code, errors: signal ? `${errors}(${signal})` : errors }));
  });
  return supervise(reports, exited, () => child.kill('SIGKILL'));
}

/** Starts a program in a worker thread. */
export function startThread(assignment: Assignment): Guest {
  const worker = new Worker(GUEST_ENTRY, { workerData: assignment, execArgv: [] });
  const reports = new EventEmitter();
  let errors = '';
  worker.on('message', (message) => reports.emit('message', message));
  worker.on('error', (error) => {
    errors += inspect(error);
  });
  const exited = new Promise<Exit>((resolve) => worker.on('exit', (code) => resolve({ code, errors })));
  return supervise(reports, exited, () => void worker.terminate());
}
