// Kernels make a message that overflows its slot only when tuned to, so the addon here is scripted.
import { failureOf, WOULD_BLOCK } from '@anyloop/core';
import { expect, test } from 'vitest';
import type { DatagramAddon } from '../src/datagrams/addon.js';
import { Batch } from '../src/datagrams/batch.js';
import { Receiver } from '../src/datagrams/receiver.js';
import type { Sockaddr } from '../src/sockaddr.js';

const COLUMNS = 5;
const LAYOUT = { START_COLUMN: 0, LENGTH_COLUMN: 1, NAME_LENGTH_COLUMN: 2, SEGMENT_COLUMN: 3, TRAFFIC_CLASS_COLUMN: 4 };

test.each(['receiveUdp', 'receiveUnix'] as const)('%s skips a truncated message, and gives the rest', (method) => {
  const truncated = failureOf('EMSGSIZE');
  const waiting = [truncated, 3, truncated, 5];
  const receiveBatch: DatagramAddon['receiveBatch'] = (_fd, _payload, _names, _slots, table, most) => {
    const lengths = waiting.splice(0, most);
    table.set(lengths.flatMap((length) => [0, length, 0, 0, -1]));
    return lengths.length || WOULD_BLOCK;
  };
  const addon = { ...LAYOUT, COLUMNS, MOST_MESSAGES: 4, NAME_SIZE: 4, receiveBatch } as DatagramAddon;
  const sockaddr = { decode: () => ({ path: '' }) } as unknown as Sockaddr;
  const lengths: number[] = [];
  const receiver = new Receiver(addon, sockaddr, new Batch(addon));
  expect(receiver[method](0, 64, (_bytes, _start, length) => lengths.push(length))).toBe(2);
  expect(lengths).toEqual([3, 5]);
});
