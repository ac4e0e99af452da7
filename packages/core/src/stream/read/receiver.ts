import type { Options } from '../../api/common.js';
import { Context } from '../../engine/context.js';
import { type Follower, followResult } from '../../engine/followers.js';
import { cancelledError } from '../../errors.js';
import { isCausedByClosing, printUnlessCausedByPeer } from '../../reporting.js';
import type { Stream } from '../stream.js';
import type { ReadOutcome } from './consumer.js';
import { ConsumingWait } from './reads.js';

/** A wait that runs a handler for what arrives, and pauses while a promise that the handler returned is pending. */
export abstract class HandlerWait extends ConsumingWait<'end' | 'closed'> implements Follower {
  paused = false;
  protected readonly context = new Context();

  conclude(outcome: ReadOutcome): void {
    if (typeof outcome !== 'string') this.reject(outcome);
    else if (outcome === 'end') this.resolve(outcome);
    // The handler may be the one who closes, and may fail straight afterwards, which then counts.
    else {
      const settle = (): void =>
        outcome === 'closed' ? this.resolve(outcome) : this.reject(cancelledError('receive'));
      this.owner.engine.turns.nextRound().then(settle);
    }
  }

  succeeded(): void {
    this.paused = false;
    if (!this.settled) this.owner.reader.resume();
  }

  failed(error: unknown): void {
    const interrupted = isCausedByClosing(error);
    if (this.settled) {
      if (!interrupted) printUnlessCausedByPeer(error, this.owner);
    } else if (this.owner.isOpen || !interrupted) {
      this.reject(error);
    }
  }

  protected override finish(): void {
    super.finish();
    this.context.emitDestroy();
  }
}

/** `socket.receive`, which gives chunks. */
export class Receiver extends HandlerWait {
  constructor(
    stream: Stream,
    private readonly handler: (chunk: Buffer) => unknown,
    options: Options | undefined,
  ) {
    super(stream, 'receive', options);
  }

  take(chunk: Buffer): void {
    try {
      this.paused = followResult(this.context.runInAsyncScope(this.handler, undefined, chunk), this);
    } catch (error) {
      this.failed(error);
    }
  }
}
