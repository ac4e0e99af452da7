import type { Trigger, WatchEvent, WatchInterest } from '../api/watcher.js';
import type { Engine } from '../engine/engine.js';
import { EDGE, FOREIGN } from '../seam/reactor.js';
import type { Handle } from '../seam/system.js';
import { ReactorWatch } from './readiness.js';
import { BaseWatcher } from './watcher.js';

/** Watches a descriptor that someone else owns. The loop cannot see its reads and writes, so edges are left to the reactor. */
export class DescriptorWatcher extends BaseWatcher {
  private readonly subscription: ReactorWatch;

  constructor(
    engine: Engine,
    private readonly descriptor: Handle,
    /** Tells the open file from a later one that gets the same number. */
    readonly identity: string,
    trigger: Trigger,
    handler: (event: WatchEvent) => void,
  ) {
    super(engine, trigger, handler);
    this.subscription = new ReactorWatch(descriptor, (events, failure) => {
      engine.counters.events++;
      this.notify(events);
      // Asking a reactor that has refused would only fail again, so the handler hears of it once.
      if (failure !== undefined) engine.interests.set(this.subscription, 0);
    });
    engine.setOwner(descriptor, this);
  }

  describe(): string {
    return `descriptor ${this.descriptor}`;
  }

  override update(interest: WatchInterest): void {
    super.update(interest);
    if (this.trigger !== 'edge') return;
    // Registering afresh makes the reactor report what is ready already.
    this.engine.interests.drop(this.descriptor);
    this.refresh();
  }

  protected refresh(): void {
    const mode = this.trigger === 'edge' ? FOREIGN | EDGE : FOREIGN;
    this.engine.interests.set(this.subscription, this.interest === 0 ? 0 : this.interest | mode);
  }

  /** The reactor forgets the descriptor at once, since its owner may close it next. */
  protected release(): void {
    this.engine.disown(this.descriptor);
  }
}
