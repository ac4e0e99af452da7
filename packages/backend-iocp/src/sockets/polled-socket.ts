import { type Address, ERROR, type Failure, failureOf, HANGUP, type Handle, READABLE, WRITABLE } from '@anyloop/core';
import { addon, type Win32Result } from '../addon.js';
import { portable } from '../errors.js';
import type { CompletionPort } from '../port/completion-port.js';
import { Endpoint } from '../port/endpoint.js';
import { addressOf } from './addresses.js';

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
 * A socket whose readiness comes from AFD polls. A poll answers once, so each report is followed by a new one.
 * Two polls of one socket would mix their answers, so a new one waits until the last has ended.
 */
export class PolledSocket extends Endpoint {
  private poll: number | undefined;
  /** The interest that the poll under way serves; 0 once it is cancelled. */
  private polled = 0;

  localAddress(): Address | Failure {
    return addressOf(this.handle, 'local');
  }

  override setInterest(interest: number): void {
    super.setInterest(interest);
    if (this.poll === undefined || this.polled === 0 || this.polled === interest) return;
    this.polled = 0;
    this.port.cancel(this.poll);
  }

  protected knownEvents(): number {
    return 0;
  }

  protected startWaiting(): void {
    if (this.interest === 0 || this.poll !== undefined) return;
    this.polled = this.interest;
    this.poll = this.start(
      (port, id) => {
        const device = pollDeviceFor(this.port, this.handle);
        const base = addon.baseSocket(this.handle);
        return device < 0 ? device : base < 0 ? base : addon.startPoll(port, id, device, base, toAfd(this.polled));
      },
      (result) => this.onPolled(result),
    );
  }

  private onPolled(result: Win32Result): void {
    this.poll = undefined;
    const gone = result < 0 ? portable(result) === failureOf('EBADF') : (result & addon.AFD_POLL_LOCAL_CLOSE) !== 0;
    if (this.polled === 0) this.report(0);
    // A socket that its owner closed falls silent, as it does on Unix. The number may be someone else's by now.
    else if (!gone) this.report(result < 0 ? ERROR : fromAfd(result));
  }
}
