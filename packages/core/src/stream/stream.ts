import { AdapterChannel } from '../adapter/adapter-channel.js';
import { FileChannel } from '../adapter/file-channel.js';
import type { Address, CodedError } from '../api/common.js';
import type { Engine } from '../engine/engine.js';
import { LoopResource } from '../engine/resource.js';
import { closedError, formatAddress, systemError } from '../errors.js';
import { Readiness, type Watchable } from '../readiness/readiness.js';
import { type Failure, failureOf, type Result } from '../seam/errno.js';
import type { Channel, ChannelEvents } from '../seam/proactor.js';
import { ERROR, HANGUP, READABLE, WRITABLE } from '../seam/reactor.js';
import type { Handle, StreamKind } from '../seam/system.js';
import type { IdleTimer } from './idle-timer.js';
import { Reader } from './read/reader.js';
import { Writer } from './write/writer.js';

const UNNAMED: Address = Object.freeze({ path: '' });

/** The failures of a write that say the whole connection is lost, and that the kernel will not repeat to a read. */
const CONNECTION_LOST = new Set(['ECONNRESET', 'ETIMEDOUT', 'EHOSTUNREACH', 'ENETUNREACH'].map(failureOf));
const BROKEN_PIPE = failureOf('EPIPE');

/** What few sockets need, kept apart so that the others stay small. */
class Extras {
  readiness: Readiness | undefined = undefined;
  idleTimer: IdleTimer | undefined = undefined;
  maxQueuedBytes = Infinity;
  peerGone: CodedError | undefined = undefined;
  closed: Promise<Error | undefined> | undefined = undefined;
  /** Called when the socket starts to close or is lost. */
  readonly dependents = new Set<() => void>();
}

/** A socket's state, which its reader, writer and closer share: the handle, the channel and the lifetime. */
export abstract class Stream extends LoopResource implements ChannelEvents, Watchable {
  bytesRead = 0;
  bytesWritten = 0;
  /** Until `close`, `reset` or `handOver` is called. A lost connection stays open, and keeps giving its error. */
  isOpen = true;
  /** Why the connection is lost. The kernel says so once, so it is kept for both directions. */
  failure: CodedError | undefined = undefined;
  readonly reader: Reader = new Reader(this);
  protected ownWriter: Writer | undefined = undefined;
  protected ownExtras: Extras | undefined = undefined;
  private ownChannel: Channel | undefined = undefined;
  private remote: Address | undefined = undefined;
  /** Who waits for the handle to be closed, or `true` once it is. */
  private afterRelease: (() => void)[] | true | undefined;

  constructor(
    engine: Engine,
    /** -1 once it has been given up. */
    public handle: Handle,
    readonly streamKind: StreamKind,
    private local: Address | undefined,
  ) {
    super(engine);
    engine.setOwner(handle, this);
  }

  get kind(): 'socket' {
    return 'socket';
  }

  get isSocket(): boolean {
    return this.streamKind === 'tcp' || this.streamKind === 'path';
  }

  /** Do not keep it across a wait, during which it may be retired. */
  get writer(): Writer {
    return this.ownWriter ?? this.openWriter();
  }

  retire(writer: Writer): void {
    if (this.ownWriter === writer) this.ownWriter = undefined;
  }

  get extras(): Extras {
    this.ownExtras ??= new Extras();
    return this.ownExtras;
  }

  get maxQueuedBytes(): number {
    return this.ownExtras === undefined ? Infinity : this.ownExtras.maxQueuedBytes;
  }

  get hasQueuedWrites(): boolean {
    return this.ownWriter?.isEmpty === false;
  }

  /** Why writing has failed, if it has. */
  get writeFailure(): Error | undefined {
    return this.ownWriter?.failure;
  }

  get localAddress(): Address {
    this.local ??= this.askAddress('localAddress');
    return this.local;
  }

  get remoteAddress(): Address {
    this.remote ??= this.askAddress('remoteAddress');
    return this.remote;
  }

  describe(): string {
    return formatAddress(this.remoteAddress) || formatAddress(this.localAddress) || this.streamKind;
  }

  waitingFor(): string[] {
    const { consumer } = this.reader;
    return [
      ...(consumer && this.isOpen ? [consumer.syscall] : []),
      ...(this.hasQueuedWrites ? ['write'] : []),
      ...(this.ownExtras?.readiness?.waitingFor() ?? []),
      ...(this.isOpen ? [] : ['close']),
    ];
  }

  checkOpen(syscall: string): void {
    if (!this.isOpen) throw closedError(syscall, 'socket');
  }

  channel(): Channel {
    const { engine, handle, streamKind } = this;
    this.ownChannel ??=
      streamKind === 'file'
        ? new FileChannel(engine, handle, this)
        : (engine.driver.proactor?.open(handle, streamKind, this) ?? new AdapterChannel(engine, handle, this));
    return this.ownChannel;
  }

  waitingBuffer(): Uint8Array | undefined {
    return this.reader.waitingBuffer();
  }

  received(bytes: Uint8Array, start: number, length: number): void {
    const { engine } = this;
    if (engine.exiting) return;
    // On a reactor, the event was counted when the handle was reported ready.
    if (engine.capabilities.nativeCompletions) engine.counters.events++;
    this.countRead(length);
    this.reader.received(bytes, start, length);
  }

  receiveEnded(result: Failure | 0): void {
    this.reader.ended(result);
  }

  receiveStopped(): void {
    this.reader.stopped();
  }

  sent(result: Result): void {
    this.writer.sent(result);
  }

  countRead(count: number): void {
    const { counters } = this.engine;
    counters.reads++;
    counters.bytesRead += count;
    this.bytesRead += count;
    this.ownExtras?.idleTimer?.touch();
  }

  countWritten(count: number): void {
    this.engine.counters.bytesWritten += count;
    this.bytesWritten += count;
    this.ownExtras?.idleTimer?.touch();
  }

  override flushAtExit(): void {
    this.ownWriter?.flushAtExit();
  }

  readiness(): Readiness {
    this.checkOpen('watch');
    this.extras.readiness ??= new Readiness(this);
    return this.extras.readiness;
  }

  knownEvents(): number {
    const { outcome, hasBytes } = this.reader;
    if (this.handle < 0) return READABLE | WRITABLE | HANGUP | ERROR;
    const always = this.streamKind === 'file' ? READABLE | (WRITABLE & ~this.blockedDirections()) : 0;
    return always | (outcome ? READABLE | HANGUP : 0) | (hasBytes ? READABLE : 0) | (this.writeFailure ? WRITABLE : 0);
  }

  blockedDirections(): number {
    return this.hasQueuedWrites ? WRITABLE : 0;
  }

  readinessChanged(): void {
    this.ownExtras?.readiness?.refresh();
  }

  errorOf(failure: Failure, syscall: string): CodedError {
    return this.failure ?? systemError(failure, syscall, this.remoteAddress);
  }

  /** The kernel has refused a write. Gives the error, and winds the socket up if the peer is gone. */
  writeErrorOf(failure: Failure, syscall: string): CodedError {
    const error = this.errorOf(failure, syscall);
    if (CONNECTION_LOST.has(failure)) this.failure ??= error;
    else if (failure !== BROKEN_PIPE || !this.isSocket) return error;
    // What the kernel has received may still be read, so it is fetched before the handle is given up.
    this.extras.peerGone = error;
    if (this.reader.outcome) this.lose(error);
    else this.reader.readAhead();
    return error;
  }

  /** The error of a write that found the peer gone, while the rest of its input is being fetched. */
  get peerGone(): CodedError | undefined {
    return this.ownExtras?.peerGone;
  }

  /** The connection is gone in both directions, so its handle is given up without waiting for a `close`. */
  lose(error: CodedError): void {
    this.failure ??= error;
    this.giveUpHandle('reset');
    this.ownWriter?.fail(error);
    this.reader.settle(error);
    this.notifyDependents();
  }

  /** From here on every operation is refused, and those that wait to read are told. */
  beginClosing(): void {
    this.isOpen = false;
    this.ownExtras?.readiness?.close();
    this.ownExtras?.idleTimer?.stop();
    this.reader.cancel();
    this.notifyDependents();
  }

  /** Closes the handle, if that has not been done. */
  giveUpHandle(how: 'close' | 'reset'): void {
    const { engine, handle } = this;
    if (handle < 0) return;
    // They are often wanted for a log line after the handle is gone.
    this.local = this.localAddress;
    this.remote = this.remoteAddress;
    this.handle = -1;
    this.ownExtras?.idleTimer?.stop();
    this.hold();
    engine.disown(handle);
    if (how === 'reset') engine.system.resetOnClose(handle);
    if (this.ownChannel) this.ownChannel.close();
    else engine.closeHandle(handle, this);
  }

  released(): void {
    const waiting = this.afterRelease;
    this.afterRelease = true;
    this.ownChannel = undefined;
    this.release();
    this.unregister(this.failure ?? this.writeFailure);
    if (Array.isArray(waiting)) for (const callback of waiting) callback();
  }

  /** Calls `callback` once the handle is closed, which may be now. */
  whenReleased(callback: () => void): void {
    if (this.afterRelease === true) callback();
    else if (this.afterRelease) this.afterRelease.push(callback);
    else this.afterRelease = [callback];
  }

  untilReleased(): Promise<void> {
    return new Promise((resolve) => this.whenReleased(resolve));
  }

  private openWriter(): Writer {
    this.ownWriter = new Writer(this);
    return this.ownWriter;
  }

  private notifyDependents(): void {
    if (this.ownExtras) for (const dependent of this.ownExtras.dependents) dependent();
  }

  private askAddress(which: 'localAddress' | 'remoteAddress'): Address {
    const address = this.handle >= 0 && this.isSocket ? this.engine.system[which](this.handle) : UNNAMED;
    return typeof address === 'number' ? UNNAMED : address;
  }
}
