// A number from outside the loop is a SOCKET, or else a descriptor of node:fs. The two count apart.
import { closeSync, fstatSync, readSync, writeSync } from 'node:fs';
import {
  type Channel,
  type DescriptorInfo,
  errorCode,
  type Failure,
  FileChannel,
  failureOf,
  type Handle,
  type Result,
  ThreadPoolFiles,
} from '@anyloop/core';
import { addon } from './addon.js';
import { portable } from './errors.js';
import { InheritedPipeChannel } from './pipes/pipe-channel.js';
import type { CompletionPort } from './port/completion-port.js';
import { addressOf } from './sockets/addresses.js';
import { getInteger, setNonBlocking } from './sockets/setup.js';
import { AdoptedTcpChannel } from './sockets/tcp-channel.js';

/** `SOCK_STREAM` or the like, or a failure if the number is no socket. */
function socketTypeOf(fd: number): Result {
  // Windows ignores a handle's two lowest bits, so descriptor 5 would be taken for socket 4.
  return fd % 4 === 0 ? getInteger(fd, addon.SOL_SOCKET, addon.SO_TYPE) : failureOf('EBADF');
}

/** Only sockets can be polled. They have no inode, so their addresses tell them apart. */
export function inspect(fd: number): DescriptorInfo | Failure {
  const type = socketTypeOf(fd);
  if (type >= 0) {
    return { pollable: true, identity: JSON.stringify([type, addressOf(fd, 'local'), addressOf(fd, 'peer')]) };
  }
  try {
    return { pollable: false, identity: String(fstatSync(fd).ino) };
  } catch {
    return failureOf('EBADF');
  }
}

function adoptSocket(completionPort: CompletionPort, socket: Handle): Channel | Failure {
  const peer = addressOf(socket, 'peer');
  if (socketTypeOf(socket) !== addon.SOCK_STREAM || typeof peer === 'number') return failureOf('ENOTSUP');
  const result = setNonBlocking(socket) || portable(addon.adoptSocket(completionPort.id, socket));
  return result < 0 ? result : new AdoptedTcpChannel(completionPort, socket, peer);
}

function attempt(call: () => unknown): Result {
  try {
    return Number(call() ?? 0);
  } catch (error) {
    return failureOf(errorCode(error) ?? 'UNKNOWN');
  }
}

/** A redirected file, or `NUL`. The channel is known by `handle`, because `fd` could be the number of a socket too. */
function adoptFile(completionPort: CompletionPort, handle: Handle, fd: number): Channel {
  const pool = new ThreadPoolFiles();
  return new FileChannel({ read: (_handle, length, position, done) => pool.read(fd, length, position, done) }, handle, {
    read: (bytes) => attempt(() => readSync(fd, bytes)),
    write: (bytes, start, length) => attempt(() => writeSync(fd, bytes, start, length)),
    close() {
      completionPort.release(handle);
      attempt(() => closeSync(fd));
    },
  });
}

function adoptDescriptor(completionPort: CompletionPort, fd: number): Channel | Failure {
  const handle = portable(addon.duplicateDescriptor(completionPort.id, fd));
  if (handle < 0) return handle;
  const type = addon.typeOfHandle(completionPort.id, handle);
  if (type === addon.HANDLE_SYNCHRONOUS_PIPE || type === addon.HANDLE_OVERLAPPED_PIPE) {
    closeSync(fd);
    return new InheritedPipeChannel(completionPort, handle, type === addon.HANDLE_SYNCHRONOUS_PIPE);
  }
  if (type >= 0 && !fstatSync(fd).isDirectory()) return adoptFile(completionPort, handle, fd);
  completionPort.release(handle);
  return failureOf(type < 0 ? 'ENOTSUP' : 'EISDIR');
}

export function adopt(completionPort: CompletionPort, fd: number): Channel | Failure {
  return socketTypeOf(fd) >= 0 ? adoptSocket(completionPort, fd) : adoptDescriptor(completionPort, fd);
}
