import type { File } from '../../api/file.js';
import type { SendFileOptions } from '../../api/socket.js';
import { argumentError, closedError } from '../../errors.js';
import { OpenFile } from '../../file/file.js';
import type { Awaitable } from '../../seam/errno.js';
import { checkInteger } from '../../validate.js';
import type { Stream } from '../stream.js';
import { WriteJob } from '../write/write-job.js';

/** The most for one system call, so that one transfer cannot keep the loop to itself. */
const ZERO_COPY_STEP = 2 * 1024 * 1024;
const COPY_STEP = 256 * 1024;

/** Shows whether a file is at its end without allocating a buffer for each transfer that was wholly cached. */
const probe = new Uint8Array(1);

/** Sends what is cached from inside the kernel, and gives the count, which is 0 for what would wait for the disk. */
function sendCached(
  stream: Stream,
  job: WriteJob<number>,
  file: OpenFile,
  position: number,
  most: number,
): Awaitable<number> {
  const { system, capabilities } = stream.engine;
  if (!system.sendFile || !file.engine.capabilities.realHost || !capabilities.realHost) return 0;
  if (!stream.isSocket) return 0;
  const length = Math.min(most, ZERO_COPY_STEP);
  return job.sendDirectly(() =>
    file.handle < 0 ? 0 : (system.sendFile?.(stream.handle, file.handle, position, length) ?? 0),
  );
}

async function transfer(
  stream: Stream,
  job: WriteJob<number>,
  file: OpenFile,
  start: number,
  length: number,
): Promise<number> {
  let buffer: Buffer | undefined;
  let total = 0;
  while (total < length) {
    const position = start + total;
    let count = await sendCached(stream, job, file, position, length - total);
    const isShort = count < Math.min(length - total, ZERO_COPY_STEP);
    if (isShort && !buffer && file.handle >= 0 && (await file.read(probe, position + count)) === 0)
      return total + count;
    if (count === 0) {
      buffer ??= Buffer.allocUnsafeSlow(Math.min(length - total, COPY_STEP));
      count = await file.read(buffer.subarray(0, Math.min(length - total, buffer.length)), position);
      if (count === 0) break;
      await job.send(buffer.subarray(0, count));
    }
    total += count;
    if (count >= COPY_STEP && total < length) await stream.engine.turns.nextRound();
  }
  return total;
}

/** `socket.sendFile`. */
export function sendFile(stream: Stream, file: File, options: SendFileOptions | undefined): Promise<number> {
  if (!(file instanceof OpenFile)) throw argumentError('ERR_INVALID_ARG_TYPE', 'file', 'a file from loop.open', file);
  const { position = 0, length = Infinity } = options ?? {};
  checkInteger('position', position, 0);
  if (length !== Infinity) checkInteger('length', length, 0);
  if (file.handle < 0) throw closedError('sendfile', 'file');
  return WriteJob.enqueue(stream, 'sendfile', options, (job) => transfer(stream, job, file, position, length));
}
