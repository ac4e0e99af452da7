import {
  type Address,
  type BindSettings,
  type DatagramOptions,
  type DatagramSink,
  type DatagramSystem,
  failureOf,
  type Handle,
  type InetAddress,
  type OutgoingDatagram,
  READABLE,
  type Result,
  WOULD_BLOCK,
} from '@anyloop/core';
import { addon, type Win32Result } from '../addon.js';
import { portable } from '../errors.js';
import type { CompletionPort } from '../port/completion-port.js';
import { asDestination, decode, encode, encodeHost, isIpv6, isWildcard, sockaddr, zoneOf } from './addresses.js';
import { bind, openSocket, setBufferSizes, setInteger, setNonBlocking } from './setup.js';

/** Holds the largest datagram, so none is cut short here. */
const scratch = new Uint8Array(64 * 1024);

interface UdpSocket {
  readonly ipv6: boolean;
  /** The kernel tells of a failure once. One that it told after some datagrams is kept for the next receive. */
  failure: Result;
}

/** Fills `sockaddr`. An IPv6 socket reaches an IPv4 peer by its mapped address. */
function encodePeer({ ipv6 }: UdpSocket, address: Address): Result {
  if ('path' in address || (isIpv6(address.host) && !ipv6)) return failureOf('EAFNOSUPPORT');
  const { host, port } = asDestination(address);
  return encode({ host: ipv6 && !isIpv6(host) ? `::ffff:${host}` : host, port });
}

/** Windows calls it a reset when the peer's port is closed. */
function datagramResult(result: Win32Result): Result {
  const translated = portable(result);
  return translated === failureOf('ECONNRESET') ? failureOf('ECONNREFUSED') : translated;
}

/** Writes the four bytes that name an interface: its index for IPv6, and its address for IPv4. */
function encodeInterface(name: string | undefined, ipv6: boolean, bytes: Buffer, start: number): Result {
  if (name === undefined) return 0;
  if (isIpv6(name) !== ipv6) return failureOf('EINVAL');
  if (!ipv6) return encodeHost(name, bytes, start);
  const index = zoneOf(name);
  if (index > 0) bytes.writeUInt32LE(index, start);
  return Math.min(index, 0);
}

function setMulticastInterface(socket: Handle, name: string | undefined): Result {
  if (name === undefined) return 0;
  const value = Buffer.alloc(4);
  const [level, option] = isIpv6(name)
    ? [addon.IPPROTO_IPV6, addon.IPV6_MULTICAST_IF]
    : [addon.IPPROTO_IP, addon.IP_MULTICAST_IF];
  return encodeInterface(name, isIpv6(name), value, 0) || portable(addon.setOption(socket, level, option, value));
}

/** Unless told otherwise, Windows lets others bind one address of a port that is bound on all, and take its traffic. */
function share(socket: Handle, { host }: InetAddress, reuseAddress: boolean): Result {
  if (reuseAddress) return setInteger(socket, addon.SOL_SOCKET, addon.SO_REUSEADDR, true);
  return isWildcard(host) ? setInteger(socket, addon.SOL_SOCKET, addon.SO_EXCLUSIVEADDRUSE, true) : 0;
}

/** UDP by non-blocking calls, one for each datagram, on the readiness of AFD polls. */
export class Datagrams implements DatagramSystem {
  private readonly sockets = new Map<Handle, UdpSocket>();

  constructor(private readonly completionPort: CompletionPort) {}

  bind(address: Address, settings: BindSettings): Result {
    if ('path' in address) return failureOf('ENOTSUP');
    const socket = openSocket(this.completionPort, address.host, addon.SOCK_DGRAM, (made) =>
      this.prepare(made, address, settings),
    );
    if (socket >= 0) this.sockets.set(socket, { ipv6: isIpv6(address.host), failure: 0 });
    return socket;
  }

  connect(handle: Handle, remote: Address): Result {
    const length = encodePeer(this.socket(handle), remote);
    if (length < 0) return length;
    addon.reportRefusals(handle, true);
    return portable(addon.connect(handle, sockaddr, 0, length));
  }

  configure(handle: Handle, options: DatagramOptions): Result {
    const { ttl, multicastTtl, multicastLoopback } = options;
    const setIp = (ipv4Name: number, ipv6Name: number, value: number | boolean | undefined): Result => {
      const ipv4Result = setInteger(handle, addon.IPPROTO_IP, ipv4Name, value);
      // An IPv6 socket takes the IPv4 option too, for its mapped peers, but only if it can have any.
      return this.socket(handle).ipv6 ? setInteger(handle, addon.IPPROTO_IPV6, ipv6Name, value) : ipv4Result;
    };
    return (
      setInteger(handle, addon.SOL_SOCKET, addon.SO_BROADCAST, options.broadcast) ||
      setIp(addon.IP_TTL, addon.IPV6_UNICAST_HOPS, ttl) ||
      setIp(addon.IP_MULTICAST_TTL, addon.IPV6_MULTICAST_HOPS, multicastTtl) ||
      setIp(addon.IP_MULTICAST_LOOP, addon.IPV6_MULTICAST_LOOP, multicastLoopback) ||
      setMulticastInterface(handle, options.multicastInterface) ||
      setBufferSizes(handle, options)
    );
  }

  setMembership(handle: Handle, member: boolean, group: string, networkInterface: string | undefined): Result {
    const [level, join, leave, groupLength] = isIpv6(group)
      ? [addon.IPPROTO_IPV6, addon.IPV6_ADD_MEMBERSHIP, addon.IPV6_DROP_MEMBERSHIP, 16]
      : [addon.IPPROTO_IP, addon.IP_ADD_MEMBERSHIP, addon.IP_DROP_MEMBERSHIP, 4];
    const request = Buffer.alloc(groupLength + 4);
    return (
      encodeHost(group, request, 0) ||
      encodeInterface(networkInterface, isIpv6(group), request, groupLength) ||
      portable(addon.setOption(handle, level, member ? join : leave, request))
    );
  }

  receive(handle: Handle, limit: number, sink: DatagramSink): Result {
    const socket = this.socket(handle);
    const { failure } = socket;
    socket.failure = 0;
    if (failure) return failure;
    for (let count = 0; count < limit; count++) {
      const length = datagramResult(addon.receiveFrom(handle, scratch, sockaddr));
      if (length >= 0) {
        sink(scratch, 0, length, decode());
        continue;
      }
      if (count > 0 && length !== WOULD_BLOCK) {
        socket.failure = length;
        this.completionPort.inNextBatch(() => socket.failure && this.completionPort.loopPort.ready(handle, READABLE));
      }
      return count || length;
    }
    return limit;
  }

  send(handle: Handle, datagrams: readonly OutgoingDatagram[], first: number): Result {
    for (let index = first; index < datagrams.length; index++) {
      const result = this.sendOne(handle, datagrams[index] as OutgoingDatagram);
      if (result < 0) return index - first || result;
    }
    return datagrams.length - first;
  }

  close(handle: Handle): void {
    this.sockets.delete(handle);
    this.completionPort.release(handle);
  }

  private prepare(socket: Handle, address: InetAddress, { reuseAddress, ipv6Only }: BindSettings): Result {
    // Left on, one peer that has gone away fails a receive that others are waiting for.
    addon.reportRefusals(socket, false);
    return setNonBlocking(socket) || share(socket, address, reuseAddress) || bind(socket, address, ipv6Only);
  }

  private sendOne(handle: Handle, { bytes, to }: OutgoingDatagram): Result {
    if (to === undefined) return datagramResult(addon.send(handle, bytes, 0, bytes.length));
    const length = encodePeer(this.socket(handle), to);
    return length < 0 ? length : datagramResult(addon.sendTo(handle, bytes, sockaddr, 0, length));
  }

  private socket(handle: Handle): UdpSocket {
    return this.sockets.get(handle) as UdpSocket;
  }
}
