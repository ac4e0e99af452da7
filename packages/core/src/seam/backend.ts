import type { Capabilities } from '../api/capabilities.js';
import type { BatchCalls } from './batch-calls.js';
import type { Clock } from './clock.js';
import type { DatagramSystem } from './datagrams.js';
import type { Awaitable } from './errno.js';
import type { FileSystem } from './files.js';
import type { Channel, ChannelEvents, Proactor } from './proactor.js';
import type { Reactor } from './reactor.js';
import type { Handle, System } from './system.js';

/** Goes up when the seam changes in a way that an existing backend would not survive. */
export const SEAM_VERSION = 1;

/** What a loop offers its driver. No method throws, whatever the handlers do. */
export interface LoopPort {
  /** Runs `deliver`, which reports all that one wake-up brought. `Driver.flush` follows, after the microtasks. */
  batch(deliver: () => void): void;
  /** Reports `READABLE`, `WRITABLE`, `HANGUP` and `ERROR` bits, from inside a batch. */
  ready(handle: Handle, events: number): void;
  /** Asks for a call of `Driver.flush` before the thread sleeps. */
  requestFlush(): void;
  /** The adapter's channel for a stream, for a proactor that leaves some of the work to readiness. */
  emulate(handle: Handle, events: ChannelEvents): Channel;
}

/** The capabilities that a driver states. The others follow from the optional parts that it has. */
export type DeclaredCapabilities = Pick<
  Capabilities,
  | 'realHost'
  | 'nativeFiles'
  | 'descriptorEdge'
  | 'hangupEvents'
  | 'unixSockets'
  | 'abstractAddresses'
  | 'reusePort'
  | 'bufferSizes'
  | 'eagerAccept'
  | 'unixDatagrams'
  | 'multicast'
  | 'ecn'
>;

/** Gives a host name's IP addresses, best first, or rejects as `dns.lookup` does. */
export type Resolver = (host: string) => Promise<string[]>;

/** A backend at work for one loop. It never keeps the process alive: the loop does that, through the clock. */
export interface Driver {
  /** One left out is `false`. */
  readonly capabilities: Partial<DeclaredCapabilities>;
  readonly system: System;
  readonly reactor: Reactor;
  /** Without one, the adapter builds completions from `system` and `reactor`. */
  readonly proactor?: Proactor;
  readonly batchCalls?: BatchCalls;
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
  /** Called once, when every handle is closed. */
  close(): Awaitable<void>;
}

/** A way of doing I/O that `createLoop` can be given. */
export interface Backend {
  readonly name: string;
  /** The `SEAM_VERSION` that it was written for. */
  readonly seamVersion: number;
  /** Starts a driver, or throws `backendUnavailable(…)` having leaked nothing. */
  open(port: LoopPort): Driver;
}
