// Readiness, for the sockets that a program watches and for those that have no completions: UDP and adopted sockets.
import { ERROR, failureOf, HANGUP, type Handle, READABLE, type Reactor, type Result, WRITABLE } from '@anyloop/core';
import { addon, type Win32Result } from '../addon.js';
import { portable } from '../errors.js';
import type { Armable, CompletionPort } from '../port/completion-port.js';

/** Handles count in fours, so 32 sockets share a device. Cancelling a poll searches all that its device has. */
const HANDLES_PER_DEVICE = 128;

const pollDevices = new WeakMap<CompletionPort, Map<number, Handle>>();

function pollDeviceFor(completionPort: CompletionPort, socket: Handle): Win32Result {
  const devices = pollDevices.get(completionPort) ?? new Map<number, Handle>();
  pollDevices.set(completionPort, devices);
  const group = Math.floor(socket / HANDLES_PER_DEVICE);
  const device = devices.get(group) ?? addon.openPollDevice(completionPort.id);
  if (device >= 0) devices.set(group, device);
  return device;
}

function toAfd(interest: number): number {
  return (
    (interest & READABLE ? addon.AFD_POLL_RECEIVE | addon.AFD_POLL_ACCEPT | addon.AFD_POLL_DISCONNECT : 0) |
    (interest & WRITABLE ? addon.AFD_POLL_SEND : 0) |
    (addon.AFD_POLL_ABORT | addon.AFD_POLL_CONNECT_FAIL | addon.AFD_POLL_LOCAL_CLOSE)
  );
}

function fromAfd(events: number): number {
  return (
    (events & (addon.AFD_POLL_RECEIVE | addon.AFD_POLL_ACCEPT) ? READABLE : 0) |
    (events & addon.AFD_POLL_SEND ? WRITABLE : 0) |
    (events & addon.AFD_POLL_DISCONNECT ? READABLE | HANGUP : 0) |
    (events & (addon.AFD_POLL_ABORT | addon.AFD_POLL_CONNECT_FAIL) ? HANGUP | ERROR : 0)
  );
}

/**
 * Reports a socket's readiness again and again. An AFD poll answers once, so each report is followed by a new poll.
 * Two polls of one socket would mix their answers, so a new one waits until the last has ended.
 */
export class SocketPoll implements Armable {
  interest = 0;
  private operation: number | undefined;

  constructor(
    private readonly completionPort: CompletionPort,
    private readonly handle: Handle,
    private readonly onReady: (events: number) => void,
  ) {}

  setInterest(interest: number): void {
    if (interest === this.interest) return;
    this.interest = interest;
    if (this.operation !== undefined) this.completionPort.cancel(this.operation);
    else if (interest !== 0) this.completionPort.armLater(this);
  }

  arm(): void {
    if (this.interest === 0 || this.operation !== undefined) return;
    this.operation = this.completionPort.start(
      (portId, id) => {
        const device = pollDeviceFor(this.completionPort, this.handle);
        return device < 0 ? device : addon.startPoll(portId, id, device, this.handle, toAfd(this.interest));
      },
      (result) => this.onPolled(result),
    );
  }

  private onPolled(result: Win32Result): void {
    this.operation = undefined;
    if (this.interest === 0) return;
    // A socket that its owner has closed falls silent, as it does on Unix. The number may be someone else's by now.
    if (result >= 0 ? result & addon.AFD_POLL_LOCAL_CLOSE : portable(result) === failureOf('EBADF')) return;
    this.completionPort.armLater(this);
    if (portable(result) === failureOf('ECANCELED')) return;
    const events = result >= 0 ? fromAfd(result) & (this.interest | HANGUP | ERROR) : ERROR;
    if (events !== 0) this.onReady(events);
  }
}

/** The reactor, which has a poll for each handle that the loop is interested in. */
export class PollReactor implements Reactor {
  private readonly polls = new Map<Handle, SocketPoll>();

  constructor(private readonly completionPort: CompletionPort) {}

  setInterest(handle: Handle, interest: number): Result {
    const { completionPort, polls } = this;
    const poll =
      polls.get(handle) ??
      new SocketPoll(completionPort, handle, (events) => completionPort.loopPort.ready(handle, events));
    poll.setInterest(interest & (READABLE | WRITABLE));
    if (interest === 0) polls.delete(handle);
    else polls.set(handle, poll);
    return 0;
  }
}
