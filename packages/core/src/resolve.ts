import type { Address, InetAddress } from './api/common.js';
import type { Engine } from './engine/engine.js';
import type { Operation } from './engine/operation.js';

/** An IPv6 socket writes an IPv4 address after this prefix, which makes it a "mapped" one. */
export const MAPPED_PREFIX = '::ffff:';

/** The commonest kind of literal, which is told without node:net. */
const DOTTED_QUAD = /^(?:(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)(?:\.(?!$)|$)){4}$/;

let net: typeof import('node:net') | undefined;

/** Loaded late, as is node:dns: each would add a tenth or more to start-up. */
function loadNet(): typeof import('node:net') {
  net ??= require('node:net') as typeof import('node:net');
  return net;
}

/** Whether `host` is an IP address rather than a name. */
export function isIpLiteral(host: string): boolean {
  if (DOTTED_QUAD.test(host)) return true;
  // Node refuses a zone with a character such as _, which the name of an interface may have.
  return loadNet().isIP(host) !== 0 || loadNet().isIPv6(host.replace(/%.+/, ''));
}

/** An IP literal as the kernel writes it, but without its zone, and as plain IPv4 if it is a mapped one. */
export function canonicalIp(host: string): string {
  if (!host.includes(':')) return host;
  const { address } = new (loadNet().SocketAddress)({ address: host.split('%')[0], family: 'ipv6' });
  return address.startsWith(MAPPED_PREFIX) && address.includes('.') ? address.slice(MAPPED_PREFIX.length) : address;
}

/** An IP literal, as plain IPv4 if it is a mapped one. */
export function unmapped(host: string): string {
  const ip = canonicalIp(host);
  return ip.includes(':') ? host : ip;
}

async function lookUp(host: string): Promise<string[]> {
  const { lookup } = require('node:dns/promises') as typeof import('node:dns/promises');
  return (await lookup(host, { all: true })).map(({ address }) => address);
}

/** The addresses that a host name stands for, best first. */
export async function resolveName(engine: Engine, { host, port }: InetAddress): Promise<InetAddress[]> {
  const hosts = await (engine.driver.resolve ?? lookUp)(host);
  if (hosts.length > 0) return hosts.map((each) => ({ host: each, port }));
  const details = { code: 'ENOTFOUND', syscall: 'getaddrinfo', hostname: host };
  throw Object.assign(new Error(`getaddrinfo ENOTFOUND ${host}`), details);
}

/** Calls `proceed` with the addresses that `address` stands for, unless `operation` has ended by then. */
export function withResolved<T>(
  operation: Operation<T>,
  address: Address,
  proceed: (addresses: [Address, ...Address[]]) => void,
): void {
  const { wait } = operation;
  if ('path' in address || isIpLiteral(address.host)) {
    proceed([address]);
    return;
  }
  resolveName(operation.engine, address)
    .then((addresses) => wait.settled || proceed(addresses as [InetAddress, ...InetAddress[]]))
    .catch((error: unknown) => wait.reject(error));
}
