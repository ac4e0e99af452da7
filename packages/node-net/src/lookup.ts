import type { LookupAddress, LookupOptions } from 'node:dns';
import { isIP, type LookupFunction } from 'node:net';
import { addressesOf, type Loop, nextTick } from '@anyloop/core';

/** A function like `dns.lookup`, which asks `loop`. */
export function lookupOn(loop: Loop): LookupFunction {
  async function find(hostname: string, options: LookupOptions): Promise<[LookupAddress, ...LookupAddress[]]> {
    const wanted = Number(String(options.family ?? 0).replace('IPv', ''));
    const addresses = isIP(hostname) ? [hostname] : await addressesOf(loop, hostname);
    const [first, ...others] = addresses
      .map((address) => ({ address, family: isIP(address) }))
      .filter(({ address, family }) => !wanted || family === wanted || address === hostname);
    if (first) return [first, ...others];
    const details = { code: 'ENOTFOUND', syscall: 'getaddrinfo', hostname };
    throw Object.assign(new Error(`getaddrinfo ENOTFOUND ${hostname}`), details);
  }

  return (hostname, options, callback) => {
    find(hostname, options).then(
      (found) =>
        nextTick(() => (options.all ? callback(null, found) : callback(null, found[0].address, found[0].family))),
      (error) => nextTick(() => (callback as (error: Error) => void)(error)),
    );
  };
}
