import type { Address, CodedError, Options } from '../api/common.js';
import type { ConnectionHandler, Listener, ServeOptions } from '../api/listener.js';
import type { Socket } from '../api/socket.js';
import type { Engine } from '../engine/engine.js';
import { LoopResource } from '../engine/resource.js';
import { admit, GroupedWait, type WaitGroup } from '../engine/wait.js';
import { cancelledError, closedError, formatAddress, systemError } from '../errors.js';
import { List } from '../list.js';
import { Readiness, type Watchable } from '../readiness/readiness.js';
import { READABLE, WRITABLE } from '../seam/reactor.js';
import type { Handle } from '../seam/system.js';
import type { Limits } from '../stream/options.js';
import type { StreamSocket } from '../stream/socket.js';
import { Acceptor, type Taker } from './acceptor.js';
import { type Served, Server } from './server.js';

/** The public `Listener`. Its connections go to its server if it has one, and else to the accepts that wait. */
export class StreamListener extends LoopResource implements Listener, Watchable, Taker, Served {
  private readonly acceptor: Acceptor;
  private readonly accepts: WaitGroup<Socket> = new List();
  private server: Server | undefined = undefined;
  private ownReadiness: Readiness | undefined = undefined;
  private markClosed!: () => void;
  readonly closed = new Promise<void>((resolve) => {
    this.markClosed = resolve;
  });

  constructor(
    engine: Engine,
    public handle: Handle,
    readonly address: Address,
    limits: Limits,
  ) {
    super(engine);
    this.acceptor = new Acceptor(engine, handle, address, limits, this);
    engine.setOwner(handle, this);
    this.register();
  }

  get kind(): 'listener' {
    return 'listener';
  }

  describe(): string {
    return formatAddress(this.address);
  }

  waitingFor(): string[] {
    return this.server ? ['serve'] : this.accepts.toArray().map(({ syscall }) => syscall);
  }

  accept(options?: Options): Promise<Socket> {
    try {
      admit(options);
      this.checkUnserved('accept');
    } catch (error) {
      return Promise.reject(error);
    }
    const { promise } = new GroupedWait(this.accepts, this, 'accept', options);
    this.acceptor.useCredit();
    return promise;
  }

  tryAccept(): Socket | null {
    this.checkUnserved('accept');
    const socket = this.acceptor.acceptNow();
    if (socket === null) this.ownReadiness?.wouldBlock(READABLE);
    return socket;
  }

  async *[Symbol.asyncIterator](): AsyncIterator<Socket> {
    while (this.handle >= 0) {
      const socket = await this.accept().catch((error: unknown) => {
        if (this.handle >= 0) throw error;
      });
      if (socket) yield socket;
    }
  }

  async serve(handler: ConnectionHandler, options: ServeOptions = {}): Promise<void> {
    const server = new Server(this, handler, options);
    this.checkUnserved('serve');
    if (this.accepts.size > 0) throw systemError('EBUSY', 'serve', this.address, 'an accept is waiting already');
    this.server = server;
    server.start();
    this.refresh();
    return server.done;
  }

  close(): Promise<void> {
    if (this.handle < 0) return this.closed;
    const { engine, handle } = this;
    this.handle = -1;
    this.acceptor.close();
    this.ownReadiness?.close();
    for (const wait of this.accepts.toArray()) wait.reject(cancelledError('accept'));
    engine.disown(handle);
    this.hold();
    Promise.resolve(engine.system.close(handle)).then(() => {
      this.release();
      this.unregister();
      this.markClosed();
    });
    this.server?.stopListening(this.closed);
    return this.closed;
  }

  refresh(): void {
    if (this.handle >= 0) this.acceptor.refresh();
  }

  wantsConnection(): boolean {
    return this.handle >= 0 && (this.server ? this.server.wantsConnection() : this.accepts.size > 0);
  }

  accepted(socket: StreamSocket): void {
    if (this.server) this.server.accepted(socket);
    else this.accepts.first?.resolve(socket);
  }

  acceptFailed(error: CodedError): void {
    if (this.server) this.server.acceptFailed(error);
    else this.accepts.first?.reject(error);
  }

  readiness(): Readiness {
    this.checkOpen('watch');
    this.ownReadiness ??= new Readiness(this);
    return this.ownReadiness;
  }

  knownEvents(): number {
    return 0;
  }

  blockedDirections(): number {
    return WRITABLE;
  }

  private checkOpen(syscall: string): void {
    if (this.handle < 0) throw closedError(syscall, 'listener');
  }

  private checkUnserved(syscall: string): void {
    this.checkOpen(syscall);
    if (this.server) throw systemError('EBUSY', syscall, this.address, 'the listener is being served');
  }
}
