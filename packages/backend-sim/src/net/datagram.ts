import {
  type Address,
  type BindSettings,
  type DatagramOptions,
  ERROR,
  type Failure,
  failureOf,
  formatAddress,
  type InetAddress,
  READABLE,
  type Result,
  type Sender,
  WOULD_BLOCK,
  WRITABLE,
} from '@anyloop/core';
import { copyOf, Fifo } from '../engine/queues.js';
import type { Machine } from '../host/machine.js';
import {
  asSeenFrom,
  canonical,
  isBroadcast,
  isLoopback,
  isMulticast,
  isV6,
  isWildcard,
  loopbackFor,
} from './addresses.js';
import { checkSocketPath, KernelSocket } from './socket.js';

/** Linux's default socket buffer, which also bounds a Unix datagram. */
const BUFFER_SIZE = 212_992;
/** What a queued datagram is charged on top of its bytes, so that empty ones are bounded too. */
const OVERHEAD = 256;
const MAX_UDP4 = 65_507;
const MAX_UDP6 = 65_527;

/** A datagram that waits to be read. */
export interface Datagram {
  bytes: Uint8Array;
  from: Sender;
  /** The unicast address that it was sent to. */
  asked?: string;
}

/** A UDP datagram on its way. */
interface Packet {
  bytes: Uint8Array;
  from: InetAddress;
  to: InetAddress;
  ecn: number;
}

/** A UDP or Unix datagram socket. A full UDP socket drops what comes; a full Unix one makes its senders wait. */
export class DatagramSocket extends KernelSocket {
  readonly options: DatagramOptions = {};
  remote: Address | undefined;
  readonly #queue = new Fifo<Datagram>();
  readonly #groups = new Set<string>();
  readonly #blockedSenders = new Set<DatagramSocket>();
  #charged = 0;
  #isBlocked = false;
  #ipv6Only = false;

  /** How many datagrams can be read. */
  get waiting(): number {
    return this.#queue.length;
  }

  get #isFull(): boolean {
    return this.#charged >= (this.options.receiveBufferSize ?? BUFFER_SIZE);
  }

  bind(address: Address, { reusePort, reuseAddress, ipv6Only }: BindSettings): Result {
    this.#ipv6Only = ipv6Only;
    return this.bindTo(address, this.machine.udpPorts, { shared: reusePort || reuseAddress, ipv6Only });
  }

  connect(remote: Address): Result {
    if ('path' in remote) {
      this.remote = { path: remote.path };
      const target = this.#findPath(remote.path);
      return typeof target === 'number' ? target : 0;
    }
    const host = canonical(remote.host);
    this.remote = { host: isWildcard(host) ? loopbackFor(host) : host, port: remote.port };
    return this.#checkFamily(host);
  }

  setMembership(member: boolean, group: string): Result {
    const ip = canonical(group);
    if (!isMulticast(ip)) return failureOf('EINVAL');
    if (member === this.#groups.has(ip)) return failureOf(member ? 'EADDRINUSE' : 'EADDRNOTAVAIL');
    if (member) this.#groups.add(ip);
    else this.#groups.delete(ip);
    return 0;
  }

  poll(interest: number): number {
    const events = (this.#queue.length > 0 ? READABLE : 0) | (this.#isBlocked ? 0 : WRITABLE);
    return (events & interest) | (this.error ? ERROR : 0);
  }

  /** Takes one of the `waiting` datagrams. */
  receive(): Datagram {
    const datagram = this.#queue.shift() as Datagram;
    this.#charged -= datagram.bytes.length + OVERHEAD;
    if (!this.#isFull) this.#unblockSenders();
    return datagram;
  }

  send(bytes: Uint8Array, to: Address, source?: string): Failure | 0 {
    const copy = copyOf(bytes, 0, bytes.length);
    return 'path' in to ? this.#sendToPath(copy, to.path) : this.#sendUdp(copy, to, source);
  }

  close(): void {
    this.unbind();
    this.#unblockSenders();
  }

  #enqueue(bytes: Uint8Array, from: Sender, asked?: string): void {
    this.#queue.push({ bytes, from, asked });
    this.#charged += bytes.length + OVERHEAD;
    this.changed();
  }

  #unblockSenders(): void {
    for (const sender of this.#blockedSenders) {
      sender.#isBlocked = false;
      sender.changed();
    }
    this.#blockedSenders.clear();
  }

  /** A connected socket hears its peer alone. */
  #hears(from: Address): boolean {
    return !this.remote || formatAddress(this.remote) === formatAddress(from);
  }

  #findPath(path: string): DatagramSocket | Failure {
    if ('host' in this.local) return failureOf('EAFNOSUPPORT');
    const target = checkSocketPath(path) || this.machine.paths.find(path);
    return typeof target === 'number' || target instanceof DatagramSocket ? target : failureOf('EPROTOTYPE');
  }

  #sendToPath(bytes: Uint8Array, path: string): Failure | 0 {
    const target = this.#findPath(path);
    if (typeof target === 'number') return target;
    if (bytes.length > (this.options.sendBufferSize ?? BUFFER_SIZE)) return failureOf('EMSGSIZE');
    if (!target.#hears(this.local)) return failureOf('EPERM');
    this.#isBlocked = target.#isFull;
    if (this.#isBlocked) {
      target.#blockedSenders.add(this);
      return WOULD_BLOCK;
    }
    target.#enqueue(bytes, { ...this.local });
    return 0;
  }

  #checkFamily(ip: string): Failure | 0 {
    if ('path' in this.local) return failureOf('EINVAL');
    const { host } = this.local;
    if (isV6(host) === isV6(ip) || (host === '::' && !this.#ipv6Only)) return 0;
    return failureOf(isV6(ip) ? 'EAFNOSUPPORT' : 'ENETUNREACH');
  }

  #sendUdp(bytes: Uint8Array, to: InetAddress, chosenSource: string | undefined): Failure | 0 {
    const ip = canonical(to.host);
    const failure = this.#checkFamily(ip);
    if (failure) return failure;
    if (to.port === 0) return failureOf('EINVAL');
    if (bytes.length > (isV6(ip) ? MAX_UDP6 : MAX_UDP4)) return failureOf('EMSGSIZE');
    if (isBroadcast(ip) && !this.options.broadcast) return failureOf('EACCES');
    const { machine } = this;
    const { host, port } = this.local as InetAddress;
    const packetFrom = (source: string, destination: string): Packet => ({
      bytes,
      from: { host: isWildcard(host) || isMulticast(host) ? source : host, port },
      to: { host: destination, port: to.port },
      ecn: this.options.ecn ?? 0,
    });
    if (isBroadcast(ip) || isMulticast(ip)) {
      const staysHere = isV6(ip) || [ip, host, this.options.multicastInterface ?? ''].some(isLoopback);
      const packet = packetFrom(staysHere ? loopbackFor(ip) : machine.address, ip);
      const skipsSelf = isMulticast(ip) && this.options.multicastLoopback === false;
      for (const target of staysHere ? [machine] : machine.network.machines.values()) {
        if (target !== machine || !skipsSelf) this.#launch(packet, target);
      }
      return 0;
    }
    const way = machine.network.wayTo(machine, ip);
    if (typeof way === 'number') return way;
    this.#launch(packetFrom(chosenSource ?? way.source, way.destination), way.target);
    return 0;
  }

  #launch(packet: Packet, target: Machine): void {
    const { network } = this.machine;
    const route = network.route(this.machine, target);
    const subject = { toString: () => `${network.nameOf(packet.from)} → ${network.nameOf(packet.to)}` };
    const note = (fate: string) => target.record(fate, subject, packet.bytes.length, packet.bytes);
    route.carryDatagram(() => {
      const receivers = this.#receiversOf(packet, target);
      for (const receiver of receivers) {
        if (receiver.#isFull) note('overflow');
        else receiver.#accept(packet);
      }
      // ICMP's "port unreachable", which only a connected socket is told of.
      const isUnicast = !isMulticast(packet.to.host) && !isBroadcast(packet.to.host);
      if (receivers.length === 0 && isUnicast && this.remote && this.#hears(packet.to)) {
        route.carry(() => this.#refused());
      }
    }, note);
  }

  #receiversOf({ from, to }: Packet, target: Machine): DatagramSocket[] {
    const bound = target.udpPorts.find(to) as DatagramSocket[];
    const hearing = bound.filter((socket) => socket.#hears(from));
    if (isBroadcast(to.host)) return hearing;
    if (isMulticast(to.host)) return hearing.filter((socket) => socket.#groups.has(to.host));
    const connected = hearing.filter(({ remote }) => remote);
    const candidates = connected.length > 0 ? connected : hearing;
    // Among sockets that share a port, one sender keeps reaching the same one.
    const chosen = candidates[from.port % candidates.length];
    return chosen ? [chosen] : [];
  }

  #accept({ bytes, from, to, ecn }: Packet): void {
    const sender = { host: asSeenFrom((this.local as InetAddress).host, from.host), port: from.port };
    const asked = isMulticast(to.host) || isBroadcast(to.host) ? undefined : to.host;
    this.#enqueue(bytes, this.options.ecn === undefined ? sender : { ...sender, ecn }, asked);
  }

  #refused(): void {
    this.error = failureOf('ECONNREFUSED');
    this.changed();
  }
}
