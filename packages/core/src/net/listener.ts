import type { Address, CodedError, Options } from '../api/common.js';
import type { ConnectionHandler, Listener, ServeOptions } from '../api/listener.js';
import type { Socket } from '../api/socket.js';
import { deadline } from '../engine/deadlines.js';
import type { Engine } from '../engine/engine.js';
import { LoopResource } from '../engine/resource.js';
import { admit, GroupedWait, promised, type WaitGroup } from '../engine/wait.js';
import { cancelledError, closedError, formatAddress, systemError } from '../errors.js';
import { List } from '../list.js';
import { Queue } from '../queue.js';
import { Readiness, type Watchable } from '../readiness/readiness.js';
import type { Channel } from '../seam/channel.js';
import { type Failure, WOULD_BLOCK } from '../seam/errno.js';
import type { AcceptChannel, AcceptEvents } from '../seam/proactor.js';
import { READABLE, WRITABLE } from '../seam/reactor.js';
import type { StreamSettings } from '../seam/system.js';
import type { Limits } from '../stream/options.js';
import { StreamSocket } from '../stream/socket.js';
import { type Served, Server } from './server.js';

const WILDCARDS = ['0.0.0.0', '::'];
/** Out of descriptors, accepting would fail again at once and spin, so it pauses. In milliseconds. */
const FIRST_PAUSE = 10;
const LONGEST_PAUSE = 500;

/**
 * The public `Listener`. Its channel accepts only while someone wants a connection, which leaves other clients in the
 * backlog. What arrives all the same waits in the inbox, so the two styles can take turns and an abort loses nothing.
 */
export class StreamListener extends LoopResource implements Listener, AcceptEvents, Watchable, Served {
  readonly address: Address;
  private readonly inbox = new Queue<Channel | Failure>();
  private readonly accepts: WaitGroup<Socket> = new List();
  private server: Server | undefined = undefined;
  private ownReadiness: Readiness | undefined = undefined;
  private isOpen = true;
  private accepting = false;
  /** The readiness style wants one connection in the inbox. */
  private acceptsAhead = false;
  private pause = 0;
  private readonly pauseEnd = deadline(() => this.refresh());
  /** The address of every accepted socket, unless the listener is on all interfaces. */
  private readonly local: Address | undefined;
  private markClosed!: () => void;
  readonly closed = new Promise<void>((resolve) => {
    this.markClosed = resolve;
  });

  constructor(
    engine: Engine,
    readonly channel: AcceptChannel,
    private readonly limits: Limits,
    /** For an inherited listener, whose waiting connections were made before any setting could be passed on to them. */
    private readonly settings?: StreamSettings,
  ) {
    super(engine);
    this.address = Object.freeze({ ...channel.address });
    this.local = 'host' in this.address && WILDCARDS.includes(this.address.host) ? undefined : this.address;
    channel.events = this;
    engine.setOwner(channel.handle, this);
    this.register();
  }

  get kind(): 'listener' {
    return 'listener';
  }

  get fd(): number {
    return this.isOpen && this.engine.capabilities.descriptors ? this.channel.handle : -1;
  }

  describe(): string {
    return formatAddress(this.address);
  }

  waitingFor(): string[] {
    return this.server ? ['serve'] : this.accepts.toArray().map(({ syscall }) => syscall);
  }

  accept(options?: Options): Promise<Socket> {
    return promised(() => {
      admit(options);
      this.checkUnserved('accept');
      const { promise } = new GroupedWait(this.accepts, this, 'accept', options);
      this.refresh();
      return promise;
    });
  }

  tryAccept(): Socket | null {
    this.checkUnserved('accept');
    const result = this.inbox.shift() ?? this.channel.tryAccept?.() ?? WOULD_BLOCK;
    if (result === WOULD_BLOCK) {
      this.ownReadiness?.wouldBlock(READABLE);
      this.acceptsAhead ||= !this.channel.tryAccept;
    }
    this.refresh();
    if (result === WOULD_BLOCK) return null;
    if (typeof result === 'number') throw this.errorOf(result);
    return this.socketFor(result);
  }

  /** As with `serve`, running out of descriptors is printed and waited out, since any crowd of clients can cause it. */
  async *[Symbol.asyncIterator](): AsyncIterator<Socket> {
    while (this.isOpen) {
      this.checkUnserved('accept');
      const socket = await this.accept().catch((error: unknown) => {
        if (this.isOpen) console.error(error);
      });
      if (socket) yield socket;
    }
  }

  async serve(handler: ConnectionHandler, options: ServeOptions = {}): Promise<void> {
    this.checkUnserved('serve');
    if (this.accepts.size > 0) throw systemError('EBUSY', 'serve', this.address, 'an accept is waiting already');
    this.server = new Server(this, handler, options);
    this.server.start();
    // Handlers never run within this call.
    await undefined;
    this.refresh();
    return this.server.done;
  }

  close(): Promise<void> {
    if (!this.isOpen) return this.closed;
    const { engine, channel } = this;
    this.isOpen = false;
    engine.deadlines.stop(this.pauseEnd);
    this.ownReadiness?.close();
    for (const wait of this.accepts.toArray()) wait.reject(cancelledError('accept'));
    const untaken = [...this.inbox].filter((each) => typeof each !== 'number');
    engine.disown(channel.handle);
    this.hold();
    Promise.all([channel.close(), ...untaken.map((each) => new StreamSocket(engine, each).reset())]).then(() => {
      this.dropHold();
      this.unregister();
      this.markClosed();
    });
    this.server?.stopListening(this.closed);
    return this.closed;
  }

  accepted(result: Channel | Failure): void {
    this.engine.counters.events++;
    this.pause = typeof result === 'number' ? Math.min(Math.max(this.pause * 2, FIRST_PAUSE), LONGEST_PAUSE) : 0;
    if (this.pause > 0) this.engine.deadlines.start(this.pauseEnd, this.pause);
    this.inbox.push(result);
    this.refresh();
  }

  /** Hands out what is in the inbox, and starts or stops the channel. Call it when anyone's wish may have changed. */
  refresh(): void {
    while (this.inbox.length > 0 && this.isWanted()) this.handOut(this.inbox.shift() as Channel | Failure);
    this.ownReadiness?.refresh();
    this.updateChannel();
  }

  readiness(): Readiness {
    this.checkOpen('watch');
    this.ownReadiness ??= new Readiness(this);
    return this.ownReadiness;
  }

  watch(directions: number): void {
    this.acceptsAhead = (directions & READABLE) !== 0;
    this.updateChannel();
  }

  knownEvents(): number {
    return this.inbox.length > 0 ? READABLE : 0;
  }

  blockedDirections(): number {
    return WRITABLE;
  }

  private isWanted(): boolean {
    return this.isOpen && (this.server ? this.server.wantsConnection() : this.accepts.size > 0);
  }

  private updateChannel(): void {
    const isWanted = this.isWanted() || (this.acceptsAhead && this.inbox.length === 0);
    const accepting = isWanted && !this.pauseEnd.isRunning;
    if (!this.isOpen || accepting === this.accepting) return;
    this.accepting = accepting;
    if (accepting) this.channel.startAccepting();
    else this.channel.stopAccepting();
  }

  private handOut(result: Channel | Failure): void {
    const { server } = this;
    const wait = this.accepts.first;
    if (typeof result !== 'number') {
      const socket = this.socketFor(result);
      if (server) server.accepted(socket);
      else wait?.resolve(socket);
    } else if (server) server.report(this.errorOf(result));
    else wait?.reject(this.errorOf(result));
  }

  private socketFor(channel: Channel): StreamSocket {
    this.engine.counters.accepts++;
    if (this.settings) channel.configure(this.settings);
    return new StreamSocket(this.engine, channel, this.limits, this.local);
  }

  private errorOf(failure: Failure): CodedError {
    return systemError(failure, 'accept', this.address);
  }

  private checkOpen(syscall: string): void {
    if (!this.isOpen) throw closedError(syscall, 'listener');
  }

  private checkUnserved(syscall: string): void {
    this.checkOpen(syscall);
    if (this.server) throw systemError('EBUSY', syscall, this.address, 'the listener is being served');
  }
}
