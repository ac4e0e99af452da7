import type { Channel, Failure, Handle, InetAddress, ListenSettings, Result } from '@anyloop/core';
import { addon, type Win32Result } from '../addon.js';
import { portable } from '../errors.js';
import type { CompletionPort } from '../port/completion-port.js';
import { MOST_PENDING_ACCEPTS, OverlappedAcceptor } from '../port/overlapped-acceptor.js';
import { addressOf, decode, sockaddr } from './addresses.js';
import {
  bind,
  CONNECTION_GONE,
  configureTcp,
  openSocket,
  resetOnClose,
  setBufferSizes,
  setNonBlocking,
} from './setup.js';
import { TcpChannel } from './tcp-channel.js';

/** Windows cuts a backlog down to 200 unless it is given negated, which is what `SOMAXCONN_HINT` does. */
function toBacklogHint(backlog: number): number {
  return backlog > 200 ? -Math.min(backlog, 65535) : backlog;
}

/**
 * The port is not bound with `SO_EXCLUSIVEADDRUSE`, under which a server that restarts could not have it back until all
 * its former connections were gone.
 */
export function listenOnTcp(
  completionPort: CompletionPort,
  address: InetAddress,
  settings: ListenSettings,
): TcpAcceptor | Failure {
  const socket = openSocket(
    completionPort,
    address.host,
    addon.SOCK_STREAM,
    (made) =>
      // The receive window is agreed before a connection is accepted.
      setBufferSizes(made, settings) ||
      bind(made, address, settings.ipv6Only) ||
      portable(addon.listen(made, toBacklogHint(settings.backlog))),
  );
  return socket < 0 ? socket : new TcpAcceptor(completionPort, socket, settings);
}

/** Accepts through `AcceptEx`. Clients that the loop does not ask for wait in the kernel's backlog. */
class TcpAcceptor extends OverlappedAcceptor {
  declare readonly address: InetAddress;

  constructor(
    completionPort: CompletionPort,
    socket: Handle,
    private readonly settings: ListenSettings,
  ) {
    super(
      completionPort,
      socket,
      addressOf(socket, 'local') as InetAddress,
      Math.min(settings.backlog, MOST_PENDING_ACCEPTS),
    );
    this.replenish();
  }

  protected prepare(): Result {
    return openSocket(this.completionPort, this.address.host, addon.SOCK_STREAM, () => 0);
  }

  protected issueAccept(portId: number, id: number, socket: Handle): Win32Result {
    return addon.startAccept(portId, id, this.handle, socket);
  }

  protected conclude(socket: Handle, result: Win32Result, id: number): Channel | Failure | undefined {
    const failure = portable(result) || setNonBlocking(socket) || configureTcp(socket, this.settings);
    if (CONNECTION_GONE.includes(failure)) return undefined;
    if (failure < 0) return failure;
    addon.takeOutput(this.completionPort.id, id, sockaddr);
    return new TcpChannel(this.completionPort, socket, decode());
  }

  /** A client that was never served must not see a clean end. */
  protected override discard(socket: Handle): void {
    resetOnClose(socket);
    super.discard(socket);
  }
}
