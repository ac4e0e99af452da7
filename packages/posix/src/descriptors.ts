import { type BigIntStats, closeSync, constants, fstatSync, statSync } from 'node:fs';
import { type CodedError, type DescriptorInfo, type Failure, failureOf, type StreamKind } from '@anyloop/core';
import type { Sockets } from './sockets.js';

/** Devices that are always ready, which epoll and kqueue refuse to watch. */
const MEMORY_DEVICES = ['/dev/null', '/dev/zero', '/dev/full', '/dev/urandom'];

/** Deno's node:fs keeps a table of the descriptors that it opened. It owns those, and calls any other a bad one. */
const FS_KEEPS_TABLE = 'deno' in process.versions;

function fstatOf(fd: number): BigIntStats | Failure {
  try {
    return fstatSync(fd, { bigint: true });
  } catch (error) {
    return failureOf((error as CodedError).code);
  }
}

function statOf(fd: number): BigIntStats | Failure {
  const stats = fstatOf(fd);
  if (typeof stats !== 'number' || !FS_KEEPS_TABLE) return stats;
  try {
    return statSync(`/dev/fd/${fd}`, { bigint: true });
  } catch {
    return stats;
  }
}

/**
 * Whether only node:fs may close a descriptor, because it would otherwise close the number again once that is reused.
 * A worker does so when it ends, and cannot be asked which descriptors it has opened, but none of them is a socket.
 */
export function belongsToFs(fd: number, kind: StreamKind): boolean {
  if (fd <= 2) return false;
  if (FS_KEEPS_TABLE) return typeof fstatOf(fd) !== 'number';
  const { isMainThread } = require('node:worker_threads') as typeof import('node:worker_threads');
  return !isMainThread && (kind === 'file' || kind === 'pipe');
}

/** Closes such a descriptor. The number is free afterwards even if that fails. */
export function closeThroughFs(fd: number): void {
  try {
    closeSync(fd);
  } catch {
    // As for any other stream, whose close has no result either.
  }
}

function isPollable(stats: BigIntStats): boolean {
  if (!stats.isCharacterDevice()) return !(stats.isFile() || stats.isDirectory() || stats.isBlockDevice());
  return MEMORY_DEVICES.every((path) => statSync(path, { bigint: true, throwIfNoEntry: false })?.rdev !== stats.rdev);
}

/** What a descriptor from outside the loop refers to. */
export function inspect(sockets: Sockets, fd: number): DescriptorInfo | Failure {
  const stats = statOf(fd);
  if (typeof stats === 'number') return stats;
  // macOS gives every IP socket the inode number 0.
  const name = stats.ino === 0n && stats.isSocket() ? JSON.stringify(sockets.addressOf(fd, 'local')) : stats.ino;
  return { pollable: isPollable(stats), identity: `${stats.dev}:${name}` };
}

/** Whether a socket is neither a listener nor for datagrams. */
export function isConnection(sockets: Sockets, fd: number): boolean {
  const { addon } = sockets;
  return sockets.getInteger(fd, addon.SOL_SOCKET, addon.SO_TYPE) === addon.SOCK_STREAM && addon.isListening(fd) <= 0;
}

/** 0 for a stream socket that listens, and otherwise a failure. */
export function checkListener(sockets: Sockets, fd: number): Failure | 0 {
  const { addon } = sockets;
  const type = sockets.getInteger(fd, addon.SOL_SOCKET, addon.SO_TYPE);
  if (type === failureOf('EBADF')) return type;
  return type === addon.SOCK_STREAM && addon.isListening(fd) > 0 ? 0 : failureOf('EINVAL');
}

/** What kind of stream a descriptor would be, or why it is none. */
export function streamKindOf(sockets: Sockets, fd: number): StreamKind | Failure {
  const stats = statOf(fd);
  if (typeof stats === 'number') return stats;
  if (stats.isDirectory()) return failureOf('EISDIR');
  if (!stats.isSocket()) return isPollable(stats) ? 'pipe' : 'file';

  if (!isConnection(sockets, fd)) return failureOf('ENOTSUP');
  const address = sockets.addressOf(fd, 'local');
  if (typeof address === 'number') return address;
  return 'path' in address ? 'path' : 'tcp';
}

/** Whether calls on a descriptor would block unless told otherwise. */
export function isBlocking(sockets: Sockets, fd: number): boolean {
  return (sockets.addon.statusFlags(fd) & constants.O_NONBLOCK) === 0;
}
