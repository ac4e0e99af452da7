import type { Address, Options, Resource } from './common.js';
import type { File } from './file.js';
import type { FramedOptions, Framing } from './framing.js';

/** Settings of a stream socket. Those given to `listen` apply to every socket that it accepts. */
export interface SocketOptions {
  /** Sends without waiting to fill a packet. On by default, because a turn's writes already leave together. */
  noDelay?: boolean | undefined;
  /** Probes a silent TCP peer after this many milliseconds; `true` means 60,000. Off by default. */
  keepAlive?: boolean | number | undefined;
  /** Resets the socket with `ETIMEDOUT` when no byte has moved for this many milliseconds. 0, the default, is never. */
  idleTimeout?: number | undefined;
  /** The same when no byte has arrived for this long, whatever is written. It stops at the end of the input. */
  readTimeout?: number | undefined;
  /** Resets the socket with `ENOBUFS` when the kernel is full and more bytes than this wait. Unlimited by default. */
  maxQueuedBytes?: number | undefined;
  /** The kernel's send buffer, in bytes. */
  sendBufferSize?: number | undefined;
  /** The kernel's receive buffer, in bytes. */
  receiveBufferSize?: number | undefined;
  /** Keeps descriptors that the peer of a Unix socket sends, for `takeDescriptors`. Set it before the first I/O. */
  acceptDescriptors?: boolean | undefined;
}

/** What `write` takes. Strings are sent as UTF-8. */
export type WriteData = Uint8Array | string | readonly Uint8Array[];

/** Which part of a file `sendFile` sends. */
export interface SendFileOptions extends Options {
  /** Where to start; 0 by default. */
  position?: number | undefined;
  /** The most bytes to send; by default, all up to the end of the file. */
  length?: number | undefined;
}

/** Who is at the other end of a Unix socket. */
export interface PeerCredentials {
  uid: number;
  gid: number;
  /** Missing where the operating system does not tell. */
  pid?: number;
}

/** The kernel's view of a TCP connection. */
export interface TcpInfo {
  /** The smoothed round-trip time, in milliseconds. */
  rtt: number;
  /** Its mean deviation, in milliseconds. */
  rttVariance: number;
  /** Segments sent again so far. */
  retransmits: number;
  /** The congestion window, in bytes. */
  congestionWindow: number;
}

/** A socket that has left its loop. Post it to another thread, `adopt` the descriptor there and `unread` the bytes. */
export interface HandedOverSocket {
  fd: number;
  /** What had been received and not yet read. */
  unread: Uint8Array;
}

/** One byte stream in each direction, which the completion and readiness styles may take turns to use. */
export interface Socket extends Resource, AsyncIterable<Buffer> {
  /** The descriptor (a `SOCKET` on Windows), or -1 when the socket is closed or the backend has none. */
  readonly fd: number;
  /** This end's address. A pipe, terminal or file has `{ path: '' }`. */
  readonly localAddress: Address;
  /** The peer's address, also after a reset or a close. */
  readonly remoteAddress: Address;
  /** Bytes written that the kernel has not taken yet. */
  readonly queuedBytes: number;
  /** Bytes received from the kernel. */
  readonly bytesRead: number;
  /** Bytes that the kernel has taken. */
  readonly bytesWritten: number;
  /** Resolves once the socket is closed or the connection is lost, with the error that broke it, if any. */
  readonly closed: Promise<Error | undefined>;

  /** Reads into `buffer` and gives the count, which is 0 only at the end of the stream. */
  read(buffer: Uint8Array, options?: Options): Promise<number>;
  /** Reads exactly `length` bytes. Gives `null` if the stream ends before the first of them. */
  readExactly(length: number, options?: Options): Promise<Buffer | null>;
  /** Reads one frame. Gives `null` if the stream ends before its first byte. */
  readFrame<T = Buffer>(framing: Framing<T>, options?: Options): Promise<T | null>;
  /** The frames up to the end of the stream or a local close. A `timeout` is for each frame. */
  frames<T = Buffer>(framing: Framing<T>, options?: Options): AsyncIterableIterator<T>;
  /** As `receive` of chunks, but gives each frame to `handler`. */
  receive<T = Buffer>(handler: (frame: T) => unknown, options: FramedOptions<T>): Promise<'end' | 'closed'>;
  /**
   * Gives each chunk to `handler`, whose to keep it is, and waits for a promise that the handler returns.
   * Resolves with `'end'` at the end of the stream and with `'closed'` on a local close. A local reset is `ECANCELED`.
   */
  receive(handler: (chunk: Buffer) => unknown, options?: Options): Promise<'end' | 'closed'>;
  /** Puts a copy of `bytes` back at the front of the stream. */
  unread(bytes: Uint8Array): void;
  /** Sends every byte, in call order. Leave a buffer of more than 16 KiB unchanged until the promise settles. */
  write(data: WriteData, options?: Options): Promise<void>;
  /** Sends part of a file in its turn among the writes, and gives the count. */
  sendFile(file: File, options?: SendFileOptions): Promise<number>;
  /** Forwards the stream to `target`, shuts the target's write side at its end, and gives the count. */
  pipeTo(target: Socket, options?: Options): Promise<number>;
  /** Sends the end of the stream after what is queued. Reading goes on. */
  shutdown(): Promise<void>;
  /** Sends what is queued and the end of the stream, then closes. Rejects if bytes are known to be lost. */
  close(options?: Options): Promise<void>;
  /** Drops what is queued and closes at once. A TCP peer gets `ECONNRESET`. */
  reset(): Promise<void>;

  /** Reads without waiting: the count, 0 at the end of the stream, or `null` when there is nothing yet. */
  tryRead(buffer: Uint8Array): number | null;
  /** Writes without waiting: the count, which may be short, or `null` when there is no room or writes are queued. */
  tryWrite(bytes: Uint8Array): number | null;
  /** Resolves when `tryRead` is worth calling. */
  readable(options?: Options): Promise<void>;
  /** Resolves when `tryWrite` is worth calling. */
  writable(options?: Options): Promise<void>;

  /** Changes the given settings and leaves the others. */
  setOptions(options: SocketOptions): void;
  /** `getsockopt`, with the operating system's own numbers. Gives up to `length` (4) bytes. */
  getOption(level: number, name: number, length?: number): Buffer;
  /** `setsockopt`, with the operating system's own numbers. A number is passed as a C `int`. */
  setOption(level: number, name: number, value: number | Uint8Array): void;
  /** Writes `data`, which must not be empty, with copies of `descriptors`. Keep them open until the promise settles. */
  sendDescriptors(data: Uint8Array | string, descriptors: readonly number[]): Promise<void>;
  /** The descriptors that have arrived, in order, no later than the bytes sent with them. The caller closes them. */
  takeDescriptors(): number[];
  /** Who connected, or listened, at the other end of a Unix socket. */
  peerCredentials(): PeerCredentials;
  /** Round-trip statistics of a TCP socket. */
  tcpInfo(): TcpInfo;
  /** Sends what is queued and closes this object, but leaves the connection open for another loop to adopt. */
  handOver(): Promise<HandedOverSocket>;
}
