import { createSocket, type Socket, type SocketOptions } from 'node:dgram';
import { once } from 'node:events';
import {
  type Address,
  type BindSettings,
  type DatagramOptions,
  type DatagramSink,
  type DatagramSystem,
  type Failure,
  failureOf,
  type Handle,
  type InetAddress,
  type OutgoingDatagram,
  READABLE,
  type Reactor,
  type Result,
  type Task,
  WOULD_BLOCK,
  WRITABLE,
} from '@anyloop/core';
import type { Dispatcher } from './dispatcher.js';
import { attempt, failureFrom, outcomeOf } from './failures.js';

/** node:dgram cannot pause, so datagrams wait here. Beyond this many bytes they are dropped, as the kernel would. */
const QUEUE_BYTES = 4 * 1024 * 1024;
/** What a datagram counts for besides its bytes, so that empty ones are bounded too. */
const OVERHEAD = 512;
const LARGEST_IPV4_PAYLOAD = 65_507;
const LARGEST_IPV6_PAYLOAD = 65_527;
/** macOS refuses a datagram that is longer than the send buffer, which starts at 9,216 bytes there. */
const LEAST_SEND_BUFFER = 64 * 1024;
const UNSUPPORTED = failureOf('ENOTSUP');

/** Hosts are IP literals already. Answering at once makes `send` reach the kernel inside the call. */
const noLookup: SocketOptions['lookup'] = (host, _options, callback) =>
  callback(null, host, host.includes(':') ? 6 : 4);

/** A `dgram.Socket`, and what it has received that the loop has not taken. */
class UdpSocket implements Task {
  scheduled = false;
  /** What the loop wants to hear of. */
  interest = 0;
  readonly local: InetAddress;
  readonly socket: Socket;
  readonly #dispatcher: Dispatcher;
  readonly #handle: Handle;
  readonly #largestPayload: number;
  #queue: { bytes: Buffer; from: InetAddress }[] = [];
  #queuedBytes = 0;
  #connected = false;
  #broadcast = false;
  /** Node reports errors later than the call. As in the kernel, a connected socket's next call gets them. */
  #failure: Failure | 0 = 0;

  constructor(dispatcher: Dispatcher, handle: Handle, socket: Socket) {
    this.#dispatcher = dispatcher;
    this.#handle = handle;
    const { address, port, family } = socket.address();
    this.socket = socket;
    this.local = { host: address, port };
    this.#largestPayload = family === 'IPv6' ? LARGEST_IPV6_PAYLOAD : LARGEST_IPV4_PAYLOAD;
    socket.on('error', this.#settled);
    socket.on('message', (bytes, from) => {
      if (this.#queuedBytes >= QUEUE_BYTES) return;
      this.#queuedBytes += bytes.length + OVERHEAD;
      this.#queue.push({ bytes, from: { host: from.address, port: from.port } });
      this.wake();
    });
  }

  /** Has the next batch report the events that the loop is interested in, if any hold. */
  wake(): void {
    if (this.#events() !== 0) this.#dispatcher.schedule(this);
  }

  flush(): void {
    const events = this.#events();
    if (events !== 0) this.#dispatcher.port.ready(this.#handle, events);
    if (this.#events() !== 0) this.#dispatcher.repeat(this);
  }

  connect({ host, port }: InetAddress): Promise<Result> {
    return new Promise((resolve) => {
      const refused = attempt(() =>
        this.socket.connect(port, host, (error?: Error) => {
          this.#connected = !error;
          resolve(error ? failureFrom(error) : 0);
        }),
      );
      if (refused) resolve(refused);
    });
  }

  configure(options: DatagramOptions): Result {
    const { socket } = this;
    return attempt(() => {
      if (options.broadcast !== undefined) socket.setBroadcast(options.broadcast);
      this.#broadcast = options.broadcast ?? this.#broadcast;
      if (options.ttl !== undefined) socket.setTTL(options.ttl);
      if (options.multicastTtl !== undefined) socket.setMulticastTTL(options.multicastTtl);
      if (options.multicastLoopback !== undefined) socket.setMulticastLoopback(options.multicastLoopback);
      if (options.multicastInterface !== undefined) socket.setMulticastInterface(options.multicastInterface);
      if (options.sendBufferSize !== undefined) socket.setSendBufferSize(options.sendBufferSize);
      if (options.receiveBufferSize !== undefined) socket.setRecvBufferSize(options.receiveBufferSize);
    });
  }

  receive(limit: number, sink: DatagramSink): Result {
    if (this.#queue.length === 0) return this.#takeFailure() || WOULD_BLOCK;
    const taken = this.#queue.splice(0, limit);
    for (const { bytes, from } of taken) {
      this.#queuedBytes -= bytes.length + OVERHEAD;
      sink(bytes, 0, bytes.length, from);
    }
    return taken.length;
  }

  send(datagrams: readonly OutgoingDatagram[], first: number): Result {
    for (let index = first; index < datagrams.length; index++) {
      const datagram = datagrams[index] as OutgoingDatagram;
      const failure = this.#obstacleTo(datagram) || (index === first && this.#takeFailure()) || this.#sendOne(datagram);
      if (failure) return index - first || failure;
    }
    return datagrams.length - first;
  }

  #events(): number {
    const input = this.#queue.length > 0 || this.#failure ? READABLE & this.interest : 0;
    return this.interest & WRITABLE && this.socket.getSendQueueCount() === 0 ? input | WRITABLE : input;
  }

  /** The failures that can be foreseen, since Node would tell only after `send` has had to answer. */
  #obstacleTo({ bytes, to }: OutgoingDatagram): Failure | 0 {
    if (bytes.length > this.#largestPayload) return failureOf('EMSGSIZE');
    if (to && 'host' in to && to.host === '255.255.255.255' && !this.#broadcast) return failureOf('EACCES');
    return this.socket.getSendQueueCount() > 0 ? WOULD_BLOCK : 0;
  }

  #sendOne({ bytes, to }: OutgoingDatagram): Failure | 0 {
    const copy = Buffer.from(bytes);
    return attempt(() => {
      if (to && 'host' in to) this.socket.send(copy, to.port, to.host, this.#settled);
      else this.socket.send(copy, this.#settled);
    });
  }

  readonly #settled = (error: Error | null): void => {
    if (error && this.#connected) this.#failure = failureFrom(error);
    this.wake();
  };

  #takeFailure(): Failure | 0 {
    const failure = this.#failure;
    this.#failure = 0;
    return failure;
  }
}

async function bind({ host, port }: InetAddress, settings: BindSettings): Promise<Socket> {
  const { reuseAddress: reuseAddr, reusePort, ipv6Only } = settings;
  const options = {
    type: host.includes(':') ? 'udp6' : 'udp4',
    reuseAddr,
    reusePort,
    ipv6Only,
    lookup: noLookup,
  } as const;
  const socket = createSocket(options).unref();
  try {
    const listening = once(socket, 'listening');
    socket.bind({ address: host, port, exclusive: true });
    await listening;
  } catch (error) {
    socket.close();
    throw error;
  }
  attempt(() => socket.getSendBufferSize() < LEAST_SEND_BUFFER && socket.setSendBufferSize(LEAST_SEND_BUFFER));
  return socket;
}

/** UDP over node:dgram. Datagram sockets are all that has a handle on this backend, so this is its reactor too. */
export class NodeDatagrams implements DatagramSystem, Reactor {
  readonly #dispatcher: Dispatcher;
  /** By handle. */
  readonly #sockets: (UdpSocket | undefined)[] = [];
  readonly #freeHandles: Handle[] = [];

  constructor(dispatcher: Dispatcher) {
    this.#dispatcher = dispatcher;
  }

  async bind(address: Address, settings: BindSettings): Promise<Result> {
    const socket = 'host' in address ? await outcomeOf(bind(address, settings)) : UNSUPPORTED;
    if (typeof socket === 'number') return socket;
    const handle = this.#freeHandles.pop() ?? this.#sockets.length;
    this.#sockets[handle] = new UdpSocket(this.#dispatcher, handle, socket);
    return handle;
  }

  connect(handle: Handle, remote: Address): Promise<Result> | Failure {
    return 'host' in remote ? this.#of(handle).connect(remote) : UNSUPPORTED;
  }

  configure(handle: Handle, options: DatagramOptions): Result {
    return this.#of(handle).configure(options);
  }

  setMembership(handle: Handle, member: boolean, group: string, networkInterface: string | undefined): Result {
    return attempt(() => this.#of(handle).socket[member ? 'addMembership' : 'dropMembership'](group, networkInterface));
  }

  receive(handle: Handle, limit: number, sink: DatagramSink): Result {
    return this.#of(handle).receive(limit, sink);
  }

  send(handle: Handle, datagrams: readonly OutgoingDatagram[], first: number): Result {
    return this.#of(handle).send(datagrams, first);
  }

  setInterest(handle: Handle, interest: number): Result {
    const socket = this.#of(handle);
    socket.interest = interest;
    socket.wake();
    return 0;
  }

  localAddress(handle: Handle): Address {
    return this.#of(handle).local;
  }

  async close(handle: Handle): Promise<void> {
    const { socket } = this.#of(handle);
    this.#sockets[handle] = undefined;
    this.#freeHandles.push(handle);
    await once(socket.close(), 'close');
  }

  #of(handle: Handle): UdpSocket {
    return this.#sockets[handle] as UdpSocket;
  }
}
