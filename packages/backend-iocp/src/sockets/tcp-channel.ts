import { release } from 'node:os';
import {
  type Channel,
  type Connected,
  ERROR,
  type Failure,
  failureOf,
  HANGUP,
  type Handle,
  IN_FLIGHT,
  type InetAddress,
  READABLE,
  type Result,
  type StreamSettings,
  WOULD_BLOCK,
  WRITABLE,
} from '@anyloop/core';
import { addon } from '../addon.js';
import { portable } from '../errors.js';
import type { CompletionPort } from '../port/completion-port.js';
import { Operations } from '../port/operations.js';
import { OverlappedChannel } from '../port/overlapped-channel.js';
import { addressOf, asDestination, encode, isIpv6, sockaddr } from './addresses.js';
import { SocketPoll } from './polls.js';
import { bind, configureTcp, openSocket, resetOnClose, setNonBlocking } from './setup.js';

/** While it has any room, Windows takes a send whole, however large. Only a limit here makes a slow peer felt. */
const LARGEST_SEND = 256 * 1024;
const RESET = failureOf('ECONNRESET');
/** Version 1709. Before it, the value that means "no retries" is no special one, and reads as 254 of them. */
const FIRST_BUILD_WITH_ONE_SYN = 16299;

const progress = new Int32Array(3);
let windowsBuild: number | undefined;

/** Windows answers a refusal by trying again for two seconds, though on loopback nothing gets lost. */
function skipRetriesOnLoopback(socket: Handle, host: string): void {
  if (host !== '::1' && !host.startsWith('127.')) return;
  windowsBuild ??= Number(release().split('.')[2]);
  if (windowsBuild >= FIRST_BUILD_WITH_ONE_SYN) addon.sendOneSyn(socket);
}

/** As `Proactor.connect`, through `ConnectEx`. */
export function connectTcp(
  completionPort: CompletionPort,
  address: InetAddress,
  settings: StreamSettings,
  local: InetAddress = { host: isIpv6(address.host) ? '::' : '0.0.0.0', port: 0 },
  done: Connected,
): (() => void) | Failure {
  const peer = asDestination(address);
  const socket = openSocket(
    completionPort,
    peer.host,
    addon.SOCK_STREAM,
    (made) =>
      setNonBlocking(made) || configureTcp(made, settings) || bind(made, local, false) || Math.min(encode(peer), 0),
  );
  if (socket < 0) return socket;
  skipRetriesOnLoopback(socket, peer.host);

  const operations = new Operations(completionPort);
  operations.start(
    (portId, id) => addon.startConnect(portId, id, socket, sockaddr, 0, encode(peer)),
    (result) => {
      if (result < 0) completionPort.release(socket);
      done(result < 0 ? portable(result) : new TcpChannel(completionPort, socket, peer));
    },
  );
  return () => operations.drain(() => completionPort.release(socket));
}

/** A TCP connection. A send is tried from the caller's memory, and only when the kernel has no room is it overlapped. */
export class TcpChannel extends OverlappedChannel implements Channel {
  readonly kind = 'tcp';
  /** Data was there already at the last wait, so the next batches fetch without one, until they find nothing. */
  private busy = false;
  /** What the kernel has been given. Windows tells only how much of that it has transmitted. */
  protected bytesSent = 0;
  private poll: SocketPoll | undefined;
  /** The directions that are polled for the readiness style, and those for a receive or a send that waits. */
  protected watched = 0;
  protected awaited = 0;
  /** A wait for data has failed with a reset. Wine tells only one call of it, and the next read sees a clean end. */
  private waitSawReset = false;

  constructor(
    completionPort: CompletionPort,
    socket: Handle,
    private readonly peer: InetAddress,
  ) {
    super(completionPort, socket);
  }

  tryReceive(buffer: Uint8Array): Result {
    const result = portable(addon.receive(this.handle, buffer, 0, buffer.length));
    if (result === WOULD_BLOCK) this.busy = false;
    // Wine reads a reset connection as one that has ended, and knows better only when polled.
    return result === 0 ? this.takeFailure() : result;
  }

  takeFailure(): Failure | 0 {
    return this.waitSawReset || addon.wasReset(this.handle) ? RESET : 0;
  }

  send(bytes: Uint8Array, start: number, length: number): Result {
    const count = Math.min(length, LARGEST_SEND);
    let result = portable(addon.send(this.handle, bytes, start, count));
    if (result === WOULD_BLOCK) result = this.sendLater(bytes, start, count);
    if (result >= 0) this.bytesSent += result === IN_FLIGHT ? count : result;
    return result;
  }

  /** With its own readiness, `tryWrite` takes only what the kernel has room for, so nothing is left to hold up `handOver`. */
  watch(directions: number): void {
    this.setPoll(directions, this.awaited);
  }

  trySend(bytes: Uint8Array, length: number): Result {
    const result = portable(addon.send(this.handle, bytes, 0, Math.min(length, LARGEST_SEND)));
    if (result > 0) this.bytesSent += result;
    return result;
  }

  shutdown(): Result {
    return portable(addon.shutdown(this.handle));
  }

  unacknowledged(): Result {
    const failure = portable(addon.sendProgress(this.handle, progress));
    if (failure < 0) return failure;
    const [transmitted = 0, inFlight = 0, isWindowOpen] = progress;
    // With an open window, anything that waited would be in flight. So a wrong estimate cannot stall a close.
    if (inFlight === 0 && isWindowOpen) return 0;
    const waiting = (this.bytesSent - transmitted) | 0;
    return inFlight + Math.max(waiting, 0);
  }

  override close(how: 'close' | 'reset'): void {
    if (how === 'reset') resetOnClose(this.handle);
    if (this.poll) this.setPoll(0, 0);
    super.close(how);
  }

  localAddress(): InetAddress | Failure {
    return addressOf(this.handle, 'local');
  }

  remoteAddress(): InetAddress {
    return this.peer;
  }

  configure(settings: StreamSettings): Result {
    return configureTcp(this.handle, settings);
  }

  duplicate(): Result {
    return portable(addon.duplicateSocket(this.handle));
  }

  getOption(level: number, name: number, value: Uint8Array): Result {
    return portable(addon.getOption(this.handle, level, name, value));
  }

  setOption(level: number, name: number, value: Uint8Array): Result {
    return portable(addon.setOption(this.handle, level, name, value));
  }

  protected setPoll(watched: number, awaited: number): void {
    this.watched = watched;
    this.awaited = awaited;
    this.poll ??= new SocketPoll(this.completionPort, this.handle, (events) => this.onReady(events));
    this.poll.setInterest(watched | awaited);
  }

  protected onReady(events: number): void {
    const directions = events & ERROR ? this.watched : events & this.watched;
    if (directions !== 0) this.events.ready(directions | (events & (HANGUP | ERROR)));
  }

  protected sendLater(bytes: Uint8Array, start: number, length: number): Result {
    return this.startSend((portId, id) => addon.startSend(portId, id, this.handle, bytes, start, length));
  }

  protected awaitData(): void {
    if (this.busy) {
      this.completionPort.inNextBatch(() => this.fetch(0));
      return;
    }
    this.operations.start(
      (portId, id) => {
        const result = addon.startEmptyReceive(portId, id, this.handle);
        this.busy = result !== addon.PENDING;
        return result;
      },
      (result) => {
        this.waitSawReset ||= portable(result) === RESET;
        this.fetch(portable(result));
      },
    );
  }
}

/** A socket from elsewhere may be tied to another completion port for good, so it waits with polls instead. */
export class AdoptedTcpChannel extends TcpChannel {
  constructor(completionPort: CompletionPort, socket: Handle, peer: InetAddress) {
    super(completionPort, socket, peer);
    // The kernel's count includes what earlier owners sent.
    if (addon.sendProgress(socket, progress) === 0) this.bytesSent = progress[0] as number;
  }

  protected override sendLater(): Result {
    this.setPoll(this.watched, this.awaited | WRITABLE);
    return WOULD_BLOCK;
  }

  protected override awaitData(): void {
    this.setPoll(this.watched, this.awaited | READABLE);
  }

  protected override onReady(events: number): void {
    for (const direction of [WRITABLE, READABLE]) {
      if (!(this.awaited & direction && events & (direction | ERROR))) continue;
      this.setPoll(this.watched, this.awaited & ~direction);
      if (direction === WRITABLE) this.events.sent(0);
      else this.fetch(events & ERROR ? RESET : 0);
    }
    super.onReady(events);
  }
}
