import {
  type Address,
  type Failure,
  failureOf,
  type Handle,
  type InetAddress,
  type ListenSettings,
  type Result,
  WOULD_BLOCK,
} from '@anyloop/core';
import { addon, type Win32Result } from '../addon.js';
import { portable } from '../errors.js';
import type { CompletionPort } from '../port/completion-port.js';
import { Listener } from '../port/listener.js';
import { addressOf, decode, sockaddr } from './addresses.js';
import { bind, configureTcp, openSocket, resetOnClose, setBufferSizes, setNonBlocking } from './setup.js';
import { TcpStream } from './tcp-stream.js';

/** The rest wait in the kernel's backlog. */
const MOST_ACCEPTED_AHEAD = 16;

/** Windows cuts a backlog down to 200 unless it is given negated, which is what `SOMAXCONN_HINT` does. */
function toBacklogHint(backlog: number): number {
  return backlog > 200 ? -Math.min(backlog, 65535) : backlog;
}

/**
 * Accepts through `AcceptEx`. The port is not bound with `SO_EXCLUSIVEADDRUSE`, under which a server that restarts could
 * not have it back until all its former connections were gone.
 */
export class TcpListener extends Listener<TcpStream> {
  static open(port: CompletionPort, address: InetAddress, settings: ListenSettings): TcpListener | Failure {
    const socket = openSocket(
      port,
      address.host,
      addon.SOCK_STREAM,
      (made) =>
        // The receive window is agreed before a connection is accepted.
        setBufferSizes(made, settings) ||
        bind(made, address, settings.ipv6Only) ||
        portable(addon.listen(made, toBacklogHint(settings.backlog))),
    );
    return socket < 0 ? socket : new TcpListener(port, socket, address.host, settings);
  }

  private constructor(
    port: CompletionPort,
    socket: Handle,
    private readonly host: string,
    private readonly settings: ListenSettings,
  ) {
    super(port, socket, Math.min(settings.backlog, MOST_ACCEPTED_AHEAD));
    this.startWaiting();
  }

  localAddress(): Address | Failure {
    return addressOf(this.handle, 'local');
  }

  protected prepare(): Result {
    return openSocket(this.port, this.host, addon.SOCK_STREAM, () => 0);
  }

  protected issueAccept(port: number, id: number, socket: Handle): Win32Result {
    return addon.startAccept(port, id, this.handle, socket);
  }

  protected conclude(socket: Handle, result: Win32Result, id: number): TcpStream | Failure {
    const failure = portable(result) || setNonBlocking(socket) || configureTcp(socket, this.settings);
    if (failure === failureOf('ECONNRESET') || failure === failureOf('ENOTCONN')) return WOULD_BLOCK;
    if (failure < 0) return failure;
    addon.takeOutput(this.port.id, id, sockaddr);
    return new TcpStream(this.port, socket, decode());
  }

  /** A client that was never served must not see a clean end. */
  protected override discard(socket: Handle): void {
    resetOnClose(socket);
    super.discard(socket);
  }
}
