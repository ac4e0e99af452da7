import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { type AddressInfo, createServer, type Server, type Socket } from 'node:net';
import { dirname } from 'node:path';
import {
  type AcceptChannel,
  type AcceptEvents,
  type Address,
  errorCode,
  type Failure,
  failureOf,
  type ListenSettings,
  Queue,
  type Task,
} from '@anyloop/core';
import { inetAddress, NetChannel } from './channels/net-channel.js';
import type { Dispatcher } from './dispatcher.js';
import { failureFrom } from './failures.js';
import { closerOf, isTooLong, nameToBind } from './socket-file.js';

/** Node accepts whether or not it is asked to, so connections wait here. Beyond this many, or the backlog, they are reset. */
const LEAST_BACKLOG = 4096;
const WILDCARDS = new Set(['0.0.0.0', '::']);

/** A connection that Node has accepted. It is paused, so its input waits in the kernel. */
interface Arrival {
  socket: Socket;
  local: Address | Failure;
  /** Only TCP has one. */
  remote?: Address | Failure;
}

const newServer = (): Server => createServer({ allowHalfOpen: true, highWaterMark: 1, pauseOnConnect: true }).unref();

/** As `Proactor.listen`. */
export async function listen(
  dispatcher: Dispatcher,
  address: Address,
  settings: ListenSettings,
): Promise<AcceptChannel | Failure> {
  if ('path' in address && isTooLong(address.path)) return failureOf('ENAMETOOLONG');
  const { backlog, ipv6Only, reusePort } = settings;
  const where = 'path' in address ? { path: nameToBind(address.path) } : { ...address, ipv6Only, reusePort };
  const server = newServer();
  try {
    // Without `exclusive`, a cluster worker would share its primary's socket.
    await once(server.listen({ ...where, backlog, exclusive: true }), 'listening');
  } catch (error) {
    // libuv turns the ENOENT of a missing directory into EACCES.
    const missing =
      'path' in address && errorCode(error) === 'EACCES' && !process.permission && !existsSync(dirname(address.path));
    return missing ? failureOf('ENOENT') : failureFrom(error, 'EINVAL');
  }
  if ('path' in address) return new NetAcceptChannel(dispatcher, server, address, settings);
  const bound = server.address() as AddressInfo;
  return new NetAcceptChannel(dispatcher, server, { host: bound.address, port: bound.port }, settings);
}

/** As `Proactor.adoptListener`. Node does not tell the path of a Unix socket that it did not bind. */
export async function adoptListener(dispatcher: Dispatcher, fd: number): Promise<AcceptChannel | Failure> {
  const server = newServer();
  const settings = { backlog: LEAST_BACKLOG, reusePort: false, ipv6Only: false };
  try {
    await once(server.listen({ fd, backlog: settings.backlog, exclusive: true }), 'listening');
  } catch (error) {
    return failureFrom(error, 'EINVAL');
  }
  const bound = server.address() as AddressInfo | null;
  const address = bound?.port ? { host: bound.address, port: bound.port } : { path: '' };
  return new NetAcceptChannel(dispatcher, server, address, settings);
}

/** A `net.Server`, and the connections that it has accepted but the loop has not. */
class NetAcceptChannel implements AcceptChannel, Task {
  readonly handle = -1;
  events!: AcceptEvents;
  scheduled = false;
  private readonly closeServer: () => void;
  private readonly arrivals = new Queue<Arrival>();
  private failure: Failure | 0 = 0;
  private accepting = false;

  constructor(
    private readonly dispatcher: Dispatcher,
    server: Server,
    readonly address: Address,
    private readonly settings: ListenSettings,
  ) {
    this.closeServer = 'path' in address ? closerOf(server, address.path) : () => server.close();
    server.on('connection', (socket) => this.onConnection(socket.unref()));
    server.on('error', (error) => {
      this.failure = failureFrom(error);
      dispatcher.schedule(this);
    });
  }

  startAccepting(): void {
    this.accepting = true;
    if (this.arrivals.length > 0 || this.failure) this.dispatcher.schedule(this);
  }

  stopAccepting(): void {
    this.accepting = false;
  }

  close(): void {
    this.accepting = false;
    this.closeServer();
    while (this.arrivals.length > 0) refuse(this.arrivals.shift() as Arrival);
  }

  flush(): void {
    while (this.accepting && this.arrivals.length > 0)
      this.events.accepted(this.open(this.arrivals.shift() as Arrival));
    const { failure } = this;
    if (!this.accepting || !failure) return;
    this.failure = 0;
    this.events.accepted(failure);
  }

  private onConnection(socket: Socket): void {
    const { address } = this;
    const arrival: Arrival = { socket, local: address };
    if ('host' in address) {
      // Asked now, because a socket that has been reset no longer answers.
      arrival.remote = inetAddress(socket.remoteAddress, socket.remotePort);
      if (WILDCARDS.has(address.host)) arrival.local = inetAddress(socket.localAddress, socket.localPort);
    }
    if (this.arrivals.length >= Math.max(this.settings.backlog, LEAST_BACKLOG)) refuse(arrival);
    else this.arrivals.push(arrival);
    if (this.accepting) this.dispatcher.schedule(this);
  }

  private open({ socket, local, remote }: Arrival): NetChannel {
    const channel = new NetChannel(this.dispatcher, socket);
    channel.local = local;
    if (remote === undefined) {
      channel.kind = 'path';
    } else {
      channel.remote = remote;
      channel.configure(this.settings);
    }
    return channel;
  }
}

/** Resets a connection that nobody accepted, as the kernel would. */
function refuse({ socket, remote }: Arrival): void {
  socket.on('error', () => {});
  if (remote === undefined) socket.destroy();
  else socket.resetAndDestroy();
}
