// Listening on a `{ path }` and connecting to one, which on Windows means named pipes.
import { win32 } from 'node:path';
import {
  type AcceptChannel,
  type Channel,
  type Connected,
  type Failure,
  failureOf,
  type Handle,
  type Result,
  WOULD_BLOCK,
} from '@anyloop/core';
import { addon, type Win32Result } from '../addon.js';
import { portable } from '../errors.js';
import type { CompletionPort } from '../port/completion-port.js';
import { OverlappedAcceptor } from '../port/overlapped-acceptor.js';
import { PipeChannel, UNNAMED } from './pipe-channel.js';

const PIPE_NAME = /^[\\/]{2}[^\\/]+[\\/]pipe[\\/]./i;
const LONGEST_NAME = 256;
const BUSY = failureOf('EBUSY');
/** The client connected before the wait for it began. */
const ERROR_PIPE_CONNECTED = 535;
/** The same, and it has left again, perhaps having written. */
const ERROR_NO_DATA = 232;

/**
 * The pipe for a `{ path }`, as the UTF-16 that the addon takes. A file path, which is what a program written for Unix
 * gives, names a pipe after its absolute form.
 */
function pipeNameOf(path: string): Uint8Array | Failure {
  const name = PIPE_NAME.test(path) ? path : `\\\\.\\pipe\\${win32.resolve(path)}`;
  if (name.length > LONGEST_NAME) return failureOf('ENAMETOOLONG');
  // Windows would resolve these, and could end up outside the pipes, at a file or a device.
  return /\0|[\\/]\.\.([\\/]|$)/.test(name) ? failureOf('EINVAL') : Buffer.from(name, 'utf16le');
}

export function listenOnPipe(completionPort: CompletionPort, path: string, backlog: number): AcceptChannel | Failure {
  const name = pipeNameOf(path);
  if (typeof name === 'number') return name;
  const first = portable(addon.createPipeInstance(completionPort.id, name, true, false));
  if (first >= 0) return new PipeAcceptor(completionPort, path, backlog, name, first);
  return first === failureOf('EACCES') || first === BUSY ? failureOf('EADDRINUSE') : first;
}

/** As `Proactor.connect`. A pipe whose instances are all taken counts as one whose backlog is full. */
export function connectPipe(completionPort: CompletionPort, path: string, done: Connected): (() => void) | Failure {
  const name = pipeNameOf(path);
  const pipe = typeof name === 'number' ? name : portable(addon.openPipe(completionPort.id, name));
  if (pipe < 0) return pipe === BUSY ? WOULD_BLOCK : pipe;
  let wanted = true;
  completionPort.inNextBatch(() => wanted && done(new PipeChannel(completionPort, pipe, UNNAMED, { path })));
  return () => {
    wanted = false;
    completionPort.release(pipe);
  };
}

/** The pipe has one instance, so were anyone else to connect first, this would fail rather than talk to them. */
export function openPipePair(completionPort: CompletionPort): [Channel, Channel] | Failure {
  const name = pipeNameOf(`\\\\.\\pipe\\anyloop-${crypto.randomUUID()}`) as Uint8Array;
  const server = portable(addon.createPipeInstance(completionPort.id, name, true, true));
  if (server < 0) return server;
  const client = portable(addon.openPipe(completionPort.id, name));
  if (client >= 0) return [new PipeChannel(completionPort, server), new PipeChannel(completionPort, client)];
  completionPort.release(server);
  return client;
}

/**
 * Each client takes an instance of the pipe, so the listener has no handle of its own. Windows keeps no backlog for a
 * pipe either, so that many clients are accepted whether or not the loop asks for them.
 */
class PipeAcceptor extends OverlappedAcceptor {
  constructor(
    completionPort: CompletionPort,
    path: string,
    backlog: number,
    private readonly name: Uint8Array,
    first: Handle,
  ) {
    super(completionPort, -1, { path }, backlog);
    this.acceptInto(first);
    this.replenish();
  }

  protected prepare(): Result {
    return portable(addon.createPipeInstance(this.completionPort.id, this.name, false, false));
  }

  protected issueAccept(portId: number, id: number, pipe: Handle): Win32Result {
    return addon.startPipeAccept(portId, id, pipe);
  }

  protected conclude(pipe: Handle, result: Win32Result): Channel | Failure {
    if (result < 0 && result !== -ERROR_PIPE_CONNECTED && result !== -ERROR_NO_DATA) return portable(result);
    return new PipeChannel(this.completionPort, pipe, this.address);
  }
}
