// The consumers that take one delivery: `read`, and a step of the iterator.
import type { Options } from '../../api/common.js';
import { offer } from '../../engine/followers.js';
import { Wait } from '../../engine/wait.js';
import { cancelledError } from '../../errors.js';
import type { Stream } from '../stream.js';
import type { Consumer, ReadOutcome } from './consumer.js';

/** A wait that is its stream's consumer for as long as it is pending. */
export abstract class ConsumingWait<T> extends Wait<T, Stream> implements Consumer {
  abstract conclude(outcome: ReadOutcome): void;

  start(): Promise<T> {
    this.owner.reader.attach(this);
    return offer(this);
  }

  protected override finish(): void {
    super.finish();
    this.owner.reader.detach(this);
  }
}

/** `socket.read`. */
export class BufferRead extends ConsumingWait<number> {
  constructor(
    stream: Stream,
    readonly buffer: Uint8Array,
    options: Options | undefined,
  ) {
    super(stream, 'read', options);
  }

  take(count: number): void {
    this.resolve(count);
  }

  conclude(outcome: ReadOutcome): void {
    if (outcome === 'end') this.resolve(0);
    else this.reject(typeof outcome === 'string' ? cancelledError('read') : outcome);
  }
}

const DONE: IteratorReturnResult<undefined> = Object.freeze({ done: true, value: undefined });

type Step<T> = ConsumingWait<IteratorResult<T>>;

/** An iteration ends at the end of the stream, and when the program closes the socket. */
export function concludeStep<T>(step: Step<T>, outcome: ReadOutcome): void {
  if (outcome === 'end' || outcome === 'closed') step.resolve(DONE);
  else step.reject(outcome === 'cut off' ? cancelledError('read') : outcome);
}

/** `for await` over a socket. It holds no bytes, so leaving it early loses none. */
export abstract class StreamIterator<T> implements AsyncIterableIterator<T> {
  protected step: Step<T> | undefined = undefined;
  private left = false;

  constructor(
    protected readonly stream: Stream,
    private readonly socket: object,
  ) {}

  /** Gives the next value, once the socket is known to be free. If that has to wait, it sets `step`. */
  protected abstract advance(): Promise<IteratorResult<T>>;

  next(): Promise<IteratorResult<T>> {
    const { stream } = this;
    const { reader } = stream;
    if (this.left || !(stream.isOpen || reader.isCutOff)) return Promise.resolve(DONE);
    try {
      reader.checkFree('read');
      stream.checkUsable(this.socket, 'read');
      return this.advance();
    } catch (error) {
      return Promise.reject(error);
    }
  }

  async return(): Promise<IteratorResult<T>> {
    this.left = true;
    this.step?.resolve(DONE);
    return DONE;
  }

  [Symbol.asyncIterator](): this {
    return this;
  }
}

class ChunkRead extends ConsumingWait<IteratorResult<Buffer>> {
  take(chunk: Buffer): void {
    this.resolve({ done: false, value: chunk });
  }

  conclude(outcome: ReadOutcome): void {
    concludeStep(this, outcome);
  }
}

export class ChunkIterator extends StreamIterator<Buffer> {
  protected advance(): Promise<IteratorResult<Buffer>> {
    const { reader, engine } = this.stream;
    const value = reader.size > 0 && engine.turns.mayFinishAtOnce(reader.size) && reader.takeArrived();
    if (value) return Promise.resolve({ done: false, value });
    this.step = new ChunkRead(this.stream, 'read');
    return this.step.start();
  }
}
