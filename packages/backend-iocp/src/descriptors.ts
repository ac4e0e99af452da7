// A number from outside the loop is a SOCKET, or else a descriptor of node:fs. The two count apart.
import { closeSync, fstatSync } from 'node:fs';
import { type DescriptorInfo, type Failure, failureOf, type Handle, type Result } from '@anyloop/core';
import { addon } from './addon.js';
import { portable } from './errors.js';
import { AdoptedFile } from './files/adopted-file.js';
import { InheritedPipe } from './pipes/inherited-pipe.js';
import type { CompletionPort } from './port/completion-port.js';
import type { Stream } from './port/stream.js';
import { addressOf } from './sockets/addresses.js';
import { getInteger, setNonBlocking } from './sockets/setup.js';
import { AdoptedTcpStream } from './sockets/tcp-stream.js';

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

function adoptSocket(port: CompletionPort, socket: Handle): AdoptedTcpStream | Failure {
  const peer = addressOf(socket, 'peer');
  if (socketTypeOf(socket) !== addon.SOCK_STREAM || typeof peer === 'number') return failureOf('ENOTSUP');
  const result = setNonBlocking(socket) || portable(addon.adoptSocket(port.id, socket));
  return result < 0 ? result : new AdoptedTcpStream(port, socket, peer);
}

function adoptDescriptor(port: CompletionPort, fd: number): Stream | Failure {
  const handle = portable(addon.duplicateDescriptor(port.id, fd));
  if (handle < 0) return handle;
  const type = addon.typeOfHandle(port.id, handle);
  if (type === addon.HANDLE_SYNCHRONOUS_PIPE || type === addon.HANDLE_OVERLAPPED_PIPE) {
    closeSync(fd);
    return new InheritedPipe(port, handle, type === addon.HANDLE_SYNCHRONOUS_PIPE);
  }
  // A console reads keys and writes UTF-16, which makes it no stream of bytes. Nor is a non-blocking pipe one.
  const refusal =
    type < 0 || type === addon.HANDLE_CONSOLE ? 'ENOTSUP' : fstatSync(fd).isDirectory() ? 'EISDIR' : undefined;
  if (refusal === undefined) return new AdoptedFile(port, handle, fd);
  port.release(handle);
  return failureOf(refusal);
}

export function adopt(port: CompletionPort, fd: number): Stream | Failure {
  return socketTypeOf(fd) >= 0 ? adoptSocket(port, fd) : adoptDescriptor(port, fd);
}
