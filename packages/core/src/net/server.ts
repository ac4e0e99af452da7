import type { ConnectionHandler, ServeOptions } from '../api/listener.js';
import type { Socket } from '../api/socket.js';
import { Context } from '../engine/context.js';
import { deadline } from '../engine/deadlines.js';
import { type Follower, followResult } from '../engine/followers.js';
import type { LoopResource } from '../engine/resource.js';
import { type Abortable, follow, unfollow } from '../engine/signals.js';
import { errorCode } from '../errors.js';
import { List } from '../list.js';
import { isCausedByClosing, printUnlessCausedByPeer, reportTo } from '../reporting.js';
import { streamBehind } from '../stream/socket.js';
import type { Stream } from '../stream/stream.js';
import { checkDuration, checkKeys, checkLimit, checkSignal, checkType } from '../validate.js';

const DEFAULT_GRACE = 30_000;

const newContext = (): Context => new Context();

/** What a server needs of its listener. */
export interface Served extends LoopResource {
  /** The server may want connections again. */
  refresh(): void;
}

/**
 * One socket being served, until its descriptor is gone. It acts a microtask after its handler has settled, so that the
 * handler's own reactions to that promise come first.
 */
class Connection implements Follower {
  earlier: Connection | undefined = undefined;
  later: Connection | undefined = undefined;

  constructor(
    private readonly server: Server,
    readonly socket: Socket,
  ) {}

  get stream(): Stream {
    return streamBehind(this.socket) as Stream;
  }

  async succeeded(): Promise<void> {
    await undefined;
    try {
      await this.stream.close();
    } catch (error) {
      if (!this.server.isOwnAbort(error)) this.server.report(error, this.socket);
    }
    this.end();
  }

  async failed(error: unknown): Promise<void> {
    if (this.server.isOwnAbort(error)) return this.succeeded();
    await undefined;
    this.server.report(error, this.socket);
    // A close that has begun was meant to deliver what is queued.
    if (this.stream.isOpen) this.stream.reset();
    this.end();
  }

  private end(): void {
    if (!this.server.listening) this.stream.closer?.hurry();
    this.stream.whenReleased(() => this.server.forget(this));
  }
}

/** `listener.serve`. */
export class Server implements Abortable {
  readonly done: Promise<void>;
  listening = true;
  private finish!: () => void;
  private readonly connections = new List<Connection>();
  private readonly stopping = new AbortController();
  private readonly context: Context;
  private readonly graceEnd = deadline(() => this.resetAll());
  private readonly options: Required<Omit<ServeOptions, 'signal'>> & Pick<ServeOptions, 'signal'>;
  private listenerClosed = false;

  constructor(
    private readonly listener: Served,
    private readonly handler: ConnectionHandler,
    options: ServeOptions,
  ) {
    checkType('handler', handler, 'function');
    checkKeys('options', options, ['onError', 'signal', 'grace', 'maxConnections']);
    const { onError = this.printError, signal, grace = DEFAULT_GRACE, maxConnections = Infinity } = options;
    checkType('onError', onError, 'function');
    checkSignal(signal);
    checkDuration('grace', grace);
    checkLimit('maxConnections', maxConnections);
    this.options = { onError, signal, grace, maxConnections };
    this.context = new Context();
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

  accepted(socket: Socket): void {
    const connection = new Connection(this, socket);
    connection.stream.isServed = true;
    this.connections.add(connection);
    // A context of its own, so that one connection's `enterWith` cannot reach the next.
    const context = this.context.runInAsyncScope(newContext);
    context.runInAsyncScope(this.run, this, connection);
    context.emitDestroy();
  }

  abort(signal: AbortSignal): void {
    this.listener.close();
    this.stopping.abort(signal.reason);
    if (this.connections.size === 0) return;
    // Whoever awaits `serve` must hear of the end, whatever the handlers wait for.
    this.listener.hold();
    this.listener.engine.deadlines.start(this.graceEnd, this.options.grace);
  }

  /** Whether a handler has only obeyed the signal that it was given. */
  isOwnAbort(error: unknown): boolean {
    const { aborted, reason } = this.stopping.signal;
    return aborted && (error === reason || (errorCode(error) === 'ABORT_ERR' && (error as Error).cause === reason));
  }

  /** The listener is closing, and `closing` says when it has. */
  stopListening(closing: Promise<void>): void {
    this.listening = false;
    this.listener.dropHold();
    for (const { stream } of this.connections.toArray()) stream.closer?.hurry();
    closing.then(() => {
      this.listenerClosed = true;
      this.finishIfDone();
    });
  }

  /** A connection is over, and its descriptor is gone. */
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
    this.listener.dropHold();
    for (const { stream } of this.connections.toArray()) stream.reset();
  }

  private finishIfDone(): void {
    if (!this.listenerClosed || this.connections.size > 0) return;
    if (this.graceEnd.isRunning) this.listener.dropHold();
    this.listener.engine.deadlines.stop(this.graceEnd);
    if (this.options.signal) unfollow(this.options.signal, this);
    this.context.emitDestroy();
    this.finish();
  }

  /** A handler should expect to be interrupted once the server is stopping, or the program has reset its socket. */
  private readonly printError = (error: unknown, socket?: Socket): void => {
    const stream = streamBehind(socket);
    const expectsInterruption = !this.listening || stream?.reader.isCutOff;
    if (!(expectsInterruption && isCausedByClosing(error))) printUnlessCausedByPeer(error, stream);
  };
}
