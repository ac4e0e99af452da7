// Making sockets, and setting their options. Each step gives 0 or a failure, so `||` stops at the first that fails.
import { failureOf, type Handle, type InetAddress, type Result, type StreamSettings } from '@anyloop/core';
import { addon } from '../addon.js';
import { portable } from '../errors.js';
import type { CompletionPort } from '../port/completion-port.js';
import { encode, isIpv6, sockaddr } from './addresses.js';

/** Windows' own default. It gives up after ten probes. */
const PROBE_INTERVAL = 1000;

const integer = Buffer.alloc(4);

/** Sets an option to a number or a flag, unless that is `undefined`. */
export function setInteger(socket: Handle, level: number, name: number, value: number | boolean | undefined): Result {
  if (value === undefined) return 0;
  integer.writeInt32LE(Number(value));
  return portable(addon.setOption(socket, level, name, integer));
}

export function getInteger(socket: Handle, level: number, name: number): Result {
  const length = portable(addon.getOption(socket, level, name, integer.fill(0)));
  return length < 0 ? length : integer.readInt32LE();
}

/** Makes a socket in the family of `host`, and closes it again unless `prepare` succeeds. */
export function openSocket(
  completionPort: CompletionPort,
  host: string,
  type: number,
  prepare: (socket: Handle) => Result,
): Result {
  const socket = portable(addon.socket(completionPort.id, isIpv6(host) ? addon.AF_INET6 : addon.AF_INET, type));
  if (socket < 0) return socket;
  const failure = prepare(socket);
  if (failure < 0) completionPort.release(socket);
  return failure < 0 ? failure : socket;
}

export function setNonBlocking(socket: Handle): Result {
  return portable(addon.setNonBlocking(socket));
}

/** Unlike Unix, Windows keeps the families apart by default. */
export function bind(socket: Handle, address: InetAddress, ipv6Only: boolean): Result {
  const length = encode(address);
  if (length < 0) return length;
  // Only switching it off can fail, on a host without IPv4, where the socket should still serve IPv6.
  if (isIpv6(address.host)) setInteger(socket, addon.IPPROTO_IPV6, addon.IPV6_V6ONLY, ipv6Only);
  const result = portable(addon.bind(socket, sockaddr, 0, length));
  // No port needs a privilege, so being denied one means that someone holds or has reserved it.
  return result === failureOf('EACCES') ? failureOf('EADDRINUSE') : result;
}

export function setBufferSizes(socket: Handle, { sendBufferSize, receiveBufferSize }: StreamSettings): Result {
  return (
    setInteger(socket, addon.SOL_SOCKET, addon.SO_SNDBUF, sendBufferSize) ||
    setInteger(socket, addon.SOL_SOCKET, addon.SO_RCVBUF, receiveBufferSize)
  );
}

function setKeepAlive(socket: Handle, silence: number | undefined): Result {
  if (silence === undefined) return 0;
  return (
    setInteger(socket, addon.SOL_SOCKET, addon.SO_KEEPALIVE, silence > 0) ||
    (silence > 0 ? portable(addon.setKeepAlive(socket, Math.ceil(silence), PROBE_INTERVAL)) : 0)
  );
}

/** The ways in which Windows says that a peer has left. */
export const CONNECTION_GONE: readonly Result[] = ['ECONNRESET', 'ENOTCONN', 'ETIMEDOUT'].map(failureOf);

/** Windows may refuse an option once the connection is gone. The next read or write reports that, so this does not. */
export function configureTcp(socket: Handle, settings: StreamSettings): Result {
  const result =
    setInteger(socket, addon.IPPROTO_TCP, addon.TCP_NODELAY, settings.noDelay) ||
    setKeepAlive(socket, settings.keepAlive) ||
    setBufferSizes(socket, settings);
  return CONNECTION_GONE.includes(result) ? 0 : result;
}

/** A linger time that is on, and zero. */
const ABORTIVE = new Uint8Array([1, 0, 0, 0]);

export function resetOnClose(socket: Handle): void {
  addon.setOption(socket, addon.SOL_SOCKET, addon.SO_LINGER, ABORTIVE);
}
