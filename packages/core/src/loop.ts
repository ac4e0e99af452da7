import { openProactorDriver } from './adapter/open-driver.js';
import type { Capabilities } from './api/capabilities.js';
import type { Options } from './api/common.js';
import type { BindOptions, DatagramSocket } from './api/datagram.js';
import type { File } from './api/file.js';
import type { InheritOptions, Listener, ListenOptions } from './api/listener.js';
import type { ConnectOptions, Hold, Loop, Metrics, Timer } from './api/loop.js';
import type { Socket } from './api/socket.js';
import type { WatchEvent, Watcher, WatchOptions } from './api/watcher.js';
import { markAsOurs } from './copies.js';
import { bind } from './datagram/bind.js';
import { deadlineSignal } from './engine/deadline-signal.js';
import { Engine } from './engine/engine.js';
import { isHolding, setReferenced } from './engine/holds.js';
import { LoopTimer, sleep } from './engine/timer.js';
import { traced } from './engine/traced.js';
import { promised } from './engine/wait.js';
import { backendUnavailable, unsupportedError } from './errors.js';
import { forgetExit, watchExit } from './exit.js';
import { openFile, remove, rename, syncDirectory } from './file/open.js';
import { adopt } from './net/adopt.js';
import { connect } from './net/connect.js';
import { listen } from './net/listen.js';
import { pair } from './net/pair.js';
import { watch } from './readiness/watch.js';
import { type Backend, SEAM_VERSION } from './seam/backend.js';
import type { Channel } from './seam/channel.js';
import { StreamSocket } from './stream/socket.js';

/** How `openLoop` sets a loop up. */
export interface LoopSettings {
  /** Many libraries use it, so none of them may close it or let go of the process for the others. */
  shared?: boolean;
  /** Runs when the loop starts to close. */
  onClose?: () => void;
}

/** The engine behind a loop. Only core can call this. */
export let engineOf: (loop: Loop) => Engine;

class EngineLoop implements Loop {
  readonly backend: string;
  readonly capabilities: Readonly<Capabilities>;
  readonly #engine: Engine;
  readonly #settings: LoopSettings;
  #closing: Promise<void> | undefined;

  static {
    markAsOurs(EngineLoop);
    engineOf = (loop) => (loop as EngineLoop).#engine;
  }

  constructor(backend: Backend, settings: LoopSettings) {
    this.#engine = new Engine(backend.name, (port) => openProactorDriver(backend, port));
    if (this.#engine.capabilities.realHost) watchExit(this.#engine);
    this.#settings = settings;
    this.backend = backend.name;
    this.capabilities = this.#engine.capabilities;
  }

  metrics(): Metrics {
    const open = { socket: 0, listener: 0, datagram: 0, file: 0, watcher: 0, timer: 0 };
    for (const { kind } of this.#engine.opened()) if (kind !== 'operation') open[kind]++;
    return this.#engine.counters.snapshot(open);
  }

  holds(): Hold[] {
    const holds: Hold[] = [];
    if (!isHolding(this.#engine)) return holds;
    for (const each of this.#engine.opened()) {
      if (!isHolding(each)) continue;
      holds.push({
        kind: each.kind,
        description: `${each.kind} ${each.describe()}`.trim(),
        operations: each.waitingFor(),
      });
    }
    return holds;
  }

  listen(options: ListenOptions | InheritOptions): Promise<Listener> {
    return promised(() => traced(listen(this.#engine, options)));
  }

  connect(options: ConnectOptions): Promise<Socket> {
    return promised(() => traced(connect(this.#engine, options)));
  }

  bind(options: BindOptions): Promise<DatagramSocket> {
    return promised(() => traced(bind(this.#engine, options)));
  }

  adopt(fd: number): Socket {
    return adopt(this.#engine, fd);
  }

  pair(): Promise<[Socket, Socket]> {
    return promised(() => pair(this.#engine));
  }

  open(path: string, flags: string | number, mode?: number): Promise<File> {
    return promised(() => traced(openFile(this.#engine, path, flags, mode)));
  }

  rename(from: string, to: string): Promise<void> {
    return promised(() => traced(rename(this.#engine, from, to)));
  }

  remove(path: string): Promise<void> {
    return promised(() => traced(remove(this.#engine, path)));
  }

  syncDirectory(path: string): Promise<void> {
    return promised(() => traced(syncDirectory(this.#engine, path)));
  }

  sleep(ms: number, options?: Options): Promise<void> {
    return promised(() => sleep(this.#engine, ms, options));
  }

  timer(ms: number, callback: () => void): Timer {
    return new LoopTimer(this.#engine, ms, callback);
  }

  deadline(ms: number): AbortSignal {
    return deadlineSignal(this.#engine, ms);
  }

  now(): number {
    return this.#engine.clock.now();
  }

  watch(
    target: Socket | Listener | DatagramSocket | number,
    options: WatchOptions,
    handler: (event: WatchEvent) => void,
  ): Watcher {
    return watch(this.#engine, target, options, handler);
  }

  ref(): this {
    if (!this.#closing) setReferenced(this.#engine, true);
    return this;
  }

  unref(): this {
    this.#checkUnshared('unref');
    setReferenced(this.#engine, false);
    return this;
  }

  async close(): Promise<void> {
    this.#checkUnshared('close');
    if (!this.#closing) {
      this.#closing = this.#engine.close(() => forgetExit(this.#engine));
      this.#settings.onClose?.();
    }
    return this.#closing;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    if (!this.#settings.shared) await this.close();
  }

  #checkUnshared(method: string): void {
    if (!this.#settings.shared) return;
    throw unsupportedError(method, `the default loop is shared: ${method} what you opened on it, or use createLoop()`);
  }
}

/** Makes a socket on `loop` for a channel that its proactor has opened by some means of its own. */
export function openChannel(loop: Loop, channel: Channel): Socket {
  return new StreamSocket(engineOf(loop), channel);
}

/** Starts a loop on a backend. Programs call `createLoop` from `anyloop`, which chooses the backend and calls this. */
export function openLoop(backend: Backend, settings: LoopSettings = {}): Loop {
  if (backend.seamVersion === SEAM_VERSION) return new EngineLoop(backend, settings);
  const reason = `it is written for version ${backend.seamVersion} of the seam, and this anyloop has ${SEAM_VERSION}`;
  throw backendUnavailable(backend.name, reason, 'Install versions of the two that match.');
}
