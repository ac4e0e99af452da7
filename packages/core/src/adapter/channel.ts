import type { Address } from '../api/common.js';
import type { PeerCredentials, TcpInfo } from '../api/socket.js';
import { currentLength, giveAway, landingBuffer } from '../bytes.js';
import type { EnginePort } from '../engine/engine.js';
import { DIRECTIONS, Subscription } from '../engine/interests.js';
import type { Task } from '../seam/backend.js';
import { type Channel, type ChannelEvents, IN_FLIGHT, type Splice, TRY_AGAIN } from '../seam/channel.js';
import { type Failure, failureOf, type Result, WOULD_BLOCK } from '../seam/errno.js';
import { READABLE, WRITABLE } from '../seam/reactor.js';
import type { Handle, StreamKind, StreamSettings, System } from '../seam/system.js';
import { type GroupedCalls, type GroupMember, SMALLEST_UNGROUPED } from './grouped-calls.js';
import type { LoneReader } from './lone-reader.js';

/** A smaller buffer is filled from the landing one, so that small reads of a fast stream do not each cost a turn. */
const SMALLEST_DIRECT_READ = 32 * 1024;
const BROKEN_PIPE = failureOf('EPIPE');
const NOT_CONNECTED = failureOf('ENOTCONN');
const UNSUPPORTED = failureOf('ENOTSUP');

/** What the adapter's channels on one loop share. */
export interface AdapterContext {
  readonly port: EnginePort;
  readonly system: System;
  readonly grouped: GroupedCalls | undefined;
  readonly lone: LoneReader;
}

/** Completions on a readiness backend: makes the read or the write when the reactor says that it will not block. */
export class AdapterChannel extends Subscription implements Channel, Task, GroupMember {
  events = undefined as unknown as ChannelEvents;
  scheduled = false;
  /** The directions that completions wait for: `READABLE` while receiving, `WRITABLE` while a send needs room. */
  private awaited = 0;
  /** The directions that the readiness style waits for. */
  protected watched = 0;
  /** How much the last read gave; -1 before the first. */
  private lastRead = -1;
  /** Whether the last two reads were large and gave the same amount. */
  private isSteady = false;
  /** A grouped call has read for it, and has not delivered yet. */
  private readInGroup = false;
  private sendInGroup = false;

  constructor(
    protected readonly context: AdapterContext,
    handle: Handle,
    readonly kind: StreamKind,
  ) {
    super(handle);
  }

  get isReceiving(): boolean {
    return (this.awaited & READABLE) !== 0;
  }

  startReceiving(): void {
    this.await(READABLE, true);
    // A new connection's request is usually there already, and a short one is then over before it is registered.
    if (this.lastRead < 0) this.context.port.schedule(this);
  }

  stopReceiving(): boolean {
    this.await(READABLE, false);
    return !this.readInGroup;
  }

  send(bytes: Uint8Array, start: number, length: number): Result {
    const grouped = this.context.lone.is(this) ? undefined : this.groupFor(length);
    if (grouped === undefined) return this.afterWrite(this.context.system.write(this.handle, bytes, start, length));
    grouped.addSend(this, bytes, start, length);
    this.sendInGroup = true;
    return IN_FLIGHT;
  }

  shutdown(): Result {
    const result = this.context.system.shutdown(this.handle);
    return result === NOT_CONNECTED ? this.afterWrite(this.takeFailure() || BROKEN_PIPE) : result;
  }

  unacknowledged(): Result {
    return this.context.system.unacknowledged(this.handle);
  }

  close(how: 'close' | 'reset'): void {
    const { port, system, grouped, lone } = this.context;
    lone.forget(this);
    if (this.sendInGroup) grouped?.withdrawSend(this);
    this.sendInGroup = this.readInGroup = false;
    this.awaited = this.watched = 0;
    port.interests.drop(this.handle);
    if (how === 'reset') system.resetOnClose(this.handle);
    this.closeHandle();
  }

  tryReceive(buffer: Uint8Array): Result {
    return this.unlessSendKnowsBetter(this.context.system.read(this.handle, buffer, 0, buffer.length));
  }

  trySend(bytes: Uint8Array, length: number): Result {
    return this.unlessCauseIsComing(this.context.system.write(this.handle, bytes, 0, length));
  }

  watch(directions: number): void {
    this.watched = directions;
    this.context.port.interests.set(this, this.awaited | directions);
  }

  takeFailure(): Failure | 0 | undefined {
    return this.kind === 'tcp' ? this.context.system.takeFailure?.(this.handle) : undefined;
  }

  localAddress(): Address | Failure {
    return this.context.system.localAddress(this.handle);
  }

  remoteAddress(): Address | Failure {
    return this.context.system.remoteAddress(this.handle);
  }

  configure(settings: StreamSettings): Result {
    return this.context.system.configure(this.handle, settings);
  }

  duplicate(): Result {
    return this.context.system.duplicate?.(this.handle) ?? UNSUPPORTED;
  }

  getOption(level: number, name: number, value: Uint8Array): Result {
    return this.context.system.getOption?.(this.handle, level, name, value) ?? UNSUPPORTED;
  }

  setOption(level: number, name: number, value: Uint8Array): Result {
    return this.context.system.setOption?.(this.handle, level, name, value) ?? UNSUPPORTED;
  }

  peerCredentials(): PeerCredentials | Failure {
    return this.context.system.peerCredentials?.(this.handle) ?? UNSUPPORTED;
  }

  tcpInfo(): TcpInfo | Failure {
    return this.context.system.tcpInfo?.(this.handle) ?? UNSUPPORTED;
  }

  takeDescriptors(): number[] | Failure {
    return this.context.system.takeDescriptors?.(this.handle) ?? UNSUPPORTED;
  }

  sendDescriptors(bytes: Uint8Array, descriptors: readonly number[]): Result {
    return this.afterWrite(this.context.system.writeDescriptors?.(this.handle, bytes, descriptors) ?? UNSUPPORTED);
  }

  sendFile(file: Handle, position: number, length: number): Result {
    if (this.kind === 'pipe') return 0;
    return this.afterWrite(this.context.system.sendFile?.(this.handle, file, position, length) ?? 0);
  }

  spliceTo(target: Channel): Splice | undefined {
    // A Unix socket's bytes may carry descriptors, which splicing would drop.
    if (this.kind === 'path' || !(target instanceof AdapterChannel) || target.kind === 'pipe') return undefined;
    const splicer = target.context === this.context ? this.context.system.openSplicer?.() : undefined;
    if (typeof splicer !== 'object') return undefined;
    return {
      fill: () => splicer.fill(this.handle),
      drain: (length) => target.afterWrite(splicer.drain(target.handle, length)),
      close: () => splicer.close(),
    };
  }

  /** The reactor's report. */
  ready(events: number, failure?: Failure): void {
    if (events & this.awaited & READABLE) {
      const grouped = this.groupFor(this.lastRead);
      if (failure !== undefined) this.deliver(failure, landingBuffer(), 0);
      else if (grouped !== undefined) grouped.addRead(this);
      else this.readOnce();
    }
    if (events & this.awaited & WRITABLE) {
      this.await(WRITABLE, false);
      this.events.sent(failure ?? TRY_AGAIN);
    }
    if (events & this.watched) this.events.ready(events & (this.watched | ~DIRECTIONS), failure);
  }

  /** As a task: makes a new connection's first read. */
  flush(): void {
    this.readOnce();
  }

  /** The reactor will say if there is more, which is fair to other sockets and saves the read that fails. */
  readOnce(): boolean {
    if (!this.isReceiving) return false;
    const waiting = this.events.waitingBuffer();
    const isDirect = waiting !== undefined && currentLength(waiting) >= SMALLEST_DIRECT_READ;
    // A chunk must be exactly as long as its memory, so only a read whose size can be foreseen is spared the copy.
    const chunk = this.isSteady && waiting === undefined ? Buffer.allocUnsafeSlow(this.lastRead) : undefined;
    const target = isDirect ? waiting : (chunk ?? landingBuffer());
    const result = this.tryReceive(target);
    if (result === chunk?.length) giveAway(chunk);
    this.deliver(result, target, 0);
    return result !== WOULD_BLOCK;
  }

  expectRead(): void {
    this.readInGroup = true;
  }

  finishRead(read: Result, bytes: Uint8Array, start: number): void {
    if (!this.readInGroup) return;
    const result = this.unlessSendKnowsBetter(read);
    const wasStopped = !this.isReceiving;
    this.readInGroup = false;
    this.deliver(result, bytes, start);
    // A handler that has closed the channel meanwhile has also unlinked it.
    if (wasStopped && this.linked && (result > 0 || result === WOULD_BLOCK)) this.events.receiveStopped();
  }

  finishSend(result: Result): void {
    if (!this.sendInGroup) return;
    this.sendInGroup = false;
    this.events.sent(this.afterWrite(result));
  }

  /** Gives a read's result to the owner. */
  protected deliver(result: Result, bytes: Uint8Array, start: number): void {
    this.isSteady = result === this.lastRead && result >= SMALLEST_DIRECT_READ;
    this.lastRead = Math.max(result, 0);
    if (result > 0) {
      this.events.received(bytes, start, result);
    } else if (result !== WOULD_BLOCK) {
      this.await(READABLE, false);
      this.events.receiveEnded(result);
    }
  }

  /** Takes what a write gave. If the kernel had no room, `sent` will say when to try again. */
  protected afterWrite(written: Result): Result {
    const result = this.unlessCauseIsComing(written);
    if (result === WOULD_BLOCK) this.await(WRITABLE, true);
    return result;
  }

  /**
   * The kernel tells only one call why a connection was lost, and gives later writes `EPIPE`. If that call may be a read
   * whose result is still to be delivered, the write waits, so that both directions fail with the real cause.
   */
  protected unlessCauseIsComing(result: Result): Result {
    return result === BROKEN_PIPE && this.readInGroup ? WOULD_BLOCK : result;
  }

  /**
   * Once a send has been told of a reset, reads get what looks like a clean end. A subclass whose sends are answered later
   * holds such a read back until then.
   */
  protected unlessSendKnowsBetter(result: Result): Result {
    return result;
  }

  protected closeHandle(): void {
    const closing = this.context.system.close(this.handle);
    if (closing) closing.then(() => this.events.released());
    else this.events.released();
  }

  private await(direction: number, wanted: boolean): void {
    this.awaited = wanted ? this.awaited | direction : this.awaited & ~direction;
    this.context.port.interests.set(this, this.awaited | this.watched);
  }

  private groupFor(size: number): GroupedCalls | undefined {
    const { grouped } = this.context;
    return size < SMALLEST_UNGROUPED && grouped?.calls.accepts(this.handle) ? grouped : undefined;
  }
}
