import type { DatagramSink, Handle, InetAddress, Result, Sender } from '@anyloop/core';
import type { Sockaddr } from '../sockaddr.js';
import type { DatagramAddon } from './addon.js';
import { type Batch, LOCAL_HOST_WORDS, SLOT_SIZE } from './batch.js';
import { canReplyFrom } from './reply-sources.js';

const ECN_BITS = 3;

/** Receives batches, and splits what the kernel has coalesced (GRO) into its datagrams again. */
export class Receiver {
  private readonly slots: Int32Array;
  /** A Unix datagram can be megabytes long, so it gets the whole payload to itself. */
  private readonly wholeSlot: Int32Array;
  /** The last IP sender's `sockaddr` and host. Writing a host out costs more than the rest of a datagram does. */
  private readonly lastName: Int32Array;
  private lastHost = '';
  private lastAsked: Int32Array | undefined = undefined;

  constructor(
    private readonly addon: DatagramAddon,
    private readonly sockaddr: Sockaddr,
    private readonly batch: Batch,
  ) {
    this.slots = this.slotsOf(addon.MOST_MESSAGES, SLOT_SIZE);
    this.wholeSlot = this.slotsOf(1, batch.payload.length);
    this.lastName = new Int32Array(addon.NAME_SIZE / 4);
  }

  receiveUdp(fd: Handle, limit: number, sink: DatagramSink): Result {
    return this.receive(fd, this.slots, Math.min(limit, this.addon.MOST_MESSAGES), sink);
  }

  receiveUnix(fd: Handle, limit: number, sink: DatagramSink): Result {
    let count = 0;
    for (let tries = 0; tries < limit; tries++) {
      const result = this.receive(fd, this.wholeSlot, 1, sink);
      if (result < 0) return count || result;
      count += result;
    }
    return count;
  }

  private receive(fd: Handle, slots: Int32Array, most: number, sink: DatagramSink): Result {
    const { addon } = this;
    const { COLUMNS, START_COLUMN, LENGTH_COLUMN, NAME_LENGTH_COLUMN, SEGMENT_COLUMN, TRAFFIC_CLASS_COLUMN } = addon;
    const { payload, names, table } = this.batch;
    const messages = addon.receiveBatch(fd, payload, names, slots, table, most);
    let datagrams = 0;
    for (let index = 0, row = 0; index < messages; index++, row += COLUMNS) {
      let start = table[row + START_COLUMN] as number;
      const length = table[row + LENGTH_COLUMN] as number;
      // It was too long for its slot. A part must not pass for the whole, and its sender must not end the receiving.
      if (length < 0) continue;
      const end = start + length;
      const segment = table[row + SEGMENT_COLUMN] || length;
      const trafficClass = table[row + TRAFFIC_CLASS_COLUMN] as number;
      const asked = this.askedAt(row + addon.LOCAL_HOST_COLUMN);
      do {
        const from = this.senderOf(index, table[row + NAME_LENGTH_COLUMN] as number);
        sink(
          payload,
          start,
          Math.min(segment, end - start),
          trafficClass < 0 ? from : withEcn(from, trafficClass),
          asked,
        );
        datagrams++;
        start += segment;
      } while (start < end);
    }
    return messages < 0 ? messages : datagrams;
  }

  /** The local address that a message came to, if the kernel told. It is one object for as long as it stays the same. */
  private askedAt(start: number): Int32Array | undefined {
    const { table } = this.batch;
    let changes = 0;
    for (let word = 0; word < LOCAL_HOST_WORDS; word++) {
      changes |= (table[start + word] as number) ^ (this.lastAsked?.[word] ?? 0);
    }
    if (changes !== 0) {
      const words = table.slice(start, start + LOCAL_HOST_WORDS);
      this.lastAsked = words.some(Boolean) && canReplyFrom(words) ? words : undefined;
    }
    return this.lastAsked;
  }

  private senderOf(index: number, length: number): Sender {
    const { lastName, sockaddr } = this;
    const { NAME_SIZE, PORT_OFFSET } = this.addon;
    const { names, nameView } = this.batch;
    const start = index * NAME_SIZE;
    if (length === 0 || !sockaddr.isInet(names, start)) return sockaddr.decode(names, start, length);

    // The first word holds the port, and a family that the length tells too.
    let changes = length ^ (lastName[0] as number);
    lastName[0] = length;
    for (let word = 1; word < length >> 2; word++) {
      const value = nameView.getInt32(start + 4 * word, true);
      changes |= value ^ (lastName[word] as number);
      lastName[word] = value;
    }
    if (changes !== 0) this.lastHost = (sockaddr.decode(names, start, length) as InetAddress).host;
    return { host: this.lastHost, port: nameView.getUint16(start + PORT_OFFSET) };
  }

  private slotsOf(count: number, size: number): Int32Array {
    const { COLUMNS, START_COLUMN, LENGTH_COLUMN, NAME_LENGTH_COLUMN, NAME_SIZE } = this.addon;
    const slots = new Int32Array(count * COLUMNS);
    for (let index = 0; index < count; index++) {
      slots[index * COLUMNS + START_COLUMN] = index * size;
      slots[index * COLUMNS + LENGTH_COLUMN] = size;
      slots[index * COLUMNS + NAME_LENGTH_COLUMN] = NAME_SIZE;
    }
    return slots;
  }
}

function withEcn(from: Sender, trafficClass: number): Sender {
  return Object.assign(from, { ecn: trafficClass & ECN_BITS });
}
