import type { Address, InetAddress } from '../api/common.js';
import type { Engine } from '../engine/engine.js';
import { systemError } from '../errors.js';
import { isIpLiteral, resolveName } from '../resolve.js';
import { addressFrom } from '../validate.js';
import { isSamePeer } from './peer.js';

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
  if (family === 'ipv6' && 'host' in first) return { host: `::ffff:${first.host}`, port: first.port };
  throw systemError('EAFNOSUPPORT', syscall, first, `this socket can only send to ${EXPECTED[family]}`);
}

/** Checks where a socket's datagrams are to go. What it gives is never the caller's object, which may change. */
export class Destinations {
  /** The last IP literal that was accepted, and what it became. */
  private lastHost: string | undefined = undefined;
  private last: InetAddress = { host: '', port: 0 };
  private readonly lookups = new Map<string, Promise<InetAddress[]>>();
  private readonly family: Family;
  /** The last address that was found to be `remote`. */
  private lastMatch: Address | undefined = undefined;

  constructor(
    private readonly engine: Engine,
    private readonly local: Address,
    readonly remote: Address | undefined,
  ) {
    this.family = familyOf(local);
  }

  /** The address for the driver, which is none on a connected socket. For a host name it is a promise. */
  check(to: Address | undefined): Address | undefined | Promise<Address> {
    if (to === undefined) {
      if (this.remote) return undefined;
      throw systemError('EDESTADDRREQ', 'send', undefined, 'give an address, or bind with `remote`');
    }
    const address = this.recall(to as InetAddress) ?? this.parse(to);
    if (this.remote === undefined) return address;
    // So that a handler can answer its `from` on any socket.
    if (!(address instanceof Promise) && (address === this.lastMatch || isSamePeer(this.local, this.remote, address))) {
      this.lastMatch = address;
      return undefined;
    }
    throw systemError('EISCONN', 'send', this.remote, 'the socket is connected, and sends to that peer alone');
  }

  private recall(to: InetAddress): Address | undefined {
    if (this.lastHost === undefined || to?.host !== this.lastHost || 'path' in to) return undefined;
    const { port } = to;
    if (port === this.last.port) return this.last;
    if (!Number.isInteger(port) || port < 1 || port > 65_535) return undefined;
    this.last = { host: this.last.host, port };
    return this.last;
  }

  private parse(to: Address): Address | Promise<Address> {
    // A peer can bring about either of these, by sending from such an address, so they are not argument errors.
    if ((to as { path?: string } | null)?.path === '') {
      throw systemError('EDESTADDRREQ', 'send', undefined, 'a socket that is bound to no path cannot be sent to');
    }
    const address = addressFrom('to', to);
    if ('path' in address || this.family === 'path') return reachable(this.family, [address], 'send');
    if (address.port === 0) throw systemError('EINVAL', 'send', address, 'port 0 cannot be sent to');

    if (!isIpLiteral(address.host)) return this.lookUp(address);
    this.last = reachable(this.family, [address], 'send') as InetAddress;
    this.lastHost = address.host;
    return this.last;
  }

  /** Sends to one name share a lookup, which keeps them in order. */
  private lookUp(address: InetAddress): Promise<Address> {
    const { host, port } = address;
    const lookup = this.lookups.get(host) ?? resolveName(this.engine, address).finally(() => this.lookups.delete(host));
    this.lookups.set(host, lookup);
    const found = lookup.then((addresses) => ({ ...reachable(this.family, addresses, 'send'), port }));
    // A caller that cannot wait drops it.
    found.catch(() => {});
    return found;
  }
}
