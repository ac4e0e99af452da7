// Passing descriptors over a Unix socket.
import { argumentError, orThrow } from '../../errors.js';
import { checkBytes, checkInteger, LARGEST_INT } from '../../validate.js';
import { channelWith } from '../kernel-details.js';
import type { Stream } from '../stream.js';
import { WriteJob } from '../write/job.js';

/** What one message may carry on every system. */
const MOST_DESCRIPTORS = 253;

class DescriptorsWrite extends WriteJob {
  constructor(
    stream: Stream,
    /** Gone once the descriptors have. */
    private bytes: Uint8Array | undefined,
    private readonly descriptors: readonly number[],
  ) {
    super(stream, 'sendmsg');
  }

  run(): boolean {
    const { bytes } = this;
    if (bytes === undefined) return this.succeed();
    const sent = this.channel.sendDescriptors?.(bytes, this.descriptors) ?? 0;
    if (!this.writer.recordResult(sent, this.syscall)) return false;
    if (sent === bytes.length) return this.succeed();
    this.bytes = undefined;
    this.writer.sendForJob(bytes.subarray(sent));
    return false;
  }
}

/** `socket.sendDescriptors`. */
export function sendDescriptors(stream: Stream, data: Uint8Array | string, fds: readonly number[]): Promise<void> {
  channelWith(stream, 'sendmsg', 'sendDescriptors', 'descriptorPassing', 'path');
  if (typeof data !== 'string') checkBytes('data', data);
  if (data.length === 0) throw argumentError('ERR_INVALID_ARG_VALUE', 'data', 'at least one byte long', data);
  if (!Array.isArray(fds)) throw argumentError('ERR_INVALID_ARG_TYPE', 'descriptors', 'an array', fds);
  checkInteger('descriptors.length', fds.length, 1, MOST_DESCRIPTORS);
  const descriptors = [...fds];
  for (const fd of descriptors) {
    checkInteger('descriptor', fd, 0, LARGEST_INT);
    // Found now, a bad one costs only this call, not the write side.
    orThrow(stream.engine.system.inspect?.(fd), 'sendmsg');
  }
  return new DescriptorsWrite(stream, Buffer.from(data), descriptors).promise;
}

/** `socket.takeDescriptors`. */
export function takeDescriptors(stream: Stream): number[] {
  const channel = channelWith(stream, 'recvmsg', 'takeDescriptors', 'descriptorPassing', 'path');
  return orThrow<number[]>(channel.takeDescriptors(), 'recvmsg');
}
