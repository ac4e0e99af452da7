import type { Result } from '@anyloop/core';
import { requireAddon } from '@anyloop/native';

type Constant =
  | `AF_${'INET' | 'INET6' | 'UNIX'}`
  | `${'FAMILY' | 'PORT' | 'IPV4' | 'IPV6' | 'SCOPE' | 'PATH'}_OFFSET`
  | `${'IPV4' | 'IPV6' | 'PATH'}_SIZE`
  | `SO_${'ERROR' | 'KEEPALIVE' | 'RCVBUF' | 'REUSEADDR' | 'REUSEPORT_BALANCED' | 'SNDBUF' | 'TYPE'}`
  | `IPPROTO_${'TCP' | 'IPV6'}`
  | `TCP_${'NODELAY' | 'KEEPIDLE' | 'KEEPINTVL' | 'KEEPCNT'}`
  | 'SOCK_STREAM'
  | 'SOL_SOCKET'
  | 'IPV6_V6ONLY';

type SliceCall = (fd: number, bytes: Uint8Array, start: number, length: number) => Result;

type BatchCall = (
  fds: Int32Array,
  count: number,
  bytes: Uint8Array,
  start: number,
  length: number,
  results: Int32Array,
) => Result;

/** The calls of native/zero_copy.cc, which only Linux has. */
export interface ZeroCopyCalls {
  readonly PAGE_SIZE: number;
  sendFile(fd: number, file: number, position: number, length: number): Result;
  fileSize(file: number): Result;
  cachedPages(file: number, position: number, length: number): Result;
  canProbeCache(): number;
  probeCache(file: number, position: number, length: number): number;
  pipe(fds: Int32Array, capacity: number): Result;
  spliceIn(source: number, pipe: number, length: number): Result;
  spliceOut(pipe: number, target: number, length: number): Result;
}

/** The functions and constants of native/. */
export interface PosixAddon extends Readonly<Record<Constant, number>>, Partial<ZeroCopyCalls> {
  parseIp(family: number, text: string, bytes: Uint8Array, start: number, length: number): Result;
  formatIpv6(bytes: Uint8Array, start: number, length: number): string;
  interfaceIndex(name: string): number;
  interfaceName(index: number): string;

  adopt(fd: number): Result;
  close(fd: number): Result;
  disown(fd: number): void;
  ownSocketFile(fd: number, path: string): void;
  removeSocketFiles(): void;
  duplicate(fd: number): Result;
  statusFlags(fd: number): Result;
  stopBlocking(fd: number): Result;
  read: SliceCall;
  write: SliceCall;

  socket(family: number, type: number): Result;
  socketPair(fds: Int32Array): Result;
  bind: SliceCall;
  listen(fd: number, backlog: number): Result;
  connect: SliceCall;
  shutdown(fd: number): Result;
  accept(listener: number, peer: Uint8Array): Result;
  receive: SliceCall;
  send: SliceCall;
  receiveEach: BatchCall;
  sendEach: BatchCall;
  addressOf(fd: number, peer: boolean, address: Uint8Array): Result;
  getOption(fd: number, level: number, name: number, value: Uint8Array): Result;
  setOption(fd: number, level: number, name: number, value: Uint8Array): Result;
  resetOnClose(fd: number): Result;
  isListening(fd: number): Result;
  unacknowledged(fd: number): Result;
  peerCredentials(fd: number, values: Float64Array): Result;
  tcpInfo(fd: number, values: Float64Array): Result;

  sendDescriptors(fd: number, bytes: Uint8Array, start: number, length: number, descriptors: Int32Array): Result;
  receiveDescriptors(fd: number, bytes: Uint8Array, start: number, length: number, arrived: Int32Array): Result;

  openLoopWaker(fd: number, onWake: () => void): Result;
  closeLoopWaker(waker: number): void;
  openThreadWaker(fd: number, onWake: () => void): Result;
  armThreadWaker(waker: number): void;
  closeThreadWaker(waker: number): void;
}

/** This package's own addon. */
export function posixAddon(backend: string): PosixAddon {
  return requireAddon(backend, __dirname, 'posix');
}
