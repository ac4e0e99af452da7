import { SocketAddress } from 'node:net';

const MAPPED_PREFIX = '::ffff:';

/** Whether an IP literal is IPv6. */
export function isV6(ip: string): boolean {
  return ip.includes(':');
}

/** The one spelling of an IP literal that the simulated kernel compares. A mapped IPv4 address becomes plain IPv4. */
export function canonical(ip: string): string {
  if (!isV6(ip)) return ip;
  const { address } = new SocketAddress({ address: ip, family: 'ipv6' });
  return address.startsWith(MAPPED_PREFIX) && address.includes('.') ? address.slice(MAPPED_PREFIX.length) : address;
}

/** How a socket bound to `boundTo` reports `ip`: an IPv6 socket shows IPv4 addresses as mapped ones. */
export function asSeenFrom(boundTo: string, ip: string): string {
  return isV6(boundTo) && !isV6(ip) ? MAPPED_PREFIX + ip : ip;
}

/** Whether binding to `ip` means "every address". */
export function isWildcard(ip: string): boolean {
  return ip === '0.0.0.0' || ip === '::';
}

/** Whether `ip` means the same host wherever it is used. */
export function isLoopback(ip: string): boolean {
  return ip.startsWith('127.') || ip === '::1';
}

/** The loopback address of the family of `ip`. */
export function loopbackFor(ip: string): string {
  return isV6(ip) ? '::1' : '127.0.0.1';
}

/** Whether `ip` names a multicast group. */
export function isMulticast(ip: string): boolean {
  return /^(2(2[4-9]|3\d)\.|ff[\da-f]{2}:)/.test(ip);
}

/** Whether `ip` is the broadcast address of the simulated network or of the loopback one. */
export function isBroadcast(ip: string): boolean {
  return /^(255|127|10)\.255\.255\.255$/.test(ip);
}

/** The address of the host that was named `index`-th, counting from 0. */
export function hostAddress(index: number): string {
  const number = index + 1;
  return `10.${number >> 16}.${(number >> 8) & 255}.${number & 255}`;
}
