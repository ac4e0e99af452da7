import {
  type Address,
  type Channel,
  failureOf,
  type Handle,
  type Result,
  startTimeout,
  WOULD_BLOCK,
} from '@anyloop/core';
import { addon } from '../addon.js';
import { portable } from '../errors.js';
import type { CompletionPort } from '../port/completion-port.js';
import { OverlappedChannel } from '../port/overlapped-channel.js';

/** The address of an end that has no name. */
export const UNNAMED: Address = Object.freeze({ path: '' });
/** In milliseconds. */
const CANCEL_INTERVAL = 5;

/** One end of a pipe. Every send is an overlapped write of a copy. */
export class PipeChannel extends OverlappedChannel implements Channel {
  readonly kind: Channel['kind'] = 'path';

  constructor(
    completionPort: CompletionPort,
    pipe: Handle,
    private readonly local = UNNAMED,
    private readonly remote = UNNAMED,
  ) {
    super(completionPort, pipe);
  }

  tryReceive(buffer: Uint8Array): Result {
    const result = portable(addon.readPipe(this.completionPort.id, this.handle, buffer, 0, buffer.length));
    if (result === failureOf('EPIPE')) return 0;
    // A count of 0 is a peer's empty write, and the read is cancelled if another reader of the pipe was quicker.
    return result === 0 || result === failureOf('ECANCELED') ? WOULD_BLOCK : result;
  }

  send(bytes: Uint8Array, start: number, length: number): Result {
    const count = Math.min(length, addon.PIPE_BUFFER);
    return this.startSend((portId, id) => addon.startWrite(portId, id, this.handle, bytes, start, count));
  }

  shutdown(): Result {
    return failureOf('ENOTSUP');
  }

  /** What a write has put into a pipe stays readable after this end is closed. */
  unacknowledged(): Result {
    return 0;
  }

  localAddress(): Address {
    return this.local;
  }

  remoteAddress(): Address {
    return this.remote;
  }

  /** A pipe has none of the options, and its buffers are fixed when it is made. */
  configure(): Result {
    return 0;
  }

  /** Whatever ended the wait, the read that follows tells the state of the pipe. */
  protected awaitData(): void {
    this.operations.start(
      (portId, id) => addon.startEmptyRead(portId, id, this.handle),
      () => this.fetch(0),
    );
  }
}

/** A pipe that someone else opened, such as a standard stream. Its operations block threads of the system's pool. */
export class InheritedPipeChannel extends PipeChannel {
  override readonly kind = 'pipe';
  protected override readonly sendDelay = 50;
  private stopCancelling: (() => void) | undefined;

  constructor(
    completionPort: CompletionPort,
    pipe: Handle,
    private readonly synchronous: boolean,
  ) {
    super(completionPort, pipe);
  }

  /** Calls on a synchronous handle take turns, so this one would block until the other thread's had returned. */
  override tryReceive(buffer: Uint8Array): Result {
    const isInUse = this.awaitingData || this.sending !== undefined;
    return this.synchronous && isInUse ? WOULD_BLOCK : super.tryReceive(buffer);
  }

  /** A thread that has not yet made its call misses the cancellation, so that is repeated. */
  override close(how: 'close' | 'reset'): void {
    this.stopCancelling = startTimeout(CANCEL_INTERVAL, () => this.close(how));
    super.close(how);
  }

  protected override release(): void {
    this.stopCancelling?.();
    super.release();
  }
}
