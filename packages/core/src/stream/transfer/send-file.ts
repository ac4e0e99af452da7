import type { File } from '../../api/file.js';
import type { SendFileOptions } from '../../api/socket.js';
import { argumentError, closedError } from '../../errors.js';
import { OpenFile } from '../../file/file.js';
import { filesOf } from '../../file/file-system.js';
import { WOULD_BLOCK } from '../../seam/errno.js';
import { checkInteger, spellChecker } from '../../validate.js';
import type { Stream } from '../stream.js';
import { WriteJob } from '../write/job.js';
import { MOST_PER_FLUSH } from '../write/writer.js';

const COPY_STEP = 256 * 1024;

const checkSpelling = spellChecker(['position', 'length']);
/** Shows whether a file is at its end without allocating a buffer for each transfer that was wholly cached. */
const probe = new Uint8Array(1);

/** Sends what is cached from inside the kernel, and copies the rest, which would make the thread wait for the disk. */
class FileTransfer extends WriteJob<number> {
  private total = 0;
  private buffer: Buffer | undefined = undefined;
  private reading = false;

  constructor(
    stream: Stream,
    private readonly file: OpenFile,
    private readonly start: number,
    private length: number,
    options: SendFileOptions | undefined,
  ) {
    super(stream, 'sendfile', options);
  }

  private get position(): number {
    return this.start + this.total;
  }

  run(): boolean {
    if (this.reading) return false;
    const step = Math.min(this.length - this.total, MOST_PER_FLUSH);
    const sent = step > 0 && this.maySkipCopy() ? this.channel.sendFile?.(this.file.handle, this.position, step) : 0;
    if (!this.writer.recordResult(sent ?? 0, this.syscall)) return false;
    this.total += sent ?? 0;
    if (this.total === this.length || (sent !== step && this.readCached(probe) === 0)) return this.succeed(this.total);
    if (sent) this.writer.wake();
    else this.copyNextPiece();
    return false;
  }

  /** The kernel sends the file's own pages, and may do so long after this job, so they must not be about to change. */
  private maySkipCopy(): boolean {
    const { file } = this;
    const isOnOneHost = file.engine.capabilities.realHost && this.owner.engine.capabilities.realHost;
    return isOnOneHost && file.handle >= 0 && !file.mayChange;
  }

  /** Gives the count, 0 at the end of the file, or a negative number if only a full read can tell. */
  private readCached(bytes: Uint8Array): number {
    const { engine, handle } = this.file;
    return (
      (handle < 0 ? undefined : filesOf(engine).tryRead?.(handle, bytes, 0, bytes.length, this.position)) ?? WOULD_BLOCK
    );
  }

  private copyNextPiece(): void {
    const size = Math.min(this.length - this.total, COPY_STEP);
    this.buffer ??= Buffer.allocUnsafeSlow(size);
    const piece = this.buffer.subarray(0, size);
    const send = (count: number): void => {
      this.reading = false;
      if (this.settled) return;
      this.total += count;
      if (count === 0) this.length = this.total;
      this.writer.sendForJob(piece.subarray(0, count));
    };
    const cached = this.readCached(piece);
    // Later writes were meant to follow these bytes, so they must not go without them.
    const fail = (error: Error): unknown => this.settled || this.writer.fail(error);
    this.reading = cached < 0;
    if (this.reading) this.file.read(piece, this.position).then(send, fail);
    else send(cached);
  }
}

/** `socket.sendFile`. */
export function sendFile(stream: Stream, file: File, options: SendFileOptions | undefined): Promise<number> {
  if (!(file instanceof OpenFile)) throw argumentError('ERR_INVALID_ARG_TYPE', 'file', 'a file from loop.open', file);
  const { position = 0, length = Infinity } = options ?? {};
  if (options) checkSpelling('options', options);
  checkInteger('position', position, 0);
  if (length !== Infinity) checkInteger('length', length, 0);
  if (file.handle < 0) throw closedError('sendfile', 'file');
  return new FileTransfer(stream, file, position, length, options).promise;
}
