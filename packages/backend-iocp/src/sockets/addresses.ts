import { networkInterfaces } from 'node:os';
import { type Failure, failureOf, type Handle, type InetAddress, type Result } from '@anyloop/core';
import { addon } from '../addon.js';
import { portable } from '../errors.js';

/** What `encode` fills and `decode` reads, with room for any address. */
export const sockaddr: Buffer = Buffer.alloc(128);

const [IPV4_LENGTH, IPV6_LENGTH] = [4, 16];

export function isIpv6(host: string): boolean {
  return host.includes(':');
}

/** Whether `host` stands for every interface, however it is spelled. */
export function isWildcard(host: string): boolean {
  return /^[0.:]+$/.test(host);
}

/** Unix takes a wildcard destination to mean this host, and Windows refuses it. */
export function asDestination(address: InetAddress): InetAddress {
  return isWildcard(address.host) ? { host: isIpv6(address.host) ? '::1' : '127.0.0.1', port: address.port } : address;
}

/** The index of the interface after the `%` of an IPv6 address, given by number or name; 0 if there is no `%`. */
export function zoneOf(host: string): Result {
  const zone = host.split('%')[1];
  if (zone === undefined) return 0;
  if (/^\d{1,9}$/.test(zone)) return Number(zone);
  return networkInterfaces()[zone]?.find((each) => each.scopeid)?.scopeid ?? failureOf('ENODEV');
}

/** Writes the 4 or 16 bytes of an IP address at `start`. */
export function encodeHost(host: string, bytes: Uint8Array, start: number): Result {
  const literal = host.split('%', 1)[0] as string;
  return portable(addon.parseIp(literal, bytes, start, isIpv6(host) ? IPV6_LENGTH : IPV4_LENGTH));
}

/** Fills `sockaddr`, and gives the length. */
export function encode({ host, port }: InetAddress): Result {
  sockaddr.fill(0, 0, addon.IPV6_SIZE);
  sockaddr.writeUInt16LE(isIpv6(host) ? addon.AF_INET6 : addon.AF_INET);
  sockaddr.writeUInt16BE(port, addon.PORT_OFFSET);
  if (!isIpv6(host)) return encodeHost(host, sockaddr, addon.IPV4_OFFSET) || addon.IPV4_SIZE;
  const zone = zoneOf(host);
  if (zone < 0) return zone;
  sockaddr.writeUInt32LE(zone, addon.SCOPE_OFFSET);
  return encodeHost(host, sockaddr, addon.IPV6_OFFSET) || addon.IPV6_SIZE;
}

/** Reads `sockaddr`. */
export function decode(): InetAddress {
  const port = sockaddr.readUInt16BE(addon.PORT_OFFSET);
  if (sockaddr.readUInt16LE() === addon.AF_INET) {
    const at = addon.IPV4_OFFSET;
    return { host: `${sockaddr[at]}.${sockaddr[at + 1]}.${sockaddr[at + 2]}.${sockaddr[at + 3]}`, port };
  }
  const host = addon.formatIpv6(sockaddr, addon.IPV6_OFFSET, IPV6_LENGTH);
  const zone = sockaddr.readUInt32LE(addon.SCOPE_OFFSET);
  return { host: zone === 0 ? host : `${host}%${zone}`, port };
}

export function addressOf(socket: Handle, end: 'local' | 'peer'): InetAddress | Failure {
  const result = portable(addon.addressOf(socket, end === 'peer', sockaddr));
  if (result < 0) return result;
  return [addon.AF_INET, addon.AF_INET6].includes(sockaddr.readUInt16LE()) ? decode() : failureOf('EAFNOSUPPORT');
}
