import { unsupportedError } from '../../errors.js';
import type { Stream } from '../stream.js';
import { WriteJob } from './job.js';

class Shutdown extends WriteJob {
  run(): boolean {
    if (!this.writer.recordResult(this.channel.shutdown(), 'shutdown')) return false;
    this.owner.hasSentEnd = true;
    return this.succeed();
  }
}

/** `socket.shutdown`. */
export function shutdown(stream: Stream): Promise<void> {
  if (!stream.canHalfClose) throw unsupportedError('shutdown', 'a pipe, terminal or file has no half-close');
  const { writer } = stream;
  if (writer.failure || !writer.shutdown) writer.shutdown = new Shutdown(stream, 'shutdown').promise;
  return writer.shutdown;
}
