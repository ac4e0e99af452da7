import type { Capabilities } from '../api/capabilities.js';
import type { BatchCalls } from './batch-calls.js';
import type { Clock } from './clock.js';
import type { DatagramSystem } from './datagrams.js';
import type { Awaitable } from './errno.js';
import type { FileSystem } from './files.js';
import type { Proactor } from './proactor.js';
import type { Reactor } from './reactor.js';
import type { Handle, System } from './system.js';

/** Goes up when the seam changes in a way that an existing backend would not survive. */
export const SEAM_VERSION = 2;

/** Work that waits for the turn's next round, such as sending a socket's writes together. */
export interface Task {
  /** Belongs to the loop; start it at `false`. */
  scheduled: boolean;
  flush(): void;
}

/** What a loop offers its driver. No method throws, whatever the handlers do. */
export interface LoopPort {
  /**
   * Runs `deliver`, which reports all that one wake-up brought. `Driver.flush` follows, after the microtasks. `repeats`
   * promises another wake-up for just as long as there is something to report, so that the loop may leave `deliver` out.
   */
  batch(deliver: () => void, repeats?: boolean): void;
  /** Reports `READABLE`, `WRITABLE`, `HANGUP` and `ERROR` bits, from inside a batch. */
  ready(handle: Handle, events: number): void;
  /** Runs `task` once in the next round, however often it is asked before then. `Driver.flush` follows. */
  schedule(task: Task): void;
  /** Asks for a call of `Driver.flush` before the thread sleeps. */
  requestFlush(): void;
}

/** The capabilities that a driver states. Those that follow from an optional part of it can be left out. */
export type DeclaredCapabilities = Capabilities;

/** Gives a host name's IP addresses, best first, or rejects as `dns.lookup` does. */
export type Resolver = (host: string) => Promise<string[]>;

/** What both kinds of driver have. A driver never keeps the process alive: the loop does that, through the clock. */
interface DriverParts {
  /** One left out is `false`. */
  readonly capabilities: Partial<DeclaredCapabilities>;
  readonly reactor: Reactor;
  readonly datagrams?: DatagramSystem;
  /** Node's thread pool by default. */
  readonly files?: FileSystem;
  /** The host's by default. */
  readonly clock?: Clock;
  /** `dns.lookup` by default. */
  readonly resolve?: Resolver;
  /** Hands down together all that was submitted since the last call. It may deliver completions. */
  flush?(): void;
  /** The process is leaving, and the last flush is done. Handles are still open. */
  exit?(): void;
  /** Called once, when everything that it opened is closed. */
  close(): Awaitable<void>;
}

/** A driver in completion style, which is the only kind that core speaks to. */
export interface ProactorDriver extends DriverParts {
  readonly proactor: Proactor;
  /** These and the reactor serve only what is no stream: datagram sockets and bare descriptors. */
  readonly system: Pick<System, 'localAddress' | 'close' | 'inspect'>;
}

/** A driver in readiness style, from which the adapter makes a `ProactorDriver`. */
export interface ReactorDriver extends DriverParts {
  readonly system: System;
  readonly batchCalls?: BatchCalls;
}

/** A backend at work for one loop. */
export type Driver = ProactorDriver | ReactorDriver;

/** A way of doing I/O that `createLoop` can be given. */
export interface Backend {
  readonly name: string;
  /** The `SEAM_VERSION` that it was written for. */
  readonly seamVersion: number;
  /** Starts a driver, or throws `backendUnavailable(…)` having leaked nothing. */
  open(port: LoopPort): Driver;
}
