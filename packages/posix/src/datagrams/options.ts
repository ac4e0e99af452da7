// The options of UDP sockets, which IPv4 and IPv6 spell differently.
import { type DatagramOptions, failureOf, type Handle, type Result } from '@anyloop/core';
import { IPV6_LENGTH } from '../sockaddr.js';
import type { Sockets } from '../sockets.js';
import type { DatagramAddon } from './addon.js';

const IPV4_LENGTH = 4;

type Setting = [value: number | boolean | undefined, ipv4: number, ipv6: number];

/** A host as socket options take it. They name an interface by its address in IPv4, and by its index in IPv6. */
function encode(sockets: Sockets, host: string, part: 'address' | 'interface'): Uint8Array | Result {
  const { sockaddr, addon } = sockets;
  const result = sockaddr.encode({ host, port: 0 });
  if (result < 0) return result;
  const cut = (start: number, length: number): Uint8Array =>
    Buffer.from(sockaddr.bytes.subarray(start, start + length));
  if (!host.includes(':')) return cut(addon.IPV4_OFFSET, IPV4_LENGTH);
  return part === 'address' ? cut(addon.IPV6_OFFSET, IPV6_LENGTH) : cut(addon.SCOPE_OFFSET, 4);
}

function setInterface(sockets: Sockets, addon: DatagramAddon, fd: Handle, name: string): Result {
  const value = encode(sockets, name, 'interface');
  if (typeof value === 'number') return value;
  return name.includes(':')
    ? addon.setOption(fd, addon.IPPROTO_IPV6, addon.IPV6_MULTICAST_IF, value)
    : addon.setOption(fd, addon.IPPROTO_IP, addon.IP_MULTICAST_IF, value);
}

/** Applies the options that are given. */
export function configure(sockets: Sockets, fd: Handle, isIpv6: boolean, options: DatagramOptions): Result {
  const addon = sockets.addon as DatagramAddon;
  const { broadcast, ecn, multicastInterface } = options;
  const settings: Setting[] = [
    [options.ttl, addon.IP_TTL, addon.IPV6_UNICAST_HOPS],
    [options.multicastTtl, addon.IP_MULTICAST_TTL, addon.IPV6_MULTICAST_HOPS],
    [options.multicastLoopback, addon.IP_MULTICAST_LOOP, addon.IPV6_MULTICAST_LOOP],
    [ecn, addon.IP_TOS, addon.IPV6_TCLASS],
    [ecn === undefined ? undefined : true, addon.IP_RECVTOS, addon.IPV6_RECVTCLASS],
  ];
  for (const [value, ipv4, ipv6] of settings) {
    if (value === undefined) continue;
    // On Linux an IPv6 socket's IPv4 traffic obeys the IPv4 options. Other systems refuse them there, harmlessly.
    const forIpv4 = sockets.setInteger(fd, addon.IPPROTO_IP, ipv4, Number(value));
    const result = isIpv6 ? sockets.setInteger(fd, addon.IPPROTO_IPV6, ipv6, Number(value)) : forIpv4;
    if (result < 0) return result;
  }
  return (
    (broadcast !== undefined && sockets.setInteger(fd, addon.SOL_SOCKET, addon.SO_BROADCAST, Number(broadcast))) ||
    (multicastInterface !== undefined && setInterface(sockets, addon, fd, multicastInterface)) ||
    sockets.setBufferSizes(fd, options)
  );
}

/** Joins or leaves a multicast group. */
export function setMembership(sockets: Sockets, fd: Handle, member: boolean, group: string, name?: string): Result {
  const addon = sockets.addon as DatagramAddon;
  const isIpv6 = group.includes(':');
  if (name !== undefined && name.includes(':') !== isIpv6) return failureOf('EINVAL');
  const address = encode(sockets, group, 'address');
  if (typeof address === 'number') return address;
  // An IPv6 group may name its interface itself, as in ff02::1%eth0.
  const where = encode(sockets, name ?? (isIpv6 ? group : '0.0.0.0'), 'interface');
  if (typeof where === 'number') return where;
  // Both ip_mreq and ipv6_mreq are the group and then the interface.
  const request = Buffer.concat([address, where]);
  return isIpv6
    ? addon.setOption(fd, addon.IPPROTO_IPV6, member ? addon.IPV6_JOIN_GROUP : addon.IPV6_LEAVE_GROUP, request)
    : addon.setOption(fd, addon.IPPROTO_IP, member ? addon.IP_ADD_MEMBERSHIP : addon.IP_DROP_MEMBERSHIP, request);
}
