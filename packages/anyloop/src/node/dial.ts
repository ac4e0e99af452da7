import { lookup as systemLookup } from 'node:dns';
import { type BlockList, getDefaultAutoSelectFamilyAttemptTimeout, isIP, isIPv6, type LookupFunction } from 'node:net';
import { type Loop, type Socket, systemError } from '@anyloop/core';

/** Where to connect, as `net.connect` takes it. */
export interface DialOptions {
  /** `localhost` by default. */
  host?: string | null | undefined;
  port?: number | string | null | undefined;
  /** A Unix socket or named pipe, instead of a host and port. */
  path?: string | null | undefined;
  localAddress?: string | undefined;
  localPort?: number | undefined;
  family?: number | undefined;
  hints?: number | undefined;
  lookup?: LookupFunction | undefined;
  /** Addresses to refuse. */
  blockList?: BlockList | undefined;
}

/** The addresses that the caller's own rules pick. Programs use them to keep requests away from private hosts. */
function resolveAsAsked(host: string, { lookup = systemLookup, family = 0, hints }: DialOptions): Promise<string[]> {
  return new Promise((resolve, reject) => {
    (lookup as LookupFunction)(host, { family, hints, all: true }, (error, found) => {
      if (error) return reject(error);
      const addresses = (Array.isArray(found) ? found.map(({ address }) => address) : [found]).filter(isIP);
      if (addresses.length > 0) return resolve(addresses);
      const message = `"lookup" gave no IP address for ${host}`;
      reject(Object.assign(new TypeError(message), { code: 'ERR_INVALID_IP_ADDRESS' }));
    });
  });
}

/** `loop.connect` with the options of `net.connect`. */
export async function dial(loop: Loop, options: DialOptions, signal: AbortSignal): Promise<Socket> {
  if (options.path) return loop.connect({ path: options.path, signal });
  const { localAddress, localPort, blockList } = options;
  const port = Number(options.port);
  const name = options.host || 'localhost';
  const hasRules = !isIP(name) && (options.lookup || options.family || blockList);
  const hosts = hasRules ? await resolveAsAsked(name, options) : [name];
  const local = localAddress || localPort ? { host: localAddress, port: localPort } : undefined;
  let failure: unknown;
  for (const [index, host] of hosts.entries()) {
    // As in node:net, only the last address may take as long as it likes.
    const timeout = index < hosts.length - 1 ? getDefaultAutoSelectFamilyAttemptTimeout() : undefined;
    try {
      if (blockList?.check(host, isIPv6(host) ? 'ipv6' : 'ipv4')) throw blockedError(host, port);
      return await loop.connect({ host, port, local, signal, timeout });
    } catch (error) {
      failure = error;
    }
  }
  throw failure;
}

function blockedError(host: string, port: number): Error {
  const error = systemError('EACCES', 'connect', { host, port }, 'the address is on the block list');
  return Object.assign(error, { code: 'ERR_IP_BLOCKED' });
}
