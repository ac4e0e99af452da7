import { handled } from '../../engine/wait.js';
import { unsupportedError } from '../../errors.js';
import { failureOf } from '../../seam/errno.js';
import type { Stream } from '../stream.js';
import { Completion } from './completion.js';
import type { Job } from './entry.js';

const NOT_CONNECTED = failureOf('ENOTCONN');

class ShutdownJob extends Completion implements Job {
  run(): void {
    const stream = this.owner;
    const result = stream.engine.system.shutdown(stream.handle);
    if (result < 0) {
      // A connection that is gone can take no more. The kernel keeps the reason for the next read.
      stream.writer.failWith(result === NOT_CONNECTED ? failureOf('EPIPE') : result, 'shutdown');
      return;
    }
    this.resolve();
    stream.writer.finishJob(this);
  }

  cancel(error: Error): void {
    this.reject(error);
  }
}

/** Whether the stream's two directions can end apart. */
export function canHalfClose({ streamKind, engine }: Stream): boolean {
  return streamKind === 'tcp' || (streamKind === 'path' && engine.capabilities.unixSockets);
}

/** `socket.shutdown`. */
export function shutdown(stream: Stream): Promise<void> {
  const { writer } = stream;
  if (!canHalfClose(stream)) throw unsupportedError('shutdown', 'a pipe, terminal or file has no half-close');
  if (writer.shutdown && !writer.failure) return writer.shutdown;
  const refusal = writer.refusal('shutdown', 0);
  if (refusal) return handled(Promise.reject(refusal));
  const job = new ShutdownJob(stream, 'shutdown');
  writer.enqueue(job);
  writer.shutdown = job.promise;
  return job.promise;
}
