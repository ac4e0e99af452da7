import type { Address, CodedError } from '../api/common.js';
import { deadline } from '../engine/deadlines.js';
import type { Engine } from '../engine/engine.js';
import { Subscription } from '../engine/interests.js';
import { systemError } from '../errors.js';
import { type Failure, failureOf, WOULD_BLOCK } from '../seam/errno.js';
import { READABLE } from '../seam/reactor.js';
import type { Handle } from '../seam/system.js';
import type { Limits } from '../stream/options.js';
import { StreamSocket } from '../stream/socket.js';

/** Failures that belong to one connection, which went away before it was accepted. */
const CONNECTION_GONE = new Set(
  [
    'ECONNABORTED',
    'ECONNRESET',
    'EPROTO',
    'ENOPROTOOPT',
    'EHOSTDOWN',
    'ENONET',
    'ENETDOWN',
    'ENETUNREACH',
    'EHOSTUNREACH',
    'ETIMEDOUT',
  ].map(failureOf),
);
const WILDCARDS = ['0.0.0.0', '::'];
/** Out of descriptors, the listener stays readable, so trying again at once would spin. In milliseconds. */
const FIRST_PAUSE = 10;
const LONGEST_PAUSE = 500;
const LARGEST_QUOTA = 256;

/** Whoever is waiting for a listener's connections. */
export interface Taker {
  wantsConnection(): boolean;
  accepted(socket: StreamSocket): void;
  acceptFailed(error: CodedError): void;
}

/**
 * Accepts for a taker. An accept that finds nothing costs nearly as much as one that succeeds, so each event gets a
 * quota, which grows while it is used up and falls to what was really waiting. That also keeps a flood in its turn.
 */
export class Acceptor extends Subscription {
  private quota = 1;
  private credit = 0;
  private pause = 0;
  private readonly pauseEnd = deadline(() => this.refresh());
  private readonly local: Address | undefined;

  constructor(
    private readonly engine: Engine,
    handle: Handle,
    private readonly address: Address,
    private readonly limits: Limits,
    private readonly taker: Taker,
  ) {
    super(handle);
    this.local = 'host' in address && WILDCARDS.includes(address.host) ? undefined : address;
  }

  /** Takes one connection: the socket, or `null` if none waits. Throws if accepting fails. */
  acceptNow(): StreamSocket | null {
    const { engine, address } = this;
    for (let attempt = 0; attempt < LARGEST_QUOTA; attempt++) {
      const result = engine.system.accept(this.handle);
      if (result === WOULD_BLOCK) return null;
      if (CONNECTION_GONE.has(result)) continue;
      if (result < 0) throw systemError(result, 'accept', address);
      engine.counters.accepts++;
      return new StreamSocket(engine, result, 'path' in address ? 'path' : 'tcp', this.limits, this.local);
    }
    return null;
  }

  /** Call this when the taker's wish may have changed. */
  refresh(): void {
    this.engine.interests.set(this, this.isWanted() ? READABLE : 0);
  }

  /** Accepts what is left of the last event's quota. */
  useCredit(): void {
    while (this.credit > 0 && this.isWanted()) this.acceptOne();
    this.refresh();
  }

  ready(_events: number, failure?: Failure): void {
    this.credit = Math.floor(this.quota);
    if (failure !== undefined) this.backOff(systemError(failure, 'accept', this.address));
    this.useCredit();
  }

  close(): void {
    this.engine.deadlines.stop(this.pauseEnd);
  }

  private isWanted(): boolean {
    return !this.pauseEnd.isRunning && this.taker.wantsConnection();
  }

  private acceptOne(): void {
    let socket: StreamSocket | null;
    try {
      socket = this.acceptNow();
    } catch (error) {
      this.backOff(error as CodedError);
      return;
    }
    if (socket === null) {
      this.quota = Math.max(Math.floor(this.quota) - this.credit, 1);
      this.credit = 0;
      return;
    }
    this.pause = 0;
    if (--this.credit === 0) this.quota = Math.min(this.quota * 1.25, LARGEST_QUOTA);
    this.taker.accepted(socket);
  }

  private backOff(error: CodedError): void {
    this.credit = 0;
    this.pause = Math.min(Math.max(this.pause * 2, FIRST_PAUSE), LONGEST_PAUSE);
    this.engine.deadlines.start(this.pauseEnd, this.pause);
    this.taker.acceptFailed(error);
  }
}
