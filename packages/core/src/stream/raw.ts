// What the kernel knows of a socket, as it tells it.
import type { Capabilities } from '../api/capabilities.js';
import type { PeerCredentials, TcpInfo } from '../api/socket.js';
import { orThrow, unsupportedError } from '../errors.js';
import type { Handle } from '../seam/system.js';
import { checkBytes, checkInteger, LARGEST_INT } from '../validate.js';
import type { Stream } from './stream.js';

const LONGEST_OPTION = 4096;

/** The handle, for a call that needs a capability and one kind of socket. */
export function handleFor(
  stream: Stream,
  syscall: string,
  capability: keyof Capabilities,
  kind: 'tcp' | 'path',
): Handle {
  stream.checkOpen(syscall);
  stream.engine.require(capability, syscall);
  const needed = kind === 'tcp' ? 'a TCP socket' : 'a Unix socket';
  if (stream.streamKind !== kind) throw unsupportedError(syscall, `it needs ${needed}`);
  if (stream.handle < 0) throw stream.failure;
  return stream.handle;
}

function handleForOption(stream: Stream, syscall: string, level: number, name: number): Handle {
  checkInteger('level', level, 0, LARGEST_INT);
  checkInteger('name', name, -LARGEST_INT - 1, LARGEST_INT);
  return handleFor(stream, syscall, 'rawOptions', stream.streamKind === 'path' ? 'path' : 'tcp');
}

export function getOption(stream: Stream, level: number, name: number, length: number): Buffer {
  const handle = handleForOption(stream, 'getsockopt', level, name);
  checkInteger('length', length, 1, LONGEST_OPTION);
  const value = Buffer.alloc(length);
  return value.subarray(0, orThrow(stream.engine.system.getOption?.(handle, level, name, value), 'getsockopt'));
}

export function setOption(stream: Stream, level: number, name: number, value: number | Uint8Array): void {
  const handle = handleForOption(stream, 'setsockopt', level, name);
  if (typeof value === 'number') checkInteger('value', value, -LARGEST_INT - 1, 2 ** 32 - 1);
  else checkBytes('value', value);
  const bytes = typeof value === 'number' ? new Uint8Array(Int32Array.of(value).buffer) : value;
  orThrow(stream.engine.system.setOption?.(handle, level, name, bytes), 'setsockopt');
}

export function peerCredentials(stream: Stream): PeerCredentials {
  const handle = handleFor(stream, 'getsockopt', 'peerCredentials', 'path');
  return orThrow(stream.engine.system.peerCredentials?.(handle), 'getsockopt') as PeerCredentials;
}

export function tcpInfo(stream: Stream): TcpInfo {
  const handle = handleFor(stream, 'getsockopt', 'tcpInfo', 'tcp');
  return orThrow(stream.engine.system.tcpInfo?.(handle), 'getsockopt') as TcpInfo;
}
