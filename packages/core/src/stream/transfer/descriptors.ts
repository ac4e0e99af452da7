// Passing descriptors over a Unix socket.
import { argumentError, orThrow, unsupportedError } from '../../errors.js';
import { checkBytes, checkInteger, LARGEST_INT } from '../../validate.js';
import { handleFor } from '../raw.js';
import type { Stream } from '../stream.js';
import { WriteJob } from '../write/write-job.js';

/** What one message may carry on every system. */
const MOST_DESCRIPTORS = 253;

/** `socket.sendDescriptors`. */
export function sendDescriptors(stream: Stream, data: Uint8Array | string, fds: readonly number[]): Promise<void> {
  const { engine } = stream;
  engine.require('descriptorPassing', 'sendmsg');
  if (stream.streamKind !== 'path') throw unsupportedError('sendmsg', 'only a Unix socket carries descriptors');
  if (typeof data !== 'string') checkBytes('data', data);
  if (data.length === 0) throw argumentError('ERR_INVALID_ARG_VALUE', 'data', 'at least one byte long', data);
  if (!Array.isArray(fds)) throw argumentError('ERR_INVALID_ARG_TYPE', 'descriptors', 'an array', fds);
  checkInteger('descriptors.length', fds.length, 1, MOST_DESCRIPTORS);
  const descriptors = [...fds];
  for (const fd of descriptors) {
    checkInteger('descriptor', fd, 0, LARGEST_INT);
    // Found now, a bad one costs only this call, not the write side.
    orThrow(engine.system.inspect?.(fd), 'sendmsg');
  }

  const bytes = Buffer.from(data);
  return WriteJob.enqueue(stream, 'sendmsg', undefined, async (job) => {
    const sent = await job.sendDirectly(() => engine.system.writeDescriptors?.(stream.handle, bytes, descriptors) ?? 0);
    if (sent < bytes.length) await job.send(bytes.subarray(sent));
  });
}

/** `socket.takeDescriptors`. */
export function takeDescriptors(stream: Stream): number[] {
  const handle = handleFor(stream, 'recvmsg', 'descriptorPassing', 'path');
  return orThrow(stream.engine.system.takeDescriptors?.(handle), 'recvmsg') as number[];
}
