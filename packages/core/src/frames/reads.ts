// The reads that take one frame: `readFrame`, `readExactly`, and a step of `frames`.
import type { Options } from '../api/common.js';
import type { Framing } from '../api/framing.js';
import { admit } from '../engine/wait.js';
import { cancelledError } from '../errors.js';
import type { ReadOutcome } from '../stream/read/consumer.js';
import { ConsumingWait, concludeStep, StreamIterator } from '../stream/read/reads.js';
import type { Stream } from '../stream/stream.js';
import { NO_FRAME } from './cutter.js';

/** Takes a frame that has arrived already, unless it is time to give way to other work. */
function takeAtOnce<T>({ reader, engine }: Stream, framing: Framing<T>): T | typeof NO_FRAME {
  return reader.size > 0 && engine.turns.mayFinishAtOnce() ? reader.nextFrame(framing) : NO_FRAME;
}

/** A wait for one frame, which resolves with what `resultOf` makes of it. */
abstract class FrameWait<T, Result> extends ConsumingWait<Result> {
  constructor(
    stream: Stream,
    private readonly framing: Framing<T>,
    options: Options | undefined,
  ) {
    super(stream, 'read', options);
  }

  protected abstract resultOf(frame: T): Result;

  pull(): boolean {
    try {
      const frame = this.owner.reader.nextFrame(this.framing);
      if (frame === NO_FRAME) return true;
      this.resolve(this.resultOf(frame));
    } catch (error) {
      this.reject(error);
    }
    return false;
  }
}

class FrameRead<T> extends FrameWait<T, T | null> {
  protected resultOf(frame: T): T {
    return frame;
  }

  conclude(outcome: ReadOutcome): void {
    if (outcome === 'end') this.resolve(null);
    else this.reject(typeof outcome === 'string' ? cancelledError('read') : outcome);
  }
}

/** `socket.readFrame`, once the call has been checked. */
export function readFrame<T>(stream: Stream, framing: Framing<T>, options: Options | undefined): Promise<T | null> {
  const frame = takeAtOnce(stream, framing);
  return frame === NO_FRAME ? new FrameRead(stream, framing, options).start() : Promise.resolve(frame);
}

class FrameStep<T> extends FrameWait<T, IteratorResult<T>> {
  protected resultOf(value: T): IteratorResult<T> {
    return { done: false, value };
  }

  conclude(outcome: ReadOutcome): void {
    concludeStep(this, outcome);
  }
}

/** `socket.frames`. */
export class FrameIterator<T> extends StreamIterator<T> {
  constructor(
    stream: Stream,
    socket: object,
    private readonly framing: Framing<T>,
    private readonly options: Options | undefined,
  ) {
    super(stream, socket);
  }

  protected advance(): Promise<IteratorResult<T>> {
    const { stream, framing, options } = this;
    admit(options);
    const value = takeAtOnce(stream, framing);
    if (value !== NO_FRAME) return Promise.resolve({ done: false, value });
    this.step = new FrameStep(stream, framing, options);
    return this.step.start();
  }
}
