import { FOREIGN, type Handle, READABLE, type Reactor, type Result, WRITABLE } from '@anyloop/core';
import type { CompletionPort } from './port/completion-port.js';
import { PolledSocket } from './sockets/polled-socket.js';

/** Each kind of endpoint finds out its readiness in its own way. */
export class IocpReactor implements Reactor {
  private readonly foreign = new Map<Handle, PolledSocket>();

  constructor(private readonly port: CompletionPort) {}

  setInterest(handle: Handle, interest: number): Result {
    const { foreign, port } = this;
    if (interest & FOREIGN && !foreign.has(handle)) foreign.set(handle, new PolledSocket(port, handle));
    (foreign.get(handle) ?? port.endpoints.get(handle))?.setInterest(interest & (READABLE | WRITABLE));
    if (interest === 0) foreign.delete(handle);
    return 0;
  }
}
