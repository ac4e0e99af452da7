import {
  type Address,
  type BindSettings,
  type DatagramOptions,
  type DatagramSink,
  type DatagramSystem,
  failureOf,
  type Handle,
  type OutgoingDatagram,
  type Result,
  WOULD_BLOCK,
} from '@anyloop/core';
import type { Sockets } from '../sockets.js';
import type { DatagramAddon } from './addon.js';
import { Batch } from './batch.js';
import { configure, setMembership } from './options.js';
import { Receiver } from './receiver.js';
import { type Segmenting, Transmitter } from './transmitter.js';

/** The BSDs refuse a datagram that is longer than the socket's buffer, which starts at a few kilobytes. */
const SMALLEST_BUFFER = 128 * 1024;
const WILDCARDS = ['0.0.0.0', '::', '::ffff:0.0.0.0'];
const NO_BUFFERS = failureOf('ENOBUFS');

interface SocketState extends Segmenting {
  readonly family: number;
}

/** Shared by the thread's loops, since a batch lasts for one call. */
let movers: { receiver: Receiver; transmitter: Transmitter } | undefined;

/** Datagram sockets on any Unix. A handle is the descriptor. */
export class PosixDatagrams implements DatagramSystem {
  private readonly addon: DatagramAddon;
  /** An entry outlives its socket, until the number is used for another. */
  private readonly states = new Map<Handle, SocketState>();

  constructor(private readonly sockets: Sockets) {
    this.addon = sockets.addon as DatagramAddon;
  }

  bind(address: Address, settings: BindSettings): Result {
    const { sockets, addon } = this;
    const family = sockets.sockaddr.familyOf(address);
    const isUdp = family !== addon.AF_UNIX;
    return sockets.open(address, addon.SOCK_DGRAM, (fd) => {
      for (const buffer of [addon.SO_SNDBUF, addon.SO_RCVBUF]) {
        if (sockets.getInteger(fd, addon.SOL_SOCKET, buffer) >= SMALLEST_BUFFER) continue;
        sockets.setInteger(fd, addon.SOL_SOCKET, buffer, SMALLEST_BUFFER);
      }
      this.states.set(fd, { family, longestSegment: isUdp && this.enableOffloads(fd) ? Infinity : 0 });
      return (
        sockets.share(fd, address, settings) ||
        (isUdp && settings.reuseAddress && sockets.setInteger(fd, addon.SOL_SOCKET, addon.SO_REUSEADDR_SHARED, 1)) ||
        sockets.bind(fd, address) ||
        this.askForLocalHosts(fd, family)
      );
    });
  }

  connect(handle: Handle, remote: Address): Result {
    return this.sockets.connect(handle, remote);
  }

  configure(handle: Handle, options: DatagramOptions): Result {
    return configure(this.sockets, handle, this.stateOf(handle).family === this.addon.AF_INET6, options);
  }

  setMembership(handle: Handle, member: boolean, group: string, networkInterface: string | undefined): Result {
    return setMembership(this.sockets, handle, member, group, networkInterface);
  }

  receive(handle: Handle, limit: number, sink: DatagramSink): Result {
    const { receiver } = movers ?? this.makeMovers();
    return this.isUnix(handle) ? receiver.receiveUnix(handle, limit, sink) : receiver.receiveUdp(handle, limit, sink);
  }

  send(handle: Handle, datagrams: readonly OutgoingDatagram[], first: number): Result {
    const { transmitter } = movers ?? this.makeMovers();
    const result = transmitter.send(handle, this.stateOf(handle), datagrams, first);
    // That is how the BSDs say that a Unix socket's receiver has no room. Linux means a datagram too long to allocate.
    return result === NO_BUFFERS && process.platform !== 'linux' && this.isUnix(handle) ? WOULD_BLOCK : result;
  }

  /** On a socket that is bound to every address, has the kernel tell which one each datagram came to. */
  private askForLocalHosts(fd: Handle, family: number): 0 {
    const { sockets, addon } = this;
    const bound = sockets.addressOf(fd, 'local');
    if (typeof bound === 'number' || !('host' in bound) || !WILDCARDS.includes(bound.host)) return 0;
    // A sandbox may refuse, and the kernel then chooses the address that replies leave from.
    if (family === addon.AF_INET) sockets.setInteger(fd, addon.IPPROTO_IP, addon.IP_RECVLOCAL, 1);
    else sockets.setInteger(fd, addon.IPPROTO_IPV6, addon.IPV6_RECVPKTINFO, 1);
    return 0;
  }

  /** Asks for coalesced receives, and says whether sends can be segmented: a kernel that cannot would not refuse. */
  private enableOffloads(fd: Handle): boolean {
    const { IPPROTO_UDP, UDP_GRO, UDP_SEGMENT } = this.addon;
    if (UDP_SEGMENT < 0) return false;
    this.sockets.setInteger(fd, IPPROTO_UDP, UDP_GRO, 1);
    return this.sockets.getInteger(fd, IPPROTO_UDP, UDP_SEGMENT) >= 0;
  }

  private makeMovers(): NonNullable<typeof movers> {
    const parts = [this.addon, this.sockets.sockaddr, new Batch(this.addon)] as const;
    movers = { receiver: new Receiver(...parts), transmitter: new Transmitter(...parts) };
    return movers;
  }

  private stateOf(handle: Handle): SocketState {
    return this.states.get(handle) as SocketState;
  }

  private isUnix(handle: Handle): boolean {
    return this.stateOf(handle).family === this.addon.AF_UNIX;
  }
}
