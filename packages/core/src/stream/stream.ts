import type { Address, CodedError, Options } from '../api/common.js';
import type { Engine } from '../engine/engine.js';
import { LoopResource } from '../engine/resource.js';
import { cancelledError, closedError, formatAddress, systemError } from '../errors.js';
import { Readiness, type Watchable } from '../readiness/readiness.js';
import { blamePeer } from '../reporting.js';
import type { Channel, ChannelEvents } from '../seam/channel.js';
import { type Failure, failureOf, type Result } from '../seam/errno.js';
import { ERROR, HANGUP, READABLE, WRITABLE } from '../seam/reactor.js';
import type { StreamKind } from '../seam/system.js';
import { ClosedPromise } from './closed-promise.js';
import { Closer, type CloserHost } from './closer.js';
import { IdleTimer, ReadTimer } from './idle-timer.js';
import type { Monitor } from './monitor.js';
import type { Limits } from './options.js';
import { HIGH_WATER_MARK, Reader, type ReaderHost } from './read/reader.js';
import { Writer } from './write/writer.js';

const UNNAMED: Address = Object.freeze({ path: '' });

/** The failures of a write that say the whole connection is lost, and that the kernel will not repeat to a read. */
const CONNECTION_LOST = new Set(['ECONNRESET', 'ETIMEDOUT', 'EHOSTUNREACH', 'ENETUNREACH'].map(failureOf));
/** The failures of a socket that no peer can bring about. */
const LOCAL_FAULTS = new Set(['ENOMEM', 'EBADF', 'EINVAL', 'EFAULT'].map(failureOf));
const BROKEN_PIPE = failureOf('EPIPE');
/** More than a kernel's receive buffer holds by default. */
const MOST_FETCHED_AFTER_LOSS = 8 * 1024 * 1024;

/** The state of features that few sockets use, kept apart so that the others stay small. */
class RareState {
  readiness: Readiness | undefined = undefined;
  /** Set while core receives ahead in order to learn that the stream is readable. */
  awaitsReadable = false;
  monitors: Monitor[] = [];
  /** The timers of the `idleTimeout` and `readTimeout` options, which are among the monitors. */
  idleTimer: IdleTimer | undefined = undefined;
  readTimer: IdleTimer | undefined = undefined;
  maxQueuedBytes = Infinity;
  /** It was adopted with bytes on their way that its former owner had written. */
  hasInheritedWrites = false;
  /** The error of a write that found the peer gone, while the rest of its input is being fetched. */
  peerGone: CodedError | undefined = undefined;
  closed: ClosedPromise | undefined = undefined;
}

/** A socket's private state: its channel and its lifetime, which its reader, writer and closer share. */
export class Stream extends LoopResource implements ChannelEvents, ReaderHost, CloserHost, Watchable {
  bytesRead = 0;
  bytesWritten = 0;
  /** Until `close`, `reset` or `handOver` is called. A lost connection stays open, and keeps giving its error. */
  isOpen = true;
  /** Whether `serve` runs a handler for it. */
  isServed = false;
  hasSentEnd = false;
  /** Why the connection is lost. The kernel says so once, so it is kept for both directions. */
  failure: CodedError | undefined = undefined;
  /** Gone once it has been given up. */
  channel: Channel | undefined;
  closer: Closer | undefined = undefined;
  readonly streamKind: StreamKind;
  readonly reader: Reader = new Reader(this);
  ownWriter: Writer | undefined = undefined;
  ownRare: RareState | undefined = undefined;
  private remote: Address | undefined = undefined;
  /** Who waits for the channel to be released, or `true` once it is. */
  private afterRelease: (() => void)[] | true | undefined = undefined;

  constructor(
    engine: Engine,
    /** The object through which the program may read and write. Adding a layer puts another in its place. */
    public socket: object,
    channel: Channel,
    private local: Address | undefined,
  ) {
    super(engine);
    this.channel = channel;
    this.streamKind = channel.kind;
    channel.events = this;
    engine.setOwner(channel.handle, this);
  }

  get kind(): 'socket' {
    return 'socket';
  }

  get isSocket(): boolean {
    return this.streamKind === 'tcp' || this.streamKind === 'path';
  }

  /** Whether the stream's two directions can end apart. */
  get canHalfClose(): boolean {
    return this.streamKind === 'tcp' || (this.streamKind === 'path' && this.engine.capabilities.unixSockets);
  }

  /** Do not keep it while its queue is empty, since it may then be retired. */
  get writer(): Writer {
    this.ownWriter ??= new Writer(this);
    return this.ownWriter;
  }

  get rare(): RareState {
    this.ownRare ??= new RareState();
    return this.ownRare;
  }

  get maxQueuedBytes(): number {
    return this.ownRare?.maxQueuedBytes ?? Infinity;
  }

  get hasQueuedWrites(): boolean {
    return this.ownWriter?.head !== undefined;
  }

  /** Why bytes that were written will not all arrive, if that is known. */
  get writeFailure(): Error | undefined {
    return this.ownWriter?.failure;
  }

  get readAheadLimit(): number {
    const rare = this.ownRare;
    if (rare === undefined) return 0;
    // A TCP connection that is gone can bring no more than the kernel holds already, so all of that is fetched.
    if (rare.peerGone && this.streamKind === 'tcp') return MOST_FETCHED_AFTER_LOSS;
    return rare.peerGone || rare.awaitsReadable || rare.monitors.some((each) => each.needsInput) ? HIGH_WATER_MARK : 0;
  }

  get localAddress(): Address {
    this.local ??= this.askAddress('localAddress');
    return this.local;
  }

  get remoteAddress(): Address {
    this.remote ??= this.askAddress('remoteAddress');
    return this.remote;
  }

  get closed(): Promise<Error | undefined> {
    const { rare } = this;
    if (rare.closed === undefined) {
      rare.closed = new ClosedPromise(this);
      // A pipe is never reset, and other processes may be reading it too.
      if (this.isSocket) this.addMonitor(rare.closed);
    }
    if (this.closer ? this.closer.settled : this.afterRelease === true) this.closeSettled(undefined);
    return rare.closed.promise;
  }

  /** Enters the loop's list. Call it once `socket` is whole. */
  announce(): void {
    this.register(this.socket);
  }

  describe(): string {
    return formatAddress(this.remoteAddress) || formatAddress(this.localAddress) || this.streamKind;
  }

  waitingFor(): string[] {
    const { consumer } = this.reader;
    return [
      ...(consumer ? [consumer.syscall] : []),
      ...(this.hasQueuedWrites ? ['write'] : []),
      ...(this.ownRare?.readiness?.waitingFor() ?? []),
      ...(this.isOpen ? [] : ['close']),
    ];
  }

  checkOpen(syscall: string): void {
    if (!this.isOpen) throw closedError(syscall, 'socket');
  }

  /** Throws unless the program may read and write through `socket`. */
  checkUsable(socket: object, syscall: string): void {
    if (this.isOpen && socket === this.socket) return;
    this.checkOpen(syscall);
    throw systemError(
      'EBUSY',
      syscall,
      undefined,
      'a layer such as TLS has taken this socket over; use the one it gave',
    );
  }

  setLimits({ idleTimeout, readTimeout, maxQueuedBytes }: Limits): void {
    if (readTimeout !== undefined) {
      const { rare } = this;
      rare.readTimer = this.replaceTimer(
        rare.readTimer,
        ReadTimer,
        readTimeout,
        `no input for ${readTimeout} ms (readTimeout)`,
      );
    }
    if (idleTimeout !== undefined) {
      const { rare } = this;
      rare.idleTimer = this.replaceTimer(
        rare.idleTimer,
        IdleTimer,
        idleTimeout,
        `idle for ${idleTimeout} ms (idleTimeout)`,
      );
    }
    if (maxQueuedBytes === undefined) return;
    this.rare.maxQueuedBytes = maxQueuedBytes;
    this.ownWriter?.wake();
  }

  /** If the socket is closing or lost already, the monitor is stopped at once. */
  addMonitor(monitor: Monitor): void {
    if (!this.isOpen || this.channel === undefined) {
      monitor.stop();
      return;
    }
    this.rare.monitors.push(monitor);
    this.reader.readAhead();
    monitor.inputChanged?.();
  }

  removeMonitor(monitor: Monitor): void {
    this.rare.monitors = this.rare.monitors.filter((each) => each !== monitor);
  }

  // What the channel reports.

  waitingBuffer(): Uint8Array | undefined {
    return this.reader.waitingBuffer();
  }

  received(bytes: Uint8Array, start: number, length: number): void {
    if (this.engine.exiting) return;
    this.engine.counters.events++;
    this.countRead(length);
    this.reader.received(bytes, start, length);
  }

  receiveEnded(result: Failure | 0): void {
    // The kernel reports a reset once. If a write got it, what looks like the end here is that reset.
    const error = result === 0 ? this.failure : this.errorOf(result, 'read');
    this.engine.counters.events++;
    if (!error) this.reader.endWith('end');
    const loss = error ?? this.ownRare?.peerGone;
    if (loss) this.lose(loss);
    else this.closer?.check();
  }

  receiveStopped(): void {
    this.reader.stopped();
  }

  sent(result: Result): void {
    this.writer.sent(result);
  }

  sendStalled(): void {
    this.writer.sendStalled();
  }

  ready(events: number, failure?: Failure): void {
    this.ownRare?.readiness?.ready(events, failure);
  }

  released(): void {
    const waiting = this.afterRelease;
    this.afterRelease = true;
    this.dropHold();
    this.unregister(this.failure ?? this.writeFailure, this.socket);
    if (Array.isArray(waiting)) for (const callback of waiting) callback();
    if (this.closer === undefined) this.closeSettled(undefined);
  }

  // What the reader and the writer report.

  countRead(count: number): void {
    const { counters } = this.engine;
    counters.reads++;
    counters.bytesRead += count;
    this.bytesRead += count;
    if (this.ownRare !== undefined) for (const monitor of this.ownRare.monitors) monitor.moved?.(true);
  }

  countWritten(count: number): void {
    this.engine.counters.bytesWritten += count;
    this.bytesWritten += count;
    if (this.ownRare !== undefined) for (const monitor of this.ownRare.monitors) monitor.moved?.(false);
  }

  retire(writer: object): void {
    if (this.ownWriter === writer) this.ownWriter = undefined;
  }

  override flushAtExit(): void {
    this.ownWriter?.flushAtExit();
    // A layer may have bytes of its own to send, although no write is queued.
    if (this.channel?.mustShutDown) this.channel.flushAtExit?.();
  }

  // The readiness style.

  readiness(): Readiness {
    this.checkOpen('watch');
    this.rare.readiness ??= new Readiness(this);
    return this.rare.readiness;
  }

  watch(directions: number): void {
    if (this.channel?.watch) {
      this.channel.watch(directions);
      return;
    }
    this.rare.awaitsReadable = (directions & READABLE) !== 0;
    this.reader.readAhead();
  }

  knownEvents(): number {
    const { channel, reader } = this;
    if (channel === undefined) return READABLE | WRITABLE | HANGUP | ERROR;
    const readable = reader.outcome ? READABLE | HANGUP : reader.size > 0 ? READABLE : 0;
    return this.writeFailure || !(channel.watch || this.hasQueuedWrites) ? readable | WRITABLE : readable;
  }

  blockedDirections(): number {
    return this.hasQueuedWrites ? WRITABLE : 0;
  }

  readinessChanged(): void {
    if (this.ownRare === undefined) return;
    this.ownRare.readiness?.refresh();
    for (const monitor of this.ownRare.monitors) monitor.inputChanged?.();
  }

  // Losing the connection.

  /** How many written bytes a close or an exit would put at risk, or a negative number if the backend cannot tell. */
  undelivered(): number {
    const hasWritten = this.bytesWritten > 0 || this.ownRare?.hasInheritedWrites;
    // What any other kind of stream has written is with its peer at once.
    return this.streamKind === 'tcp' && hasWritten ? (this.channel?.unacknowledged() ?? 0) : 0;
  }

  writeErrorOf(failure: Failure, syscall: string): CodedError {
    const error = this.errorOf(failure, syscall);
    if (CONNECTION_LOST.has(failure)) this.failure ??= error;
    else if (failure !== BROKEN_PIPE || !this.isSocket) return error;
    // What the kernel has received may still be read, so it is fetched before the channel is given up.
    this.rare.peerGone = error;
    if (this.reader.outcome) this.lose(error);
    else this.reader.readAhead();
    return error;
  }

  /** Asks the channel whether the connection has ended, and gives whether it is worth asking again. */
  lookForLoss(): boolean {
    const failure = this.channel?.takeFailure?.();
    if (failure) this.writeErrorOf(failure, 'write');
    return failure === 0;
  }

  giveUpOnPeer(code: string, syscall: string, reason: string): void {
    this.lose(blamePeer(systemError(code, syscall, this.remoteAddress, reason), this));
  }

  /** The connection is gone in both directions, so its channel is given up without waiting for a `close`. */
  lose(error: CodedError): void {
    this.failure ??= error;
    if (this.hasLostWrites(error)) this.writer.failure ??= error;
    this.giveUpChannel('reset');
    if (!this.closer?.hasSentWrites) this.ownWriter?.fail(error);
    this.reader.endWith(error);
    this.stopMonitors();
    this.closer?.check();
  }

  // Closing.

  close(options?: Options, cutOff = false): Promise<void> {
    if (!this.isOpen) return this.closed.then(() => {});
    const closer = new Closer(this, options);
    this.closer = closer;
    this.beginClosing(cutOff);
    closer.start(options?.signal);
    return closer.promise;
  }

  reset(): Promise<void> {
    if (this.isOpen) this.beginClosing(true);
    this.closer?.interrupt();
    this.ownWriter?.clear(cancelledError('write'));
    this.giveUpChannel('reset');
    return this.untilReleased();
  }

  /** A handler of `serve` did not ask for this close, and must not take it for the end of its request. */
  override closeWithLoop(): Promise<void> {
    this.close(undefined, this.isServed).catch(() => {});
    this.closer?.hurry();
    return this.untilReleased();
  }

  /** From here on every operation is refused, and those that wait to read are told. */
  beginClosing(cutOff: boolean): void {
    this.isOpen = false;
    this.ownRare?.readiness?.close();
    this.reader.cancel(cutOff);
    this.stopMonitors();
  }

  /** Closes the channel, if that has not been done. */
  giveUpChannel(how: 'close' | 'reset'): void {
    const { channel } = this;
    if (channel === undefined) return;
    // They are often wanted for a log line after the channel is gone.
    this.local = this.localAddress;
    this.remote = this.remoteAddress;
    this.channel = undefined;
    this.hold();
    this.engine.disown(channel.handle);
    channel.close(how);
  }

  /** Resolves `closed`. A close may get here before the channel is released, when it lets its caller go early. */
  closeSettled(error: unknown): void {
    this.failure ??= error as CodedError | undefined;
    this.ownRare?.closed?.resolve(this.failure ?? this.writeFailure);
  }

  /** Calls `callback` once the channel is released, which may be now. */
  whenReleased(callback: () => void): void {
    if (this.afterRelease === true) callback();
    else if (this.afterRelease) this.afterRelease.push(callback);
    else this.afterRelease = [callback];
  }

  untilReleased(): Promise<void> {
    return new Promise((resolve) => this.whenReleased(resolve));
  }

  private errorOf(failure: Failure, syscall: string): CodedError {
    if (this.failure) return this.failure;
    const error = systemError(failure, syscall, this.remoteAddress);
    return this.isSocket && !LOCAL_FAULTS.has(failure) ? blamePeer(error, this) : error;
  }

  /** Whether writes that have resolved go down with the connection. Without a count, a close can only assume so. */
  private hasLostWrites({ code }: CodedError): boolean {
    // A Unix socket is reset only when its peer closes with bytes unread.
    if (this.streamKind !== 'tcp') return code === 'ECONNRESET' && this.bytesWritten > 0;
    const undelivered = this.undelivered();
    return undelivered > 0 || (undelivered < 0 && this.closer !== undefined);
  }

  private replaceTimer(
    old: IdleTimer | undefined,
    Timer: typeof IdleTimer,
    ms: number,
    reason: string,
  ): IdleTimer | undefined {
    old?.stop();
    if (old) this.removeMonitor(old);
    if (ms === 0) return undefined;
    const timer = new Timer(this, ms, () => this.giveUpOnPeer('ETIMEDOUT', 'read', reason));
    this.addMonitor(timer);
    return timer;
  }

  private stopMonitors(): void {
    for (const monitor of this.ownRare?.monitors.splice(0) ?? []) monitor.stop();
  }

  private askAddress(which: 'localAddress' | 'remoteAddress'): Address {
    const answer = this.isSocket ? this.channel?.[which]() : undefined;
    return typeof answer === 'object' ? answer : UNNAMED;
  }
}
