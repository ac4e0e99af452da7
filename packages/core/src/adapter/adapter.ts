// The adapter: a proactor that is built from a backend's non-blocking calls and its reactor. It lies below the seam,
// and core cannot tell it from a proactor that the operating system provides.
import type { Address, InetAddress } from '../api/common.js';
import type { EnginePort } from '../engine/engine.js';
import { Subscription } from '../engine/interests.js';
import { ThreadPoolFiles } from '../file/thread-pool.js';
import type { ReactorDriver, Task } from '../seam/backend.js';
import type { Channel } from '../seam/channel.js';
import { type Awaitable, type Failure, type Result, WOULD_BLOCK } from '../seam/errno.js';
import type { AcceptChannel, Connected, Proactor } from '../seam/proactor.js';
import { WRITABLE } from '../seam/reactor.js';
import type { Handle, ListenSettings, StreamKind, StreamSettings, System } from '../seam/system.js';
import { AdapterAcceptChannel } from './accept-channel.js';
import { AdapterChannel, type AdapterContext } from './channel.js';
import { FileChannel } from './file-channel.js';
import { GroupedCalls } from './grouped-calls.js';
import type { LoneReader } from './lone-reader.js';

/** A reactor's driver that has its own subclass of `AdapterChannel` for some streams, as io_uring's does. */
export interface HybridDriver extends ReactorDriver {
  channelFor?(context: AdapterContext, handle: Handle, kind: StreamKind): AdapterChannel | undefined;
}

const kindOf = (address: Address): StreamKind => ('path' in address ? 'path' : 'tcp');

/** A connect that is under way. The reactor reports its handle as writable once it has succeeded or failed. */
class Connecting extends Subscription implements Task {
  scheduled = false;

  constructor(
    private readonly context: AdapterContext,
    handle: Handle,
    private readonly done: (result: Result) => void,
  ) {
    super(handle);
    context.port.opened(handle);
    context.port.interests.set(this, WRITABLE);
    // Over loopback it is usually made already.
    context.port.schedule(this);
  }

  /** As a task: looks once, without waiting for the reactor. */
  flush(): void {
    if (this.interest !== 0) this.ready();
  }

  ready(_events?: number, failure?: Failure): void {
    const result = failure ?? this.context.system.connectResult(this.handle);
    if (result === WOULD_BLOCK) return;
    if (result === 0) this.context.port.interests.remove(this);
    else this.cancel();
    this.done(result);
  }

  cancel(): void {
    this.context.port.interests.drop(this.handle);
    this.context.system.close(this.handle);
  }
}

export class Adapter implements Proactor, AdapterContext {
  readonly system: System;
  readonly grouped: GroupedCalls | undefined;
  readonly adopt: Proactor['adopt'];
  readonly adoptListener: Proactor['adoptListener'];

  constructor(
    private readonly driver: HybridDriver,
    readonly port: EnginePort,
    readonly lone: LoneReader,
  ) {
    const { system, batchCalls } = driver;
    this.system = system;
    this.grouped = batchCalls && new GroupedCalls(batchCalls, system, lone);
    this.adopt = system.adopt && ((fd) => this.adoptStream(fd));
    this.adoptListener = system.adoptListener && ((fd) => this.acceptorFor(system.adoptListener?.(fd) as Result));
  }

  listen(address: Address, settings: ListenSettings): Awaitable<AcceptChannel | Failure> {
    const opening = this.system.listen(address, settings);
    const finish = (handle: Result): AcceptChannel | Failure => this.acceptorFor(handle, address);
    return typeof opening === 'number' ? finish(opening) : opening.then(finish);
  }

  connect(
    address: Address,
    settings: StreamSettings,
    local: InetAddress | undefined,
    done: Connected,
  ): (() => void) | Failure {
    const handle = this.system.connect(address, settings, local);
    if (handle < 0) return handle;
    const connecting = new Connecting(this, handle, (result) =>
      done(result || this.channelFor(handle, kindOf(address))),
    );
    return () => connecting.cancel();
  }

  async pair(): Promise<[Channel, Channel] | Failure> {
    const ends = await this.system.pair();
    return typeof ends === 'number' ? ends : [this.channelFor(ends[0], 'path'), this.channelFor(ends[1], 'path')];
  }

  private acceptorFor(handle: Result, asked?: Address): AcceptChannel | Failure {
    if (handle < 0) return handle;
    const bound = asked && 'path' in asked ? asked : this.system.localAddress(handle);
    const address = typeof bound === 'number' ? (asked ?? { path: '' }) : bound;
    const kind = kindOf(address);
    return new AdapterAcceptChannel(this, handle, address, (accepted) => this.channelFor(accepted, kind));
  }

  private adoptStream(fd: number): Channel | Failure {
    const { system } = this;
    const adopted = system.adopt?.(fd) as ReturnType<Required<System>['adopt']>;
    if (typeof adopted === 'number') return adopted;
    const { handle, kind } = adopted;
    if (kind !== 'file') return this.channelFor(handle, kind);
    return new FileChannel(this.driver.files ?? new ThreadPoolFiles(), handle, {
      read: (bytes) => system.read(handle, bytes, 0, bytes.length),
      write: (bytes, start, length) => system.write(handle, bytes, start, length),
      duplicate: system.duplicate && (() => system.duplicate?.(handle) as Result),
      close: () => system.close(handle),
    });
  }

  private channelFor(handle: Handle, kind: StreamKind): Channel {
    return this.driver.channelFor?.(this, handle, kind) ?? new AdapterChannel(this, handle, kind);
  }
}
