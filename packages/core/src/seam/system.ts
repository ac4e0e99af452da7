import type { Address, InetAddress } from '../api/common.js';
import type { PeerCredentials, TcpInfo } from '../api/socket.js';
import type { Awaitable, Failure, Result } from './errno.js';

/**
 * Names something open. It indexes tables, so keep it small, and it may be reused once closed.
 * With the `descriptors` capability, a socket's handle is its descriptor.
 */
export type Handle = number;

/** What a stream runs over. A `file` cannot be polled, so it is read and written through the `FileSystem`. */
export type StreamKind = 'tcp' | 'path' | 'pipe' | 'file';

/** The socket options that the operating system keeps. Those left out stay as they are. */
export interface StreamSettings {
  noDelay?: boolean;
  /** Milliseconds of silence before the first probe; 0 turns probing off. */
  keepAlive?: number;
  sendBufferSize?: number;
  receiveBufferSize?: number;
  acceptDescriptors?: boolean;
}

/** How to listen. Accepted handles start with the same `StreamSettings`. */
export interface ListenSettings extends StreamSettings {
  backlog: number;
  reusePort: boolean;
  ipv6Only: boolean;
}

/** What a descriptor from outside the loop refers to. */
export interface DescriptorInfo {
  pollable: boolean;
  /** Differs, as far as the system can tell, once the number has been closed and reused. */
  identity: string;
}

/** Moves bytes from one stream to another through a buffer in the kernel. */
export interface Splicer {
  /** Fills the empty buffer from `source`: the count, or 0 at the end of the stream. */
  fill(source: Handle): Result;
  /** Moves up to `length` buffered bytes to `target`. */
  drain(target: Handle, length: number): Result;
  close(): void;
}

/**
 * Non-blocking calls on streams and listeners, for the adapter. None throws, calls back, or keeps the `bytes` that it was given.
 * Hosts are IP literals. New handles are not inherited by child processes, and do not keep the process alive.
 */
export interface System {
  /** Gives a listener, which the reactor reports as readable while a connection waits. */
  listen(address: Address, settings: ListenSettings): Awaitable<Result>;
  /** Gives the next connection's handle, or `WOULD_BLOCK`. */
  accept(listener: Handle): Result;
  /** Starts to connect. The reactor reports the handle as writable once that has succeeded or failed. */
  connect(address: Address, settings: StreamSettings, local?: InetAddress): Result;
  /** 0 when connected, `WOULD_BLOCK` while still trying, or why it failed. */
  connectResult(handle: Handle): Result;
  /** Two connected streams of kind `path`. */
  pair(): Awaitable<[Handle, Handle] | Failure>;

  /** The count, 0 at the end of the stream, or `WOULD_BLOCK`. `length` is at least 1. */
  read(handle: Handle, bytes: Uint8Array, start: number, length: number): Result;
  /** The count, which may be short, or `WOULD_BLOCK`. `length` is at least 1. */
  write(handle: Handle, bytes: Uint8Array, start: number, length: number): Result;
  /** Sends the end of the stream after all that was written. */
  shutdown(handle: Handle): Result;
  /** Bytes that a TCP peer has not acknowledged, or that another kind of peer has not read, also after a reset. Fails if unknown. */
  unacknowledged(handle: Handle): Result;
  /** Makes the coming close a reset. A kind of stream that has none ignores it. */
  resetOnClose(handle: Handle): void;
  /** Closes a stream, a listener or a datagram socket. A listener removes its own socket file. */
  close(handle: Handle): Awaitable<void>;

  localAddress(handle: Handle): Address | Failure;
  /** Should still answer after the peer has reset. */
  remoteAddress(handle: Handle): Address | Failure;
  configure(handle: Handle, settings: StreamSettings): Result;

  /** As `Channel.takeFailure`, for a TCP connection. Later calls may then see only the end of the stream. */
  takeFailure?(handle: Handle): Failure | 0 | undefined;
  /** Gives the `descriptors` capability. */
  inspect?(fd: number): DescriptorInfo | Failure;
  /** Gives `adopt`. The handle owns the descriptor from here on. */
  adopt?(fd: number): { handle: Handle; kind: StreamKind } | Failure;
  /** As `Proactor.adoptListener`. Accepting on the handle must not block. */
  adoptListener?(fd: number): Result;
  /** Gives `handOver`: a descriptor for the same connection that outlives the handle. */
  duplicate?(handle: Handle): Result;
  /** With `setOption`, gives `rawOptions`. Returns the length of the value. */
  getOption?(handle: Handle, level: number, name: number, value: Uint8Array): Result;
  setOption?(handle: Handle, level: number, name: number, value: Uint8Array): Result;
  /** With `takeDescriptors`, gives `descriptorPassing`. As `write`; the descriptors go with the first byte. */
  writeDescriptors?(handle: Handle, bytes: Uint8Array, descriptors: readonly number[]): Result;
  /** What `read` has kept since the last call, under `acceptDescriptors`. Fails once if any had to be dropped. */
  takeDescriptors?(handle: Handle): number[] | Failure;
  /** Gives `peerCredentials`. */
  peerCredentials?(handle: Handle): PeerCredentials | Failure;
  /** Gives `tcpInfo`. */
  tcpInfo?(handle: Handle): TcpInfo | Failure;
  /** Gives `zeroCopyFiles`. As `write`, from a file; 0 when that part is past the end or would wait for the disk. */
  sendFile?(handle: Handle, file: Handle, position: number, length: number): Result;
  /** Gives `zeroCopyPipes`. */
  openSplicer?(): Splicer | Failure;
}
