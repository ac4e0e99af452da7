import { currentLength } from '../bytes.js';
import type { Engine } from '../engine/engine.js';
import { Subscription } from '../engine/interests.js';
import type { Task } from '../engine/turns.js';
import { type Failure, type Result, WOULD_BLOCK } from '../seam/errno.js';
import type { Channel, ChannelEvents } from '../seam/proactor.js';
import { READABLE, WRITABLE } from '../seam/reactor.js';
import type { Handle } from '../seam/system.js';

/** Every socket reads into this and is done with it before the next one does, so an idle socket holds no buffer. */
const scratch = Buffer.allocUnsafeSlow(256 * 1024);

/** A smaller buffer is filled from the scratch one, so that small reads of a fast stream do not each cost a turn. */
const SMALLEST_DIRECT_READ = 32 * 1024;

/** Completions on a readiness backend: does the read or the write when the reactor says that it will not block. */
export class AdapterChannel extends Subscription implements Channel, Task {
  scheduled = false;
  private fresh = true;
  /** The last write was short, so the next would only say `EAGAIN`. */
  private full = false;

  constructor(
    private readonly engine: Engine,
    handle: Handle,
    private readonly events: ChannelEvents,
  ) {
    super(handle);
  }

  startReceiving(): void {
    this.engine.interests.set(this, this.interest | READABLE);
    // A new connection's request is usually there already, and a short one is then over before it is registered.
    if (this.fresh) this.engine.turns.schedule(this);
    this.fresh = false;
  }

  stopReceiving(): boolean {
    this.engine.interests.set(this, this.interest & ~READABLE);
    return true;
  }

  send(bytes: Uint8Array, start: number, length: number): Result {
    const { engine } = this;
    const result = this.full && !engine.exiting ? WOULD_BLOCK : engine.system.write(this.handle, bytes, start, length);
    if (result === WOULD_BLOCK) engine.interests.set(this, this.interest | WRITABLE);
    else this.full = result >= 0 && result < length;
    return result;
  }

  close(): void {
    this.engine.closeHandle(this.handle, this.events);
  }

  flush(): void {
    if (this.interest & READABLE) this.receive();
  }

  ready(events: number, failure?: Failure): void {
    if (events & READABLE) {
      if (failure === undefined) this.receive();
      else this.endReceiving(failure);
    }
    if (events & this.interest & WRITABLE) {
      this.full = false;
      this.engine.interests.set(this, this.interest & ~WRITABLE);
      this.events.sent(failure ?? 0);
    }
  }

  /** Reads once. The reactor will say if there is more, which is fair to other sockets and saves the read that fails. */
  private receive(): void {
    const waiting = this.events.waitingBuffer();
    const target = waiting !== undefined && currentLength(waiting) >= SMALLEST_DIRECT_READ ? waiting : scratch;
    const result = this.engine.system.read(this.handle, target, 0, target.length);
    if (result > 0) this.events.received(target, 0, result);
    else if (result !== WOULD_BLOCK) this.endReceiving(result);
  }

  private endReceiving(result: Failure | 0): void {
    this.stopReceiving();
    this.events.receiveEnded(result);
  }
}
