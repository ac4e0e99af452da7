import type { CodedError, Options } from '../../api/common.js';
import type { Channel } from '../../seam/channel.js';
import type { Stream } from '../stream.js';
import { type Entry, type Job, WriteWait } from './entry.js';
import type { Writer } from './writer.js';

/** A job with a promise of its own. Making one queues it. */
export abstract class WriteJob<T = void> extends WriteWait<T, Stream> implements Job {
  protected readonly writer: Writer;
  private readonly entry: Entry;

  constructor(stream: Stream, syscall: string, options?: Options) {
    // Before the wait exists, so that a refusal leaves nothing behind.
    stream.writer.checkWritable(syscall);
    super(stream, syscall, options);
    this.writer = stream.writer;
    this.entry = this.writer.enqueue(this);
  }

  /** A job runs only while the stream has a channel. */
  protected get channel(): Channel {
    return this.owner.channel as Channel;
  }

  abstract run(): boolean;

  cancel(error: Error): void {
    this.reject(error);
  }

  override abandon(error: CodedError): void {
    this.writer.withdraw(this.entry, error);
    this.reject(error);
  }

  /** What `run` returns once the job is done. */
  protected succeed(value: T): true {
    this.resolve(value);
    return true;
  }
}

/** Resolves once all earlier writes have gone. */
export class Barrier extends WriteJob {
  readonly needsNoRoom: boolean = true;

  run(): boolean {
    return this.succeed();
  }
}
