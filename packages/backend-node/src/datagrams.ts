import { createSocket, type Socket, type SocketOptions } from 'node:dgram';
import { once } from 'node:events';
import { isIPv6 } from 'node:net';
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
  type Result,
  WOULD_BLOCK,
  WRITABLE,
} from '@anyloop/core';
import { type Dispatcher, Source } from './dispatcher.js';
import { attempt, failureFrom, outcomeOf } from './failures.js';

/** node:dgram cannot pause, so datagrams wait here. Beyond this many bytes they are dropped, as the kernel would. */
const QUEUE_BYTES = 4 * 1024 * 1024;
/** What a datagram counts for besides its bytes, so that empty ones are bounded too. */
const OVERHEAD = 512;
const LARGEST_PAYLOAD = { udp4: 65_507, udp6: 65_527 };

/** Hosts are IP literals already. Answering at once makes `send` reach the kernel inside the call. */
const noLookup: SocketOptions['lookup'] = (host, _options, callback) => callback(null, host, isIPv6(host) ? 6 : 4);

/** A `dgram.Socket`, and what it has received that the loop has not taken. */
class Datagrams extends Source {
  readonly local: InetAddress;
  readonly socket: Socket;
  readonly #type: 'udp4' | 'udp6';
  #queue: { bytes: Buffer; from: InetAddress }[] = [];
  #queuedBytes = 0;
  #connected = false;
  #broadcast = false;
  /** Node reports errors later than the call. As in the kernel, a connected socket's next call gets them. */
  #failure: Failure | 0 = 0;

  constructor(dispatcher: Dispatcher, socket: Socket) {
    super(dispatcher);
    const { address, port, family } = socket.address();
    this.socket = socket;
    this.local = { host: address, port };
    this.#type = family === 'IPv6' ? 'udp6' : 'udp4';
    socket.on('error', this.#settled);
    socket.on('message', (bytes, from) => {
      if (this.#queuedBytes >= QUEUE_BYTES) return;
      this.#queuedBytes += bytes.length + OVERHEAD;
      this.#queue.push({ bytes, from: { host: from.address, port: from.port } });
      this.wake();
    });
  }

  readiness(): number {
    const input = this.#queue.length > 0 || this.#failure ? READABLE : 0;
    return this.interest & WRITABLE && this.socket.getSendQueueCount() === 0 ? input | WRITABLE : input;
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

  async release(): Promise<void> {
    this.dispatcher.remove(this);
    this.#queue = [];
    await once(this.socket.close(), 'close');
  }

  /** The failures that can be foreseen, since Node would tell only after `send` has had to answer. */
  #obstacleTo({ bytes, to }: OutgoingDatagram): Failure | 0 {
    if (bytes.length > LARGEST_PAYLOAD[this.#type]) return failureOf('EMSGSIZE');
    if (to && 'host' in to) {
      if (to.host.includes(':') !== (this.#type === 'udp6')) return failureOf('EAFNOSUPPORT');
      if (to.host === '255.255.255.255' && !this.#broadcast) return failureOf('EACCES');
    }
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
    if (this.#failure || this.interest & WRITABLE) this.wake();
  };

  #takeFailure(): Failure | 0 {
    const failure = this.#failure;
    this.#failure = 0;
    return failure;
  }
}

async function bind(dispatcher: Dispatcher, { host, port }: InetAddress, settings: BindSettings): Promise<Handle> {
  const { reuseAddress: reuseAddr, reusePort, ipv6Only } = settings;
  const options = { type: isIPv6(host) ? 'udp6' : 'udp4', reuseAddr, reusePort, ipv6Only, lookup: noLookup } as const;
  const socket = createSocket(options).unref();
  try {
    const listening = once(socket, 'listening');
    socket.bind({ address: host, port, exclusive: true });
    await listening;
  } catch (error) {
    socket.close();
    throw error;
  }
  return new Datagrams(dispatcher, socket).handle;
}

/** UDP over node:dgram. */
export function createDatagramSystem(dispatcher: Dispatcher): DatagramSystem {
  const of = (handle: Handle) => dispatcher.get(handle) as Datagrams;
  const unsupported = failureOf('ENOTSUP');
  return {
    bind: (address: Address, settings) =>
      'host' in address ? outcomeOf(bind(dispatcher, address, settings)) : unsupported,
    connect: (handle, remote) => ('host' in remote ? of(handle).connect(remote) : unsupported),
    configure: (handle, options) => of(handle).configure(options),
    setMembership: (handle, member, group, networkInterface) =>
      attempt(() => of(handle).socket[member ? 'addMembership' : 'dropMembership'](group, networkInterface)),
    receive: (handle, limit, sink) => of(handle).receive(limit, sink),
    send: (handle, datagrams, first) => of(handle).send(datagrams, first),
  };
}
