import type { CodedError, Options } from '../../api/common.js';
import { OneEvent } from '../../engine/interests.js';
import { handled } from '../../engine/wait.js';
import { type Result, WOULD_BLOCK } from '../../seam/errno.js';
import { WRITABLE } from '../../seam/reactor.js';
import type { Stream } from '../stream.js';
import { Completion } from './completion.js';
import type { Entry, Job } from './entry.js';

/** The steps inside a job wait under the job's own hold on the process. */
const INNER: Options = { ref: false };

/** A job written as an async function, which sends by the methods here. They throw once the write side has failed. */
export class WriteJob<T> extends Completion<T> implements Job {
  private failure: Error | undefined = undefined;
  private readonly entry: Entry;

  private constructor(
    stream: Stream,
    syscall: string,
    options: Options | undefined,
    private readonly body: (job: WriteJob<T>) => Promise<T>,
  ) {
    super(stream, syscall, options);
    this.entry = stream.writer.enqueue(this);
  }

  /** Runs `body` in its turn among the stream's writes. */
  static enqueue<T>(
    stream: Stream,
    syscall: string,
    options: Options | undefined,
    body: (job: WriteJob<T>) => Promise<T>,
  ): Promise<T> {
    const refusal = stream.writer.refusal(syscall, 0);
    return refusal ? handled(Promise.reject(refusal)) : new WriteJob(stream, syscall, options, body).promise;
  }

  run(): void {
    this.body(this).then(
      (result) => {
        this.resolve(result);
        this.owner.writer.finishJob(this);
      },
      // Later writes were meant to follow these bytes, so they must not go without them.
      (error: Error) => this.settled || this.owner.writer.fail(error),
    );
  }

  cancel(error: Error): void {
    this.failure = error;
    this.reject(error);
  }

  override abandon(error: CodedError): void {
    this.owner.writer.withdraw(this.entry, error);
    this.cancel(error);
  }

  /** Sends bytes as a write does. */
  send(bytes: Uint8Array): Promise<void> {
    if (this.failure) throw this.failure;
    const completion = new Completion(this.owner, this.syscall, INNER);
    this.owner.writer.sendForJob(bytes, completion);
    return completion.promise;
  }

  /** Calls `write`, a system call on the socket's handle, until it does not block, and gives its count. */
  async sendDirectly(write: () => Result): Promise<number> {
    const stream = this.owner;
    for (;;) {
      if (this.failure) throw this.failure;
      const result = write();
      if (result >= 0) {
        stream.countWritten(result);
        return result;
      }
      if (result !== WOULD_BLOCK) throw stream.writer.failWith(result, this.syscall);
      await new Promise<void>((resolve) => new OneEvent(stream.engine.interests, stream.handle, WRITABLE, resolve));
    }
  }
}
