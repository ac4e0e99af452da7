import type { HandedOverSocket } from '../../api/socket.js';
import { cancelledError, orThrow, systemError } from '../../errors.js';
import type { Stream } from '../stream.js';
import { WriteJob } from '../write/write-job.js';
import { Pipe } from './pipe.js';

/** `socket.handOver`. If it fails, the socket stays as it was. */
export async function handOver(stream: Stream): Promise<HandedOverSocket> {
  const { engine, reader } = stream;
  stream.checkOpen('handOver');
  engine.require('handOver', 'handOver');
  if (reader.isSuspended || reader.consumer instanceof Pipe) {
    throw systemError('EBUSY', 'handOver', undefined, 'it is being piped or handed over already');
  }
  let fd: number;
  try {
    await reader.suspend();
    while (stream.isOpen && stream.hasQueuedWrites) {
      await (stream.writer.shutdown ?? WriteJob.enqueue(stream, 'handOver', undefined, async () => {}));
    }
    const failure = stream.isOpen ? (stream.failure ?? stream.writeFailure) : cancelledError('handOver');
    if (failure) throw failure;
    fd = orThrow(engine.system.duplicate?.(stream.handle) as number, 'dup');
  } catch (error) {
    reader.unsuspend();
    throw error;
  }
  // A copy with memory of its own, because posting a chunk would post its whole slab.
  const unread = new Uint8Array(reader.takeArrived() ?? []);
  stream.beginClosing();
  stream.giveUpHandle('close');
  await stream.untilReleased();
  return { fd, unread };
}
