import { cancelledError, systemError } from '../../errors.js';
import type { Channel } from '../../seam/channel.js';
import type { Stream } from '../stream.js';
import { Barrier } from '../write/job.js';
import { Pipe } from './pipe.js';

/**
 * Waits until nothing is under way on the stream's channel, and then lets `take` give the channel a new use. The reader
 * is suspended meanwhile, and stays so if `take` succeeds.
 */
export async function whenChannelIsIdle<T>(stream: Stream, syscall: string, take: (channel: Channel) => T): Promise<T> {
  const { reader } = stream;
  if (reader.isSuspended || reader.consumer instanceof Pipe) {
    throw systemError('EBUSY', syscall, undefined, 'it is being piped or handed over already');
  }
  try {
    await reader.suspend();
    while (stream.isOpen && stream.hasQueuedWrites)
      await (stream.writer.shutdown ?? new Barrier(stream, syscall).promise);
    const failure = stream.isOpen ? (stream.failure ?? stream.writeFailure) : cancelledError(syscall);
    if (failure) throw failure;
    return take(stream.channel as Channel);
  } catch (error) {
    reader.unsuspend();
    throw error;
  }
}
