import { Buffer } from 'node:buffer';
import type { Address, Options } from '../api/common.js';
import type { File } from '../api/file.js';
import type { Framing } from '../api/framing.js';
import type {
  HandedOverSocket,
  PeerCredentials,
  SendFileOptions,
  Socket,
  SocketOptions,
  TcpInfo,
  WriteData,
} from '../api/socket.js';
import { markAsOurs } from '../copies.js';
import type { Engine } from '../engine/engine.js';
import { labelOf } from '../engine/opened.js';
import { admit, promised, rejected } from '../engine/wait.js';
import { argumentError, orThrow } from '../errors.js';
import { checkFraming, exactly, framingIn } from '../frames/framings.js';
import { FrameIterator, readFrame } from '../frames/reads.js';
import { FrameReceiver } from '../frames/receiver.js';
import type { Channel } from '../seam/channel.js';
import { READABLE, WRITABLE } from '../seam/reactor.js';
import { attachedLength, byteLengthOf, checkKeys, checkOptions, checkReadBuffer, checkType } from '../validate.js';
import { getOption, peerCredentials, setOption, tcpInfo } from './kernel-details.js';
import { type Limits, SOCKET_OPTION_KEYS, splitOptions } from './options.js';
import { BufferRead, ChunkIterator } from './read/reads.js';
import { Receiver } from './read/receiver.js';
import { Stream } from './stream.js';
import { sendDescriptors, takeDescriptors } from './transfer/descriptors.js';
import { handOver } from './transfer/hand-over.js';
import { Pipe } from './transfer/pipe.js';
import { sendFile } from './transfer/send-file.js';
import { shutdown } from './write/shutdown.js';

/** The stream behind a socket, or `undefined` for anything else. Only core can call this. */
export let streamBehind: (value: unknown) => Stream | undefined;

/** The public `Socket`. It checks each call and passes it to its stream, of which a program can reach nothing. */
export class StreamSocket implements Socket {
  readonly #stream: Stream;

  static {
    markAsOurs(StreamSocket);
    streamBehind = (value) => (typeof value === 'object' && value && #stream in value ? value.#stream : undefined);
  }

  /** A socket for a new channel, or a second one for `source` if that is a stream already. */
  constructor(engine: Engine, source: Channel | Stream, limits?: Limits, local?: Address) {
    if (source instanceof Stream) {
      this.#stream = source;
      return;
    }
    this.#stream = new Stream(engine, this, source, local);
    if (limits) this.#stream.setLimits(limits);
    this.#stream.announce();
  }

  get fd(): number {
    const { isOpen, engine, channel } = this.#stream;
    return isOpen && channel && engine.capabilities.descriptors ? channel.handle : -1;
  }

  get localAddress(): Address {
    return this.#stream.localAddress;
  }

  get remoteAddress(): Address {
    return this.#stream.remoteAddress;
  }

  get queuedBytes(): number {
    return this.#stream.ownWriter?.size ?? 0;
  }

  get bytesRead(): number {
    return this.#stream.bytesRead;
  }

  get bytesWritten(): number {
    return Math.max(this.#stream.bytesWritten, this.#stream.ownWriter?.reportedWritten ?? 0);
  }

  get closed(): Promise<Error | undefined> {
    return this.#stream.closed;
  }

  read(buffer: Uint8Array, options?: Options): Promise<number> {
    try {
      checkReadBuffer(buffer);
      const stream = this.#admitRead('read', options);
      const { reader } = stream;
      const mayFinish = stream.engine.turns.mayFinishAtOnce(Math.min(reader.size, buffer.length));
      const count = mayFinish ? reader.readArrived(buffer) : null;
      return count === null ? new BufferRead(stream, buffer, options).start() : Promise.resolve(count);
    } catch (error) {
      return Promise.reject(error);
    }
  }

  readExactly(length: number, options?: Options): Promise<Buffer | null> {
    return promised(() => {
      const framing = exactly(length);
      const stream = this.#admitRead('read', options);
      return length === 0 ? Promise.resolve(Buffer.alloc(0)) : readFrame(stream, framing, options);
    });
  }

  readFrame<T>(framing: Framing<T>, options?: Options): Promise<T | null> {
    return promised(() => {
      checkFraming(framing);
      return readFrame(this.#admitRead('read', options), framing, options);
    });
  }

  frames<T>(framing: Framing<T>, options?: Options): AsyncIterableIterator<T> {
    checkFraming(framing);
    if (options !== undefined) checkOptions(options);
    return new FrameIterator(this.#stream, this, framing, options);
  }

  receive(handler: (input: never) => unknown, options?: Options): Promise<'end' | 'closed'> {
    return promised(() => {
      checkType('handler', handler, 'function');
      const stream = this.#admitRead('receive', options);
      const framing = options && framingIn(options);
      const take = handler as (input: unknown) => unknown;
      return (
        framing ? new FrameReceiver(stream, take, framing, options) : new Receiver(stream, take, options)
      ).start();
    });
  }

  [Symbol.asyncIterator](): AsyncIterator<Buffer> {
    return new ChunkIterator(this.#stream, this);
  }

  unread(bytes: Uint8Array): void {
    const length = attachedLength('bytes', bytes);
    const { reader } = this.#admit('unread');
    if (length > 0) reader.unread(bytes);
  }

  write(data: WriteData, options?: Options): Promise<void> {
    try {
      const length = byteLengthOf(data);
      const stream = this.#admit('write', options);
      const { writer } = stream;
      writer.checkWritable('write');
      const written = writer.write(data, length, options);
      // From an 'exit' listener that runs after the loop's own.
      if (stream.engine.exiting) writer.flushAtExit();
      return written;
    } catch (error) {
      return rejected(error);
    }
  }

  sendFile(file: File, options?: SendFileOptions): Promise<number> {
    return promised(() => sendFile(this.#admit('sendfile', options), file, options), rejected);
  }

  sendDescriptors(data: Uint8Array | string, descriptors: readonly number[]): Promise<void> {
    return promised(() => sendDescriptors(this.#admit('sendmsg'), data, descriptors), rejected);
  }

  shutdown(): Promise<void> {
    return promised(() => shutdown(this.#admit('shutdown')), rejected);
  }

  pipeTo(target: Socket, options?: Options): Promise<number> {
    return promised(() => {
      if (!(target instanceof StreamSocket)) throw argumentError('ERR_INVALID_ARG_TYPE', 'target', 'a socket', target);
      const source = this.#admitRead('pipeTo', options);
      const sink = target.#admit('pipeTo');
      // An abort may come after a pipe has queued its shutdown. Piping again then only waits for that.
      if (source.reader.outcome !== 'end' || source.reader.size > 0) sink.writer.checkWritable('pipeTo');
      return new Pipe(source, sink, options).start();
    });
  }

  tryRead(buffer: Uint8Array): number | null {
    checkReadBuffer(buffer);
    const { reader, ownRare } = this.#admitRead('read', undefined);
    const readiness = ownRare?.readiness;
    const asksChannel = !readiness?.takeDrained() && reader.size === 0;
    const count = (asksChannel && reader.receiveNow(buffer)) || reader.readArrived(buffer);
    if (count === null) readiness?.wouldBlock(READABLE);
    else if (count > 0 && count < buffer.length) readiness?.markDrained();
    return count;
  }

  tryWrite(bytes: Uint8Array): number | null {
    const length = attachedLength('bytes', bytes);
    const stream = this.#admit('write');
    const { writer } = stream;
    writer.checkWritable('write');
    const count = writer.writeNow(bytes, length);
    if (count === null) stream.ownRare?.readiness?.wouldBlock(WRITABLE);
    else if (stream.engine.exiting) writer.flushAtExit();
    return count;
  }

  readable(options?: Options): Promise<void> {
    return promised(() => this.#admit('readable', options).readiness().wait(READABLE, options));
  }

  writable(options?: Options): Promise<void> {
    return promised(() => this.#admit('writable', options).readiness().wait(WRITABLE, options));
  }

  setOptions(options: SocketOptions): void {
    const stream = this.#stream;
    checkKeys('options', options, SOCKET_OPTION_KEYS);
    const [settings, limits] = splitOptions(stream.engine, stream.streamKind, options, 'setsockopt');
    stream.checkOpen('setsockopt');
    // A peer can end the connection at any moment, which must not make setting an option throw.
    if (stream.channel === undefined) return;
    if (Object.keys(settings).length > 0) orThrow(stream.channel.configure(settings), 'setsockopt');
    stream.setLimits(limits);
  }

  getOption(level: number, name: number, length = 4): Buffer {
    return getOption(this.#stream, level, name, length);
  }

  setOption(level: number, name: number, value: number | Uint8Array): void {
    setOption(this.#stream, level, name, value);
  }

  takeDescriptors(): number[] {
    return takeDescriptors(this.#stream);
  }

  peerCredentials(): PeerCredentials {
    return peerCredentials(this.#stream);
  }

  tcpInfo(): TcpInfo {
    return tcpInfo(this.#stream);
  }

  handOver(): Promise<HandedOverSocket> {
    return promised(() => handOver(this.#admit('handOver')));
  }

  close(options?: Options): Promise<void> {
    if (options === undefined) return this.#stream.close();
    return promised(() => {
      checkOptions(options);
      return this.#stream.close(options);
    });
  }

  reset(): Promise<void> {
    return this.#stream.reset();
  }

  ref(): this {
    this.#stream.ref();
    return this;
  }

  unref(): this {
    this.#stream.unref();
    return this;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  [Symbol.for('nodejs.util.inspect.custom')](): string {
    return labelOf(this.#stream);
  }

  /** Gives the stream, unless `options` or the socket's state forbid a read or a write. */
  #admit(syscall: string, options?: Options): Stream {
    const stream = this.#stream;
    admit(options);
    stream.checkUsable(this, syscall);
    return stream;
  }

  #admitRead(syscall: string, options: Options | undefined): Stream {
    const stream = this.#admit(syscall, options);
    stream.reader.checkFree(syscall);
    return stream;
  }
}
