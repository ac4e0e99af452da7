// Where datagrams go. One peer has many spellings, and a socket takes only those of its own family.
import { resolve } from 'node:path';
import type { Address, InetAddress } from '../api/common.js';
import { systemError } from '../errors.js';
import { canonicalIp, isIpLiteral, MAPPED_PREFIX, unmapped } from '../resolve.js';
import { addressFrom } from '../validate.js';

/** The kinds of address, of which a socket speaks one. */
export type Family = 'ipv4' | 'ipv6' | 'path';

const EXPECTED: Record<Family, string> = { ipv4: 'an IPv4 address', ipv6: 'an IP address', path: 'a path' };

/** The family of a path or an IP literal. */
export function familyOf(address: Address): Family {
  if ('path' in address) return 'path';
  return address.host.includes(':') ? 'ipv6' : 'ipv4';
}

/** The best of `candidates` for a socket of `family`, spelled as that socket needs it. */
export function reachable(family: Family, candidates: readonly Address[], syscall: string): Address {
  const native = candidates.find((each) => familyOf(each) === family);
  if (native) return native;
  const [first] = candidates as [Address];
  if (family !== 'path' && 'host' in first) {
    const other = { host: family === 'ipv6' ? MAPPED_PREFIX + first.host : unmapped(first.host), port: first.port };
    if (familyOf(other) === family) return other;
  }
  throw systemError('EAFNOSUPPORT', syscall, first, `this socket can only send to ${EXPECTED[family]}`);
}

/** Whom a socket bound to `local` reaches at `remote`. The unspecified address stands for this machine. */
export function peerAt(local: Address, remote: Address): Address {
  if ('path' in remote || 'path' in local) return remote;
  const [ip, own] = [canonicalIp(remote.host), canonicalIp(local.host)];
  if (ip !== '::' && ip !== '0.0.0.0') return remote;
  const ownIpv4 = own === '0.0.0.0' || own.includes(':') ? '127.0.0.1' : own;
  return reachable(familyOf(local), [{ host: ip === '::' ? '::1' : ownIpv4, port: remote.port }], 'connect');
}

function isSamePeer(peer: Address, other: Address): boolean {
  if ('path' in peer && 'path' in other) {
    return peer.path === other.path || (!peer.path.startsWith('\0') && resolve(peer.path) === resolve(other.path));
  }
  if (!('host' in peer && 'host' in other) || peer.port !== other.port) return false;
  const zones = [peer, other].flatMap(({ host }) => host.split('%')[1] ?? []);
  // An interface has both a name and an index, so only two zones of one kind can be seen to differ.
  const zonesDiffer = new Set(zones).size > 1 && zones.filter((zone) => /^\d+$/.test(zone)).length !== 1;
  return !zonesDiffer && canonicalIp(peer.host) === canonicalIp(other.host);
}

/** A host name that has yet to be looked up. */
export interface NamedAddress extends InetAddress {
  readonly isName: true;
}

/** Checks where one socket's datagrams are to go. What it gives is never the caller's object, which may change. */
export class Destinations {
  readonly family: Family;
  /** The last IP literal that was given, and what it became. Parsing one costs more than the rest of a send. */
  private lastHost: string | undefined = undefined;
  private last: InetAddress = { host: '', port: 0 };
  /** The last address that was found to be `remote`. */
  private lastMatch: Address | undefined = undefined;

  constructor(
    private readonly local: Address,
    readonly remote: Address | undefined,
  ) {
    this.family = familyOf(local);
  }

  /** The address for the driver, which is none on a connected socket. */
  check(to: Address | undefined): Address | NamedAddress | undefined {
    const { remote } = this;
    if (to === undefined) {
      if (remote) return undefined;
      throw systemError('EDESTADDRREQ', 'send', undefined, 'give an address, or bind with `remote`');
    }
    const address = this.recall(to as InetAddress) ?? this.parse(to);
    if (remote === undefined) return address;
    if (address !== this.lastMatch && ('isName' in address || !isSamePeer(remote, peerAt(this.local, address)))) {
      throw systemError('EISCONN', 'send', remote, 'the socket is connected, and sends to that peer alone');
    }
    this.lastMatch = address;
    return undefined;
  }

  private recall(to: InetAddress): Address | undefined {
    if (this.lastHost === undefined || to?.host !== this.lastHost || 'path' in to) return undefined;
    const { port } = to;
    if (port === this.last.port) return this.last;
    if (!Number.isInteger(port) || port < 1 || port > 65_535) return undefined;
    this.last = { host: this.last.host, port };
    return this.last;
  }

  private parse(to: Address): Address | NamedAddress {
    // A peer can send from an empty path or from port 0, so neither is an argument error.
    if ((to as { path?: string } | null)?.path === '') {
      throw systemError('EDESTADDRREQ', 'send', undefined, 'a socket that is bound to no path cannot be sent to');
    }
    const address = addressFrom('to', to);
    if ('path' in address || this.family === 'path') return reachable(this.family, [address], 'send');
    if (address.port === 0) throw systemError('EINVAL', 'send', address, 'port 0 cannot be sent to');
    if (!isIpLiteral(address.host)) return { ...address, isName: true };
    this.last = reachable(this.family, [address], 'send') as InetAddress;
    this.lastHost = address.host;
    return this.last;
  }
}
