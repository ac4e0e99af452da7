import type { CodedError } from '../api/common.js';
import type { ConnectionHandler, ServeOptions } from '../api/listener.js';
import type { Socket } from '../api/socket.js';
import { currentContext } from '../engine/context.js';
import { deadline } from '../engine/deadlines.js';
import { type Follower, followResult } from '../engine/followers.js';
import type { LoopResource } from '../engine/resource.js';
import { type Abortable, follow, unfollow } from '../engine/signals.js';
import { List } from '../list.js';
import { isCausedByClosing, printUnlessCausedByPeer, reportTo } from '../reporting.js';
import type { StreamSocket } from '../stream/socket.js';
import { checkDuration, checkLimit, checkObject, checkSignal, checkType } from '../validate.js';
import type { Taker } from './acceptor.js';

const DEFAULT_GRACE = 30_000;

/** What a server needs of its listener. */
export interface Served extends LoopResource {
  /** The server may want connections again. */
  refresh(): void;
}

/** One socket being served. It ends a microtask after its handler, whose own reactions to that promise come first. */
class Connection implements Follower {
  earlier: Connection | undefined = undefined;
  later: Connection | undefined = undefined;

  constructor(
    private readonly server: Server,
    readonly socket: StreamSocket,
  ) {}

  async succeeded(): Promise<void> {
    await undefined;
    try {
      await this.socket.close();
    } catch (error) {
      return this.failed(error);
    }
    this.server.forget(this);
  }

  async failed(error: unknown): Promise<void> {
    await undefined;
    this.server.report(error, this.socket);
    await this.socket.reset();
    this.server.forget(this);
  }
}

/** `listener.serve`. */
export class Server implements Taker, Abortable {
  readonly done: Promise<void>;
  private finish!: () => void;
  private readonly connections = new List<Connection>();
  private readonly stopping = new AbortController();
  private readonly context = currentContext();
  private readonly graceEnd = deadline(() => this.resetAll());
  private readonly options: Required<Omit<ServeOptions, 'signal'>> & Pick<ServeOptions, 'signal'>;
  private listening = true;
  private listenerClosed = false;

  constructor(
    private readonly listener: Served,
    private readonly handler: ConnectionHandler,
    options: ServeOptions,
  ) {
    checkType('handler', handler, 'function');
    checkObject('options', options);
    const { onError = this.printError, signal, grace = DEFAULT_GRACE, maxConnections = Infinity } = options;
    checkType('onError', onError, 'function');
    checkSignal(signal);
    checkDuration('grace', grace);
    checkLimit('maxConnections', maxConnections);
    this.options = { onError, signal, grace, maxConnections };
    this.done = new Promise((resolve) => {
      this.finish = resolve;
    });
    // Every handler may listen to it, which is no leak.
    (require('node:events') as typeof import('node:events')).setMaxListeners(0, this.stopping.signal);
  }

  start(): void {
    const { signal } = this.options;
    this.listener.hold();
    if (signal?.aborted) this.abort(signal);
    else if (signal) follow(signal, this);
  }

  wantsConnection(): boolean {
    return this.connections.size < this.options.maxConnections;
  }

  accepted(socket: StreamSocket): void {
    const connection = new Connection(this, socket);
    this.connections.add(connection);
    // A context of its own, so that one connection's `enterWith` cannot reach the next.
    const context = this.context.runInAsyncScope(currentContext);
    context.runInAsyncScope(this.run, this, connection);
  }

  acceptFailed(error: CodedError): void {
    this.report(error);
  }

  abort(signal: AbortSignal): void {
    this.listener.close();
    this.stopping.abort(signal.reason);
    if (this.connections.size === 0) return;
    // Whoever awaits `serve` must hear of the end, whatever the handlers wait for.
    this.listener.hold();
    this.listener.engine.deadlines.start(this.graceEnd, this.options.grace);
  }

  /** The listener is closing, and `closing` says when it has. */
  stopListening(closing: Promise<void>): void {
    this.listening = false;
    this.listener.release();
    closing.then(() => {
      this.listenerClosed = true;
      this.finishIfDone();
    });
  }

  /** A connection is over, and its socket is closed. */
  forget(connection: Connection): void {
    this.connections.remove(connection);
    if (this.listening) this.listener.refresh();
    else this.finishIfDone();
  }

  report(error: unknown, socket?: Socket): void {
    this.context.runInAsyncScope(() => reportTo(this.options.onError, error, socket));
  }

  private run(connection: Connection): void {
    try {
      const result = this.handler.call(undefined, connection.socket, this.stopping.signal);
      if (!followResult(result, connection)) connection.succeeded();
    } catch (error) {
      connection.failed(error);
    }
  }

  private resetAll(): void {
    this.listener.release();
    for (const { socket } of this.connections.toArray()) socket.reset();
  }

  private finishIfDone(): void {
    if (!this.listenerClosed || this.connections.size > 0) return;
    if (this.graceEnd.isRunning) this.listener.release();
    this.listener.engine.deadlines.stop(this.graceEnd);
    if (this.options.signal) unfollow(this.options.signal, this);
    this.finish();
  }

  /** Being interrupted is what a handler should expect once the server is stopping. */
  private readonly printError = (error: unknown, _socket?: Socket): void => {
    if (this.listening || !isCausedByClosing(error)) printUnlessCausedByPeer(error);
  };
}
