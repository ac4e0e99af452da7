import { type Handle, type Result, WOULD_BLOCK } from '@anyloop/core';
import type { CompletionPort } from '../port/completion-port.js';
import { UNNAMED } from '../port/stream.js';
import { PipeStream } from './pipe-stream.js';

const CANCEL_INTERVAL = 5;

/** A pipe that someone else opened, such as a standard stream. Its waits block a thread of the system's pool. */
export class InheritedPipe extends PipeStream {
  private canceller: NodeJS.Timeout | undefined;

  constructor(
    port: CompletionPort,
    handle: Handle,
    private readonly synchronous: boolean,
  ) {
    super(port, handle, UNNAMED, UNNAMED);
  }

  /** Calls on a synchronous handle take turns, so this one would wait for the thread's. */
  override read(bytes: Uint8Array, start: number, length: number): Result {
    return this.synchronous && (this.awaitingData || this.writing) ? WOULD_BLOCK : super.read(bytes, start, length);
  }

  /** A thread that has not yet made its call misses a cancel. */
  protected override cancelAll(): void {
    super.cancelAll();
    this.canceller ??= setInterval(() => this.cancelAll(), CANCEL_INTERVAL).unref();
  }

  protected override release(): void {
    clearInterval(this.canceller);
    super.release();
  }
}
