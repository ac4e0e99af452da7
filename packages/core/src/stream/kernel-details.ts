// What the kernel knows of a socket, as it tells it: raw options, credentials and statistics.
import type { Capabilities } from '../api/capabilities.js';
import type { PeerCredentials, TcpInfo } from '../api/socket.js';
import { orThrow, unsupportedError } from '../errors.js';
import type { Channel } from '../seam/channel.js';
import { checkBytes, checkInteger, LARGEST_INT } from '../validate.js';
import type { Stream } from './stream.js';

const LONGEST_OPTION = 4096;

/** The channel, for an optional `method` that needs a capability and perhaps one kind of socket. */
export function channelWith<Method extends keyof Channel>(
  stream: Stream,
  syscall: string,
  method: Method,
  capability: keyof Capabilities,
  kind?: 'tcp' | 'path',
): Required<Pick<Channel, Method>> {
  const { channel } = stream;
  stream.checkOpen(syscall);
  stream.engine.require(capability, syscall);
  if (kind && stream.streamKind !== kind) {
    throw unsupportedError(syscall, `it needs a ${kind === 'tcp' ? 'TCP' : 'Unix'} socket`);
  }
  if (channel === undefined) throw stream.failure;
  if (!channel[method]) throw unsupportedError(syscall, 'this kind of socket cannot do it');
  return channel as Pick<Channel, Method> as Required<Pick<Channel, Method>>;
}

function channelForOption<Method extends 'getOption' | 'setOption'>(
  stream: Stream,
  method: Method,
  level: number,
  name: number,
): Required<Pick<Channel, Method>> {
  checkInteger('level', level, 0, LARGEST_INT);
  checkInteger('name', name, -LARGEST_INT - 1, LARGEST_INT);
  const syscall = method === 'getOption' ? 'getsockopt' : 'setsockopt';
  return channelWith(stream, syscall, method, 'rawOptions', stream.streamKind === 'path' ? 'path' : 'tcp');
}

export function getOption(stream: Stream, level: number, name: number, length: number): Buffer {
  const channel = channelForOption(stream, 'getOption', level, name);
  checkInteger('length', length, 1, LONGEST_OPTION);
  const value = Buffer.alloc(length);
  return value.subarray(0, orThrow(channel.getOption(level, name, value), 'getsockopt'));
}

export function setOption(stream: Stream, level: number, name: number, value: number | Uint8Array): void {
  const channel = channelForOption(stream, 'setOption', level, name);
  if (typeof value === 'number') checkInteger('value', value, -LARGEST_INT - 1, 2 ** 32 - 1);
  else checkBytes('value', value);
  const bytes = typeof value === 'number' ? new Uint8Array(Int32Array.of(value).buffer) : value;
  orThrow(channel.setOption(level, name, bytes), 'setsockopt');
}

export function peerCredentials(stream: Stream): PeerCredentials {
  const channel = channelWith(stream, 'getsockopt', 'peerCredentials', 'peerCredentials', 'path');
  return orThrow<PeerCredentials>(channel.peerCredentials(), 'getsockopt');
}

export function tcpInfo(stream: Stream): TcpInfo {
  return orThrow<TcpInfo>(channelWith(stream, 'getsockopt', 'tcpInfo', 'tcpInfo', 'tcp').tcpInfo(), 'getsockopt');
}
