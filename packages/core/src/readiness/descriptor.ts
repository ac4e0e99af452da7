import type { Trigger, WatchEvent, WatchInterest } from '../api/watcher.js';
import type { Engine } from '../engine/engine.js';
import { LoopResource } from '../engine/resource.js';
import { EDGE, FOREIGN } from '../seam/reactor.js';
import type { Handle } from '../seam/system.js';
import { ReactorWatch, Readiness, type Watchable } from './readiness.js';
import { ResourceWatcher } from './watcher.js';

/** A descriptor that someone else owns, for as long as it is watched. */
export class ForeignDescriptor extends LoopResource implements Watchable {
  private readonly subscription: ReactorWatch;

  constructor(
    engine: Engine,
    public handle: Handle,
    readonly identity: string,
  ) {
    super(engine);
    this.subscription = new ReactorWatch(handle, new Readiness(this));
    engine.setOwner(handle, this);
  }

  get kind(): 'watcher' {
    return 'watcher';
  }

  describe(): string {
    return `descriptor ${this.handle}`;
  }

  waitingFor(): string[] {
    return [];
  }

  readiness(): Readiness {
    return this.subscription.readiness;
  }

  watch(interest: number): void {
    if (this.handle >= 0) this.engine.interests.set(this.subscription, interest);
  }

  knownEvents(): number {
    return 0;
  }

  blockedDirections(): number {
    return 0;
  }

  /** Forgets the descriptor at once, since its owner may close it next. */
  async close(): Promise<void> {
    const { handle } = this;
    if (handle < 0) return;
    this.handle = -1;
    this.engine.disown(handle);
    this.readiness().close();
  }
}

/** Watches a foreign descriptor. The loop cannot see its owner's reads and writes, so edges are left to the reactor. */
export class DescriptorWatcher extends ResourceWatcher {
  private readonly edge: boolean;

  constructor(
    private readonly descriptor: ForeignDescriptor,
    trigger: Trigger,
    handler: (event: WatchEvent) => void,
  ) {
    const edge = trigger === 'edge';
    super(descriptor, edge ? 'level' : trigger, handler, edge ? FOREIGN | EDGE : FOREIGN);
    this.edge = edge;
  }

  override update(interest: WatchInterest): void {
    super.update(interest);
    if (!this.edge) return;
    // Registering afresh makes the reactor report what is ready already.
    this.engine.interests.drop(this.descriptor.handle);
    this.target.readiness().refresh();
  }

  override close(): Promise<void> {
    const closing = super.close();
    this.target.close();
    return closing;
  }
}
