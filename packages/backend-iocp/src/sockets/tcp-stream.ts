import {
  type Channel,
  type ChannelEvents,
  ERROR,
  type Failure,
  failureOf,
  type Handle,
  IN_FLIGHT,
  type InetAddress,
  type Result,
  type StreamSettings,
  WOULD_BLOCK,
  WRITABLE,
} from '@anyloop/core';
import { addon } from '../addon.js';
import { portable } from '../errors.js';
import type { CompletionPort } from '../port/completion-port.js';
import type { Stream } from '../port/stream.js';
import { asDestination, encode, sockaddr, wildcardFor } from './addresses.js';
import { PolledSocket } from './polled-socket.js';
import { bind, configureTcp, openSocket, resetOnClose, setNonBlocking } from './setup.js';

/** While it has any room, Windows takes a send whole, however large. Only a limit here makes a slow peer felt. */
const LARGEST_SEND = 256 * 1024;

const scratch = new Uint8Array(256 * 1024);

/**
 * A TCP connection.
 *
 * Cancelling a `WSARecv` can lose what it has received, so a buffer given to one is stuck there until the peer sends.
 * The receive that waits is therefore an empty one, and the bytes are fetched once it completes. A send is tried from
 * the caller's memory, and becomes an overlapped send of a copy when the kernel has no room.
 */
export class TcpStream extends PolledSocket implements Stream {
  /** 0 once connected. */
  private connection: Result = 0;
  private events: ChannelEvents | undefined;
  private receiving = false;
  private awaitingData = false;
  /** Data was there already when last asked for, so the next batch fetches more without waiting, until there is none. */
  private busy = false;

  static connect(
    port: CompletionPort,
    address: InetAddress,
    settings: StreamSettings,
    local: InetAddress = { host: wildcardFor(address.host), port: 0 },
  ): TcpStream | Failure {
    const peer = asDestination(address);
    const socket = openSocket(
      port,
      peer.host,
      addon.SOCK_STREAM,
      (made) =>
        setNonBlocking(made) || configureTcp(made, settings) || bind(made, local, false) || Math.min(encode(peer), 0),
    );
    if (socket < 0) return socket;
    // Windows answers a refusal by trying again for two seconds, though on loopback nothing gets lost.
    if (peer.host === '::1' || peer.host.startsWith('127.')) addon.sendOneSyn(socket);

    const stream = new TcpStream(port, socket, peer);
    stream.connection = WOULD_BLOCK;
    stream.start(
      (portId, id) => addon.startConnect(portId, id, socket, sockaddr, 0, encode(peer)),
      (result) => {
        stream.connection = portable(result);
        stream.report(result < 0 ? ERROR : WRITABLE);
      },
    );
    return stream;
  }

  constructor(
    port: CompletionPort,
    socket: Handle,
    private readonly peer: InetAddress,
  ) {
    super(port, socket);
  }

  connectResult(): Result {
    return this.connection;
  }

  read(bytes: Uint8Array, start: number, length: number): Result {
    const result = portable(addon.receive(this.handle, bytes, start, length));
    // Wine reads a reset connection as one that has ended, and knows better only when polled.
    return result === 0 && addon.wasReset(this.handle) ? failureOf('ECONNRESET') : result;
  }

  write(bytes: Uint8Array, start: number, length: number): Result {
    return portable(addon.send(this.handle, bytes, start, Math.min(length, LARGEST_SEND)));
  }

  resetOnClose(): void {
    resetOnClose(this.handle);
  }

  remoteAddress(): InetAddress {
    return this.peer;
  }

  openChannel(events: ChannelEvents): Channel | undefined {
    this.events = events;
    return new TcpChannel(this, events);
  }

  setReceiving(receiving: boolean): void {
    this.receiving = receiving;
    if (receiving) this.port.armLater(this);
  }

  send(bytes: Uint8Array, start: number, length: number): Result {
    const result = this.write(bytes, start, length);
    if (result !== WOULD_BLOCK) return result;
    this.start(
      (port, id) => addon.startSend(port, id, this.handle, bytes, start, Math.min(length, LARGEST_SEND)),
      (sent) => this.events?.sent(portable(sent)),
    );
    return IN_FLIGHT;
  }

  protected override knownEvents(): number {
    return this.connection < 0 && this.connection !== WOULD_BLOCK ? ERROR : 0;
  }

  protected override startWaiting(): void {
    if (this.connection < 0) return;
    super.startWaiting();
    if (!this.receiving || this.awaitingData) return;
    this.awaitingData = true;
    if (this.busy) {
      this.port.inNextBatch(() => this.fetch(0));
      return;
    }
    this.start(
      (port, id) => {
        const result = addon.startEmptyReceive(port, id, this.handle);
        this.busy = result !== addon.PENDING;
        return result;
      },
      (result) => this.fetch(portable(result)),
    );
  }

  /** Reads once, which is fair to other sockets. `awaited` is how the wait for data ended. */
  private fetch(awaited: Result): void {
    const events = this.events as ChannelEvents;
    this.awaitingData = false;
    if (!this.receiving) return;
    const result = this.read(scratch, 0, scratch.length);
    if (result > 0) {
      events.received(scratch, 0, result);
    } else if (result === WOULD_BLOCK && awaited === 0) {
      this.busy = false;
    } else {
      this.receiving = false;
      events.receiveEnded(result === WOULD_BLOCK ? awaited : result);
    }
    if (this.receiving) this.port.armLater(this);
  }
}

class TcpChannel implements Channel {
  constructor(
    private readonly stream: TcpStream,
    private readonly events: ChannelEvents,
  ) {}

  startReceiving(): void {
    this.stream.setReceiving(true);
  }

  /** An empty receive takes nothing, so it may stay. */
  stopReceiving(): boolean {
    this.stream.setReceiving(false);
    return true;
  }

  send(bytes: Uint8Array, start: number, length: number): Result {
    return this.stream.send(bytes, start, length);
  }

  close(): void {
    this.stream.setReceiving(false);
    Promise.resolve(this.stream.close()).then(() => this.events.released());
  }
}

/** A socket from elsewhere may report to another port, and cannot be moved, so the adapter drives it by polls. */
export class AdoptedTcpStream extends TcpStream {
  override openChannel(): undefined {
    return undefined;
  }
}
