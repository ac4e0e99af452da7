// One peer has many spellings, and the kernel reports a sender in just one of them.
import { resolve } from 'node:path';
import type { Address } from '../api/common.js';

const MAPPED = '::ffff:';

/** An IP literal as the kernel writes it, and its zone. */
function normalize(host: string): [ip: string, zone?: string] {
  const [address, zone] = host.split('%') as [string, string?];
  if (!address.includes(':')) return [address];
  // Loaded late, as in resolve.ts.
  const { SocketAddress } = require('node:net') as typeof import('node:net');
  return [new SocketAddress({ address, family: 'ipv6' }).address, zone];
}

/** Whom a socket bound to `local` reaches at `remote`. The unspecified address stands for this machine. */
export function peerAt(local: Address, remote: Address): Address {
  if ('path' in remote || 'path' in local) return remote;
  const [ip] = normalize(remote.host);
  if (ip === '::') return { host: '::1', port: remote.port };
  if (ip !== '0.0.0.0' && ip !== `${MAPPED}0.0.0.0`) return remote;
  const own = normalize(local.host)[0].replace(MAPPED, '');
  const ipv4 = own === '0.0.0.0' || own.includes(':') ? '127.0.0.1' : own;
  return { host: ip.replace('0.0.0.0', ipv4), port: remote.port };
}

const isAbstract = (path: string): boolean => path.startsWith('\0');
const isIndex = (zone: string): boolean => /^\d+$/.test(zone);

/** Whether a socket bound to `local` reaches `peer` at `to`. */
export function isSamePeer(local: Address, peer: Address, to: Address): boolean {
  if ('path' in peer || 'path' in to) {
    if (!('path' in peer && 'path' in to)) return false;
    return peer.path === to.path || (!isAbstract(peer.path) && resolve(peer.path) === resolve(to.path));
  }
  if (peer.port !== to.port) return false;
  if (peer.host === to.host) return true;
  const [[ip, zone], [otherIp, otherZone]] = [normalize(peer.host), normalize((peerAt(local, to) as typeof to).host)];
  // An interface has both a name and an index, so only zones of one kind can be seen to differ.
  return ip === otherIp && (!zone || !otherZone || zone === otherZone || isIndex(zone) !== isIndex(otherZone));
}
