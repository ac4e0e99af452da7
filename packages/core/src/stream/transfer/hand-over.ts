import type { HandedOverSocket } from '../../api/socket.js';
import { cancelledError, orThrow, systemError } from '../../errors.js';
import type { Channel } from '../../seam/channel.js';
import { channelWith } from '../kernel-details.js';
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
    while (stream.isOpen && stream.ownWriter?.isBusy)
      await (stream.writer.shutdown ?? new Barrier(stream, syscall).promise);
    const failure = stream.isOpen ? (stream.failure ?? stream.writeFailure) : cancelledError(syscall);
    if (failure) throw failure;
    return take(stream.channel as Channel);
  } catch (error) {
    reader.unsuspend();
    throw error;
  }
}

/** Closes a stream on which nothing is under way, and gives another descriptor of its connection. */
export function releaseChannel(stream: Stream): HandedOverSocket {
  const fd = orThrow<number>(channelWith(stream, 'handOver', 'duplicate', 'handOver').duplicate(), 'dup');
  const unread = new Uint8Array(stream.reader.takeArrived() ?? []);
  stream.beginClosing(false);
  stream.giveUpChannel('close');
  return { fd, unread };
}

/** `socket.handOver`. If it fails, the socket stays as it was. */
export async function handOver(stream: Stream): Promise<HandedOverSocket> {
  channelWith(stream, 'handOver', 'duplicate', 'handOver');
  const handedOver = await whenChannelIsIdle(stream, 'handOver', () => releaseChannel(stream));
  await stream.untilReleased();
  return handedOver;
}
