import { lookup as systemLookup } from 'node:dns';
import { type BlockList, isIP, isIPv6, type LookupFunction } from 'node:net';
import { type Loop, type Socket, systemError } from '@anyloop/core';

/** Where to connect, as `net.connect` takes it. */
export interface DialOptions {
  /** `localhost` by default. */
  host?: string | null;
  port?: number | string | null;
  /** A Unix socket or named pipe, instead of a host and port. */
  path?: string | null;
  localAddress?: string;
  localPort?: number;
  family?: number;
  hints?: number;
  lookup?: LookupFunction;
  /** Addresses to refuse. */
  blockList?: BlockList;
}

/** The address that the caller's own rules pick. Programs use them to keep requests away from private hosts. */
function resolveAsAsked(host: string, { lookup = systemLookup, family = 0, hints }: DialOptions): Promise<string> {
  return new Promise((resolve, reject) => {
    (lookup as LookupFunction)(host, { family, hints }, (error, found) => {
      if (error) return reject(error);
      const address = typeof found === 'string' ? found : found[0]?.address;
      if (address && isIP(address)) return resolve(address);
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
  let host = options.host || 'localhost';
  if (!isIP(host) && (options.lookup || options.family || blockList)) host = await resolveAsAsked(host, options);
  if (blockList?.check(host, isIPv6(host) ? 'ipv6' : 'ipv4')) {
    const error = systemError('EACCES', 'connect', { host, port }, 'the address is on the block list');
    throw Object.assign(error, { code: 'ERR_IP_BLOCKED' });
  }
  const local = localAddress || localPort ? { host: localAddress, port: localPort } : undefined;
  return loop.connect({ host, port, local, signal });
}
