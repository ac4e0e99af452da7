import { type Awaitable, type Failure, failureOf, type Handle, WOULD_BLOCK } from '@anyloop/core';
import { addon } from '../addon.js';
import { portable } from '../errors.js';
import type { CompletionPort } from '../port/completion-port.js';
import { UNNAMED } from '../port/stream.js';
import { pipeNameOf } from './names.js';
import { PipeStream } from './pipe-stream.js';

const BUSY = failureOf('EBUSY');
// In milliseconds.
const SLOWEST_RETRY = 50;
const PATIENCE = 30_000;

/** A client of a pipe whose instances are all taken. Windows' own wait for one blocks, so it tries again instead. */
class WaitingPipeStream extends PipeStream {
  private timer: NodeJS.Timeout | undefined;
  private readonly deadline = performance.now() + PATIENCE;

  constructor(port: CompletionPort, reserved: Handle, path: string, name: Uint8Array) {
    super(port, reserved, UNNAMED, { path });
    this.connection = WOULD_BLOCK;
    this.retryAfter(1, name);
  }

  override close(): Awaitable<void> {
    clearTimeout(this.timer);
    return super.close();
  }

  protected override release(): void {
    if (this.pipe !== this.handle) this.port.release(this.pipe);
    super.release();
  }

  private retryAfter(delay: number, name: Uint8Array): void {
    this.timer = setTimeout(() => {
      const pipe = portable(addon.openPipe(this.port.id, name));
      if (pipe === BUSY && performance.now() < this.deadline) {
        this.retryAfter(Math.min(delay * 2, SLOWEST_RETRY), name);
        return;
      }
      if (pipe >= 0) this.pipe = pipe;
      this.connection = pipe === BUSY ? failureOf('ETIMEDOUT') : Math.min(pipe, 0);
      this.port.armLater(this);
    }, delay).unref();
  }
}

export function connectPipe(port: CompletionPort, path: string): PipeStream | Failure {
  const name = pipeNameOf(path);
  if (typeof name === 'number') return name;
  const pipe = portable(addon.openPipe(port.id, name));
  if (pipe !== BUSY) return pipe < 0 ? pipe : new PipeStream(port, pipe, UNNAMED, { path });
  const reserved = portable(addon.reserve(port.id));
  return reserved < 0 ? reserved : new WaitingPipeStream(port, reserved, path, name);
}

/** The pipe has one instance, so were anyone else to connect first, this would fail rather than talk to them. */
export function openPipePair(port: CompletionPort): [PipeStream, PipeStream] | Failure {
  const name = pipeNameOf(`\\\\.\\pipe\\anyloop-${crypto.randomUUID()}`) as Uint8Array;
  const server = portable(addon.createPipeInstance(port.id, name, true, true));
  if (server < 0) return server;
  const client = portable(addon.openPipe(port.id, name));
  if (client >= 0)
    return [new PipeStream(port, server, UNNAMED, UNNAMED), new PipeStream(port, client, UNNAMED, UNNAMED)];
  port.release(server);
  return client;
}
