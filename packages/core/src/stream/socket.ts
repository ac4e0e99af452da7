import type { Address, Options } from '../api/common.js';
import type { File } from '../api/file.js';
import type {
  HandedOverSocket,
  PeerCredentials,
  SendFileOptions,
  Socket,
  SocketOptions,
  TcpInfo,
  WriteData,
} from '../api/socket.js';
import type { Engine } from '../engine/engine.js';
import { admit, handled, rejected } from '../engine/wait.js';
import { abortError, argumentError, cancelledError, orThrow } from '../errors.js';
import { READABLE, WRITABLE } from '../seam/reactor.js';
import type { Handle, StreamKind } from '../seam/system.js';
import { attachedLength, byteLengthOf, checkOptions, checkReadBuffer, checkType } from '../validate.js';
import { Closer } from './closer.js';
import { applyLimits, type Limits, splitOptions } from './options.js';
import { getOption, peerCredentials, setOption, tcpInfo } from './raw.js';
import { BufferRead, ChunkIterator } from './read/reads.js';
import { Receiver } from './read/receiver.js';
import { Stream } from './stream.js';
import { sendDescriptors, takeDescriptors } from './transfer/descriptors.js';
import { handOver } from './transfer/hand-over.js';
import { Pipe } from './transfer/pipe.js';
import { sendFile } from './transfer/send-file.js';
import { shutdown } from './write/shutdown.js';

/** The public `Socket`: checks each call, and passes it to the part that does the work. */
export class StreamSocket extends Stream implements Socket {
  private closer: Closer | undefined = undefined;

  constructor(engine: Engine, handle: Handle, kind: StreamKind, limits?: Limits, local?: Address) {
    super(engine, handle, kind, local);
    if (limits) applyLimits(this, limits);
    this.register();
  }

  get fd(): number {
    return this.isOpen && this.engine.capabilities.descriptors ? this.handle : -1;
  }

  get queuedBytes(): number {
    return this.ownWriter?.queuedBytes ?? 0;
  }

  get closed(): Promise<Error | undefined> {
    const { extras } = this;
    extras.closed ??= new Promise((resolve) => {
      const report = (): void => resolve(this.failure ?? this.writeFailure);
      // A close may let its caller go before the handle is given up.
      const followCloser = (): void => void this.closer?.promise.then(report, resolve);
      this.whenReleased(() => (this.closer ? followCloser() : report()));
      extras.dependents.add(followCloser);
      followCloser();
    });
    return extras.closed;
  }

  read(buffer: Uint8Array, options?: Options): Promise<number> {
    try {
      checkReadBuffer(buffer);
      this.admitRead('read', options);
      const count = this.engine.turns.mayFinishAtOnce() ? this.reader.readArrived(buffer) : null;
      return count === null ? new BufferRead(this, buffer, options).start() : Promise.resolve(count);
    } catch (error) {
      return Promise.reject(error);
    }
  }

  receive(handler: (chunk: Buffer) => unknown, options?: Options): Promise<'end' | 'closed'> {
    try {
      checkType('handler', handler, 'function');
      this.admitRead('receive', options);
      return new Receiver(this, handler, options).start();
    } catch (error) {
      return Promise.reject(error);
    }
  }

  [Symbol.asyncIterator](): AsyncIterator<Buffer> {
    return new ChunkIterator(this);
  }

  unread(bytes: Uint8Array): void {
    const length = attachedLength('bytes', bytes);
    this.checkOpen('unread');
    if (length > 0) this.reader.unread(bytes);
  }

  write(data: WriteData, options?: Options): Promise<void> {
    try {
      const length = byteLengthOf(data);
      admit(options);
      this.checkOpen('write');
      const { writer } = this;
      const refusal = writer.refusal('write', length);
      if (refusal !== undefined) return handled(Promise.reject(refusal));
      const written = writer.write(data, length, options);
      // From an 'exit' listener that runs after the loop's own.
      if (this.engine.exiting) this.flushAtExit();
      return written;
    } catch (error) {
      return rejected(error);
    }
  }

  sendFile(file: File, options?: SendFileOptions): Promise<number> {
    return this.attemptWrite('sendfile', options, () => sendFile(this, file, options));
  }

  sendDescriptors(data: Uint8Array | string, descriptors: readonly number[]): Promise<void> {
    return this.attemptWrite('sendmsg', undefined, () => sendDescriptors(this, data, descriptors));
  }

  shutdown(): Promise<void> {
    return this.attemptWrite('shutdown', undefined, () => shutdown(this));
  }

  async pipeTo(target: Socket, options?: Options): Promise<number> {
    if (!(target instanceof StreamSocket)) throw argumentError('ERR_INVALID_ARG_TYPE', 'target', 'a socket', target);
    this.admitRead('pipeTo', options);
    target.checkOpen('pipeTo');
    // An abort may come after a pipe has queued its shutdown. Piping again then only waits for that.
    const isAtEnd = this.reader.outcome === 'end' && !this.reader.hasBytes;
    const refusal = isAtEnd ? undefined : target.writer.refusal('pipeTo', 0);
    if (refusal) throw refusal;
    return new Pipe(this, target, options).start();
  }

  tryRead(buffer: Uint8Array): number | null {
    checkReadBuffer(buffer);
    this.admitRead('read', undefined);
    const readiness = this.ownExtras?.readiness;
    const count = readiness?.takeDrained() && !this.reader.hasBytes ? null : this.reader.readNow(buffer);
    if (count === null) readiness?.wouldBlock(READABLE);
    else if (count > 0 && count < buffer.length) readiness?.markDrained();
    return count;
  }

  tryWrite(bytes: Uint8Array): number | null {
    const length = attachedLength('bytes', bytes);
    this.checkOpen('write');
    const { writer } = this;
    const refusal = writer.refusal('write', 0);
    if (refusal) throw refusal;
    const count = writer.isEmpty ? writer.writeNow(bytes, length) : null;
    if (count === null) this.ownExtras?.readiness?.wouldBlock(WRITABLE);
    return count;
  }

  readable(options?: Options): Promise<void> {
    return this.untilReady('readable', READABLE, options);
  }

  writable(options?: Options): Promise<void> {
    return this.untilReady('writable', WRITABLE, options);
  }

  setOptions(options: SocketOptions): void {
    const [settings, limits] = splitOptions(this.engine, this.streamKind, options, 'setsockopt');
    this.checkOpen('setsockopt');
    // A peer can end the connection at any moment, which must not make setting an option throw.
    if (this.handle < 0) return;
    if (Object.keys(settings).length > 0) orThrow(this.engine.system.configure(this.handle, settings), 'setsockopt');
    applyLimits(this, limits);
  }

  getOption(level: number, name: number, length = 4): Buffer {
    return getOption(this, level, name, length);
  }

  setOption(level: number, name: number, value: number | Uint8Array): void {
    setOption(this, level, name, value);
  }

  takeDescriptors(): number[] {
    return takeDescriptors(this);
  }

  peerCredentials(): PeerCredentials {
    return peerCredentials(this);
  }

  tcpInfo(): TcpInfo {
    return tcpInfo(this);
  }

  handOver(): Promise<HandedOverSocket> {
    return handOver(this);
  }

  close(options?: Options): Promise<void> {
    try {
      if (options !== undefined) checkOptions(options);
    } catch (error) {
      return Promise.reject(error);
    }
    if (!this.isOpen) return this.closed.then(() => {});
    const closer = new Closer(this, options);
    this.closer = closer;
    if (options?.signal?.aborted) {
      this.beginClosing();
      closer.cancel(abortError(options.signal));
    } else {
      closer.start();
    }
    return closer.promise;
  }

  reset(): Promise<void> {
    if (this.isOpen) this.beginClosing();
    this.closer?.interrupt();
    this.ownWriter?.drop(cancelledError('write'));
    this.giveUpHandle('reset');
    return this.untilReleased();
  }

  override async closeWithLoop(): Promise<void> {
    await this.close().catch(() => {});
    this.closer?.complete();
    await this.untilReleased();
  }

  private admitRead(syscall: string, options: Options | undefined): void {
    admit(options);
    this.checkOpen(syscall);
    this.reader.checkFree(syscall);
  }

  private attemptWrite<T>(syscall: string, options: Options | undefined, start: () => Promise<T>): Promise<T> {
    try {
      admit(options);
      this.checkOpen(syscall);
      return start();
    } catch (error) {
      return rejected(error);
    }
  }

  private untilReady(syscall: string, direction: number, options: Options | undefined): Promise<void> {
    try {
      admit(options);
      this.checkOpen(syscall);
      return this.readiness().wait(direction, options);
    } catch (error) {
      return Promise.reject(error);
    }
  }
}
