import type { Backend, Loop } from '@anyloop/core';

/** How every host's disk behaves. */
export interface DiskOptions {
  /** The directories that exist, besides their parents. Without this, every directory does. */
  directories?: readonly string[] | undefined;
  /** Makes a new file's name durable only with `syncDirectory`, as POSIX allows. Otherwise its `sync` does that too. */
  strictSync?: boolean | undefined;
}

/** How one run is set up. */
export interface SimulateOptions {
  /** A whole number that decides every chance in the run. By default `ANYLOOP_SEED`, or else a new one each time. */
  seed?: number | undefined;
  /** Milliseconds that a packet takes from one host to another: exactly, or from a range. 0.2 to 5 by default. */
  latency?: number | readonly [min: number, max: number] | { min: number; max: number } | undefined;
  /** Virtual milliseconds after which the run fails. Without it, a run fails after two million turns. */
  timeLimit?: number | undefined;
  /** The chance, 0 to 1, that a read, write or segment is cut short. By default each seed picks its own. */
  fragmentation?: number | undefined;
  disk?: DiskOptions | undefined;
}

/** Which seeds `explore` runs, and how each run is set up. */
export interface ExploreOptions extends Omit<SimulateOptions, 'seed'> {
  /** How many; 100 by default. */
  seeds?: number | undefined;
  /** Where to start counting; 1 by default. */
  firstSeed?: number | undefined;
}

/** What happens to datagrams, each as a chance from 0 to 1. */
export interface DatagramFaults {
  loss?: number | undefined;
  duplicate?: number | undefined;
  /** The chance that one is held back, so that later ones may pass it. */
  reorder?: number | undefined;
}

/** How a host goes down. */
export interface CrashOptions {
  /** Sends no resets, as when the power fails. A peer finds out only when it sends something. */
  silent?: boolean | undefined;
}

/** What `Sim.fail` can make fail. `read` and `write` mean sockets and files alike. */
export type Syscall =
  | 'getaddrinfo'
  | 'listen'
  | 'bind'
  | 'accept'
  | 'connect'
  | 'shutdown'
  | 'read'
  | 'write'
  | 'recv'
  | 'send'
  | 'pread'
  | 'pwrite'
  | 'open'
  | 'sync'
  | 'fsync'
  | 'fdatasync'
  | 'stat'
  | 'fstat'
  | 'truncate'
  | 'ftruncate'
  | 'rename'
  | 'remove'
  | 'unlink';

/** One run's hosts, and the faults that can be done to them. */
export interface Sim {
  /** The seed of this run. */
  readonly seed: number;

  /** The loop of the host with this name, which is booted if it is new or has crashed. Other hosts resolve the name. */
  host(name: string): Loop;
  /** A backend for `createLoop`. Each loop made with it is another process on this host. */
  backend(name: string): Backend;
  /** The host's IPv4 address, which a crash does not change. */
  address(name: string): string;
  /** Runs `task` on the host's loop in the background. If it rejects, the run fails. */
  spawn(name: string, task: (loop: Loop) => unknown): void;
  /**
   * Runs `task` as a Node program on the host, and gives its result. For it and all that it starts, node:net, TLS,
   * `dns.lookup`, timers, clocks and `Math.random` are the simulation's.
   */
  run<T>(name: string, task: (loop: Loop) => T | PromiseLike<T>): Promise<T>;

  /** Cuts two hosts apart, and gives the function that heals the cut. TCP bytes wait for that; datagrams are lost. */
  partition(a: string, b: string): () => void;
  /** Loses, repeats or reorders datagrams between two hosts, and gives the function that stops it. */
  degrade(a: string, b: string, faults: DatagramFaults): () => void;
  /** Resets every TCP connection between two hosts at both ends, as a firewall might. */
  reset(a: string, b: string): void;
  /** Makes the host's next such call fail with `code`, such as `'ENOSPC'`. */
  fail(name: string, syscall: Syscall, code: string): void;
  /** Drops the host's sockets and tears what it had not synced. Its code stops: what it waits for never settles. */
  crash(name: string, options?: CrashOptions): void;

  /** A number from 0 up to, but not including, 1, which the seed decides. */
  random(): number;
  /** Virtual milliseconds since the run began. Every host's `loop.now()` gives the same. */
  now(): number;
  /** Waits for something real, such as `import()`. The whole simulation stands still meanwhile. */
  real<T>(work: PromiseLike<T>): Promise<T>;
  /** Adds a line of your own to the timeline. */
  log(text: string): void;
  /** What each host has done so far, one line an event. The last 10,000 are kept. */
  timeline(): string;
}

/** What a failed run rejects with: the error that failed it, with these added. */
export interface SimulationFailure extends Error {
  /** The seed that replays the run. */
  seed: number;
  /** `Sim.timeline()` at the failure. */
  timeline: string;
}
