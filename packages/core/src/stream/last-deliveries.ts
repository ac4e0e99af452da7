import type { Engine } from '../engine/engine.js';
import { DeliveryPoll, PATIENCE, SHORT_PATIENCE } from './patience.js';
import { Stream } from './stream.js';

/** After this many milliseconds without progress, the peer may be waiting for us to read first. */
const STALL = 250;

/**
 * The end of a process closes its sockets as abruptly as a bare `close(2)`, so unread or late input makes the kernel
 * drop what it has not delivered. When nothing else is left to do, this keeps the process alive for those bytes. It
 * closes nothing, because another 'beforeExit' listener may yet go on with the program.
 */
export class LastDeliveries {
  private poll: DeliveryPoll | undefined = undefined;
  /** The progress at which the last wait ended. Waiting again is of use only if something has happened since. */
  private givenUpAt = Number.NaN;
  /** Whether a peer has stalled, and what has been done about it. */
  private stall: 'none' | 'seen' | 'discarding' = 'none';

  /** A peer may be on any loop of this thread, which `allEngines` gives. */
  constructor(
    private readonly engine: Engine,
    private readonly allEngines: () => Iterable<Engine>,
  ) {}

  start(): void {
    if (this.poll !== undefined) return;
    const { progress, patience } = this.survey();
    if (patience === 0 || progress === this.givenUpAt) return;
    this.stall = this.stall === 'seen' ? 'discarding' : 'none';
    if (this.stall === 'discarding') for (const engine of this.allEngines()) discardUnwantedInput(engine);
    this.engine.clock.hold(true);
    this.poll = new DeliveryPoll(this.engine, () => this.check());
    this.poll.again();
  }

  stop(): void {
    if (this.poll === undefined) return;
    this.poll.stop();
    this.poll = undefined;
    this.engine.clock.hold(false);
  }

  private check(): void {
    const poll = this.poll as DeliveryPoll;
    const { progress, patience } = this.survey();
    const stalled = poll.stalledFor(progress);
    if (stalled >= patience) {
      this.givenUpAt = progress;
      this.stop();
    } else if (stalled >= STALL && this.stall === 'none') {
      // Input may be thrown away only if the program still has nothing to do, which a new 'beforeExit' will show.
      this.stall = 'seen';
      this.stop();
    } else {
      poll.again();
    }
  }

  /** Gives a number that changes whenever a peer takes bytes, and how long the rest are worth waiting for. */
  private survey(): { progress: number; patience: number } {
    let progress = this.engine.counters.bytesWritten;
    let patience = 0;
    for (const stream of tcpStreamsOf(this.engine)) {
      // Writes can be queued by now only if the program has said not to wait for them.
      if (stream.hasQueuedWrites) continue;
      if (stream.undelivered() > 0) stream.lookForLoss();
      const undelivered = stream.channel && !stream.ownRare?.peerGone ? stream.undelivered() : 0;
      const isInDoubt = undelivered < 0 && stream.hasSentEnd && stream.reader.outcome === undefined;
      if (undelivered <= 0 && !isInDoubt) continue;
      // Only the peer's own end can settle the doubt.
      if (isInDoubt) stream.reader.startReceiving();
      progress -= undelivered;
      const isWanted = stream.referenced && this.engine.referenced && !isInDoubt;
      patience = Math.max(patience, isWanted ? PATIENCE : SHORT_PATIENCE);
    }
    return { progress, patience };
  }
}

function tcpStreamsOf({ resources }: Engine): Stream[] {
  return resources.filter((each): each is Stream => each instanceof Stream && each.streamKind === 'tcp');
}

function discardUnwantedInput(engine: Engine): void {
  for (const { reader } of tcpStreamsOf(engine)) if (reader.consumer === undefined) reader.discardInput();
}
