import { type Address, type Failure, failureOf, type Handle, type Result } from '@anyloop/core';
import { addon, type Win32Result } from '../addon.js';
import { portable } from '../errors.js';
import type { CompletionPort } from '../port/completion-port.js';
import { Listener } from '../port/listener.js';
import { UNNAMED } from '../port/stream.js';
import { pipeNameOf } from './names.js';
import { PipeStream } from './pipe-stream.js';

/** The client came before the wait for it began, and for the second has left again, perhaps having written. */
const [ERROR_PIPE_CONNECTED, ERROR_NO_DATA] = [535, 232];

/** Each client takes an instance of the pipe. Windows keeps no backlog, so connected instances are kept here. */
export class PipeListener extends Listener<PipeStream> {
  static open(port: CompletionPort, path: string, backlog: number): PipeListener | Failure {
    const name = pipeNameOf(path);
    if (typeof name === 'number') return name;
    const first = portable(addon.createPipeInstance(port.id, name, true, false));
    if (first < 0)
      return first === failureOf('EACCES') || first === failureOf('EBUSY') ? failureOf('EADDRINUSE') : first;
    // Instances come and go, so none of them can be the listener's handle.
    const handle = portable(addon.reserve(port.id));
    if (handle >= 0) return new PipeListener(port, handle, backlog, path, name, first);
    port.release(first);
    return handle;
  }

  private constructor(
    port: CompletionPort,
    handle: Handle,
    backlog: number,
    private readonly path: string,
    private readonly name: Uint8Array,
    first: Handle,
  ) {
    super(port, handle, backlog);
    this.acceptInto(first);
    this.startWaiting();
  }

  localAddress(): Address {
    return { path: this.path };
  }

  protected prepare(): Result {
    return portable(addon.createPipeInstance(this.port.id, this.name, false, false));
  }

  protected issueAccept(port: number, id: number, pipe: Handle): Win32Result {
    return addon.startPipeAccept(port, id, pipe);
  }

  protected conclude(pipe: Handle, result: Win32Result): PipeStream | Failure {
    if (result < 0 && result !== -ERROR_PIPE_CONNECTED && result !== -ERROR_NO_DATA) return portable(result);
    return new PipeStream(this.port, pipe, this.localAddress(), UNNAMED);
  }
}
