// Readiness, for the sockets that a program watches and for those that have no completions: UDP and adopted sockets.
import { ERROR, failureOf, HANGUP, type Handle, READABLE, type Reactor, type Result, WRITABLE } from '@anyloop/core';
import { addon, type Win32Result } from '../addon.js';
import { portable } from '../errors.js';
import type { Armable, CompletionPort } from '../port/completion-port.js';

/** Handles count in fours, so 32 sockets share a device. Cancelling a poll searches all that its device has. */
const HANDLES_PER_DEVICE = 128;

const pollDevices = new WeakMap<CompletionPort, Map<number, Handle>>();

function pollDeviceFor(port: CompletionPort, socket: Handle): Win32Result {
  const devices = pollDevices.get(port) ?? new Map<number, Handle>();
  pollDevices.set(port, devices);
  const group = Math.floor(socket / HANDLES_PER_DEVICE);
  const device = devices.get(group) ?? addon.openPollDevice(port.id);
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
    private readonly port: CompletionPort,
    private readonly handle: Handle,
    private readonly onReady: (events: number) => void,
  ) {}

  setInterest(interest: number): void {
    if (interest === this.interest) return;
    this.interest = interest;
    if (this.operation !== undefined) this.port.cancel(this.operation);
    else if (interest !== 0) this.port.armLater(this);
  }

  arm(): void {
    if (this.interest === 0 || this.operation !== undefined) return;
    this.operation = this.port.start(
      (port, id) => {
        const device = pollDeviceFor(this.port, this.handle);
        const base = addon.baseSocket(this.handle);
        return device < 0 ? device : base < 0 ? base : addon.startPoll(port, id, device, base, toAfd(this.interest));
      },
      (result) => this.onPolled(result),
    );
  }

  private report(events: number): void {
    if (this.interest === 0) return;
    this.port.armLater(this);
    const wanted = events & (this.interest | HANGUP | ERROR);
    if (wanted !== 0) this.onReady(wanted);
  }

  private onPolled(result: Win32Result): void {
    this.operation = undefined;
    // A socket that its owner has closed falls silent, as it does on Unix. The number may be someone else's by now.
    if (result >= 0 ? result & addon.AFD_POLL_LOCAL_CLOSE : portable(result) === failureOf('EBADF')) return;
    if (result >= 0) this.report(fromAfd(result));
    else this.report(portable(result) === failureOf('ECANCELED') ? 0 : ERROR);
  }
}

/** The reactor, which has a poll for each handle that the loop is interested in. */
export class PollReactor implements Reactor {
  private readonly polls = new Map<Handle, SocketPoll>();

  constructor(private readonly port: CompletionPort) {}

  setInterest(handle: Handle, interest: number): Result {
    const { port, polls } = this;
    const poll = polls.get(handle) ?? new SocketPoll(port, handle, (events) => port.loop.ready(handle, events));
    poll.setInterest(interest & (READABLE | WRITABLE));
    if (interest === 0) polls.delete(handle);
    else polls.set(handle, poll);
    return 0;
  }
}
