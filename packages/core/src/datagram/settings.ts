import type { DatagramOptions } from '../api/datagram.js';
import type { Engine } from '../engine/engine.js';
import { argumentError, unsupportedError } from '../errors.js';
import { isIpLiteral, unmapped } from '../resolve.js';
import { checkFlag, checkInteger, checkType, LARGEST_INT } from '../validate.js';
import type { Family } from './addresses.js';

/** A check may give the value to use in place of the one that it was given. */
type Rule = [check: (name: string, value: never) => unknown, needs?: 'multicast' | 'ecn' | 'bufferSizes'];

const between = (least: number, most: number) => (name: string, value: number) =>
  checkInteger(name, value, least, most);

/** Checks the name of an interface, and gives it as drivers take it. */
export function interfaceFrom(name: string, value: string): string {
  checkType(name, value, 'string');
  if (isIpLiteral(value)) return unmapped(value);
  throw argumentError('ERR_INVALID_ARG_VALUE', name, "the interface's IPv4 address, or '::%name' for IPv6", value);
}

/** The same for the address of a multicast group. */
export function groupFrom(group: string): string {
  checkType('group', group, 'string');
  if (isIpLiteral(group) && /^(2(2[4-9]|3\d)\.|ff[\da-f]{2}:)/i.test(unmapped(group))) return unmapped(group);
  throw argumentError('ERR_INVALID_ARG_VALUE', 'group', 'a multicast address, in 224.0.0.0/4 or ff00::/8', group);
}

const RULES: Record<keyof DatagramOptions, Rule> = {
  broadcast: [checkFlag, 'multicast'],
  ttl: [between(1, 255)],
  multicastTtl: [between(0, 255), 'multicast'],
  multicastLoopback: [checkFlag, 'multicast'],
  multicastInterface: [interfaceFrom, 'multicast'],
  ecn: [between(0, 3), 'ecn'],
  sendBufferSize: [between(1, LARGEST_INT), 'bufferSizes'],
  receiveBufferSize: [between(1, LARGEST_INT), 'bufferSizes'],
};

export const SETTING_NAMES: readonly string[] = Object.keys(RULES);

/** Checks the settings within `options`, and gives a copy of them alone. */
export function settingsFrom(engine: Engine, family: Family, options: DatagramOptions): DatagramOptions {
  const given = Object.entries(RULES).flatMap(([name, [check, needs]]) => {
    const value = options[name as keyof DatagramOptions];
    if (value === undefined) return [];
    const checked = check(name, value as never) ?? value;
    if (needs) engine.require(needs, 'setsockopt');
    if (family === 'path' && needs !== 'bufferSizes') throw unsupportedError('setsockopt', `${name} is only for UDP`);
    return [[name, checked]];
  });
  return Object.fromEntries(given);
}
