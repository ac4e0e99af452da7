import type { DatagramOptions } from '../api/datagram.js';
import type { Engine } from '../engine/engine.js';
import { argumentError, unsupportedError } from '../errors.js';
import { isIpLiteral } from '../resolve.js';
import { checkFlag, checkInteger, checkObject, checkType, LARGEST_INT } from '../validate.js';
import type { Family } from './destinations.js';

type Rule = [check: (name: string, value: never) => void, needs?: 'multicast' | 'ecn' | 'bufferSizes'];

const between = (least: number, most: number) => (name: string, value: number) =>
  checkInteger(name, value, least, most);

/** Checks the name of an interface, as `multicastInterface` takes it. */
export function checkInterface(name: string, value: string): void {
  checkType(name, value, 'string');
  if (isIpLiteral(value)) return;
  throw argumentError('ERR_INVALID_ARG_VALUE', name, "the interface's IPv4 address, or '::%name' for IPv6", value);
}

/** Checks the address of a multicast group. */
export function checkGroup(group: string): void {
  checkType('group', group, 'string');
  if (isIpLiteral(group) && /^(2(2[4-9]|3\d)\.|ff[\da-f]{2}:)/i.test(group)) return;
  throw argumentError('ERR_INVALID_ARG_VALUE', 'group', 'a multicast address, in 224.0.0.0/4 or ff00::/8', group);
}

const RULES: Record<keyof DatagramOptions, Rule> = {
  broadcast: [checkFlag, 'multicast'],
  ttl: [between(1, 255)],
  multicastTtl: [between(0, 255), 'multicast'],
  multicastLoopback: [checkFlag, 'multicast'],
  multicastInterface: [checkInterface, 'multicast'],
  ecn: [between(0, 3), 'ecn'],
  sendBufferSize: [between(1, LARGEST_INT), 'bufferSizes'],
  receiveBufferSize: [between(1, LARGEST_INT), 'bufferSizes'],
};

/** Checks the settings within `options`, and gives a copy of them alone. */
export function settingsFrom(engine: Engine, family: Family, options: DatagramOptions): DatagramOptions {
  checkObject('options', options);
  const given = Object.entries(RULES).flatMap(([name, [check, needs]]) => {
    const value = options[name as keyof DatagramOptions];
    if (value === undefined) return [];
    check(name, value as never);
    if (needs) engine.require(needs, 'setsockopt');
    if (family === 'path' && needs !== 'bufferSizes') throw unsupportedError('setsockopt', `${name} is only for UDP`);
    return [[name, value]];
  });
  return Object.fromEntries(given);
}
