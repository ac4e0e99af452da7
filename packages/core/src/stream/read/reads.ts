// The consumers that take one delivery: `read`, and a step of the iterator.
import type { Options } from '../../api/common.js';
import { offer } from '../../engine/followers.js';
import { Wait } from '../../engine/wait.js';
import { cancelledError } from '../../errors.js';
import type { Stream } from '../stream.js';
import type { Consumer, ReadOutcome } from './consumer.js';

/** A wait that is its stream's consumer for as long as it is pending. */
export abstract class ConsumingWait<T> extends Wait<T, Stream> implements Consumer {
  abstract take(delivery: number | Buffer): void;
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

const DONE: IteratorResult<Buffer> = Object.freeze({ done: true, value: undefined });

class ChunkRead extends ConsumingWait<IteratorResult<Buffer>> {
  take(chunk: Buffer): void {
    this.resolve({ done: false, value: chunk });
  }

  conclude(outcome: ReadOutcome): void {
    if (outcome === 'end' || outcome === 'closed') this.resolve(DONE);
    else this.reject(outcome === 'cut off' ? cancelledError('read') : outcome);
  }
}

/** `for await (const chunk of socket)`. It holds no bytes, so leaving it early loses none. */
export class ChunkIterator implements AsyncIterableIterator<Buffer> {
  private step: ChunkRead | undefined = undefined;
  private left = false;

  constructor(
    private readonly stream: Stream,
    private readonly socket: object,
  ) {}

  next(): Promise<IteratorResult<Buffer>> {
    const { stream } = this;
    const { reader } = stream;
    if (this.left || !(stream.isOpen || reader.isCutOff)) return Promise.resolve(DONE);
    try {
      reader.checkFree('read');
      stream.checkUsable(this.socket, 'read');
    } catch (error) {
      return Promise.reject(error);
    }
    const value = reader.size > 0 && stream.engine.turns.mayFinishAtOnce(reader.size) && reader.takeArrived();
    if (value) return Promise.resolve({ done: false, value });
    this.step = new ChunkRead(stream, 'read');
    return this.step.start();
  }

  async return(): Promise<IteratorResult<Buffer>> {
    this.left = true;
    this.step?.resolve(DONE);
    return DONE;
  }

  [Symbol.asyncIterator](): this {
    return this;
  }
}
