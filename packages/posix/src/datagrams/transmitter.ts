import { type Address, failureOf, type Handle, type OutgoingDatagram, type Result } from '@anyloop/core';
import type { Sockaddr } from '../sockaddr.js';
import type { DatagramAddon } from './addon.js';
import { type Batch, LOCAL_HOST_WORDS } from './batch.js';

/** The kernel's limits on one segmented message. */
const MOST_SEGMENTS = 64;
const LARGEST_MESSAGE = 65_507;
/** A batch ends once it has this many bytes, so that it stays in the cache and is cheap to pack again. */
const ENOUGH_BYTES = 256 * 1024;

const TOO_LONG = failureOf('EMSGSIZE');
/** What segmenting fails with on a device without checksum offload. */
const NO_OFFLOAD = failureOf('EIO');
/** What it fails with when a segment would have to be fragmented. */
const SEGMENT_REFUSALS = [failureOf('EINVAL'), TOO_LONG, NO_OFFLOAD];
/** What sending from an address fails with if it is a broadcast or multicast one, or no longer this host's. */
const SOURCE_REFUSALS = ['EINVAL', 'EADDRNOTAVAIL', 'ENETUNREACH'].map(failureOf);

/** What has been learned of a socket's paths. */
export interface Segmenting {
  /** The longest datagrams to send as segments of one message; 0 for none. */
  longestSegment: number;
}

function isSamePeer(a: Address | undefined, b: Address | undefined): boolean {
  if (a === b) return true;
  return a !== undefined && b !== undefined && 'host' in a && 'host' in b && a.port === b.port && a.host === b.host;
}

/** Sends batches. A run of equal datagrams to one peer goes through the kernel as one segmented message (GSO). */
export class Transmitter {
  /** By message: how many datagrams it and those before it hold. */
  private readonly totals: Int32Array;
  /** The last IP host that was encoded, and its `sockaddr`. */
  private lastHost = '';
  private lastName = new Uint8Array(0);

  constructor(
    private readonly addon: DatagramAddon,
    private readonly sockaddr: Sockaddr,
    private readonly batch: Batch,
  ) {
    this.totals = new Int32Array(addon.MOST_MESSAGES);
  }

  send(fd: Handle, socket: Segmenting, datagrams: readonly OutgoingDatagram[], first: number): Result {
    let sent = this.attempt(fd, datagrams, first, socket.longestSegment);
    if (sent > 0) return sent;

    const segment = this.batch.table[this.addon.SEGMENT_COLUMN] as number;
    if (segment > 0 && SEGMENT_REFUSALS.includes(sent)) {
      const longest = sent === NO_OFFLOAD ? 0 : segment - 1;
      sent = this.attempt(fd, datagrams, first, 0);
      if (sent > 0) socket.longestSegment = longest;
    }
    const { bytes, to, source } = datagrams[first] as OutgoingDatagram;
    return source && SOURCE_REFUSALS.includes(sent) ? this.attempt(fd, [{ bytes, to }], 0, 0) : sent;
  }

  private attempt(fd: Handle, datagrams: readonly OutgoingDatagram[], first: number, longestSegment: number): Result {
    const { payload, names, table } = this.batch;
    const messages = this.pack(datagrams, first, longestSegment);
    const sent = messages < 0 ? messages : this.addon.sendBatch(fd, payload, names, table, messages);
    return sent > 0 ? (this.totals[sent - 1] as number) : sent;
  }

  /** Fills the batch, and gives the number of messages, or why the first datagram cannot be one. */
  private pack(datagrams: readonly OutgoingDatagram[], first: number, longestSegment: number): Result {
    const { COLUMNS, START_COLUMN, LENGTH_COLUMN, NAME_LENGTH_COLUMN, SEGMENT_COLUMN, MOST_MESSAGES } = this.addon;
    const { payload, table } = this.batch;
    let messages = 0;
    let used = 0;
    for (let next = first; next < datagrams.length && messages < MOST_MESSAGES && used < ENOUGH_BYTES; messages++) {
      const { bytes, to, source } = datagrams[next] as OutgoingDatagram;
      const nameLength = bytes.length > payload.length - used ? TOO_LONG : this.putName(messages, to);
      if (nameLength < 0) return messages || nameLength;
      const count = bytes.length <= longestSegment ? segmentsFrom(datagrams, next) : 1;
      const start = used;
      for (const end = next + count; next < end; next++) {
        const part = (datagrams[next] as OutgoingDatagram).bytes;
        if (part.length > 0) payload.set(part, used);
        used += part.length;
      }
      const row = messages * COLUMNS;
      table[row + START_COLUMN] = start;
      table[row + LENGTH_COLUMN] = used - start;
      table[row + NAME_LENGTH_COLUMN] = nameLength;
      table[row + SEGMENT_COLUMN] = count > 1 ? bytes.length : 0;
      // A connected socket has only one address to send from, and macOS disconnects it if a send names that.
      const from = to && (source as Int32Array | undefined);
      for (let word = 0; word < LOCAL_HOST_WORDS; word++) {
        table[row + this.addon.LOCAL_HOST_COLUMN + word] = from?.[word] ?? 0;
      }
      this.totals[messages] = next - first;
    }
    return messages;
  }

  /** Gives the length of the name. */
  private putName(message: number, to: Address | undefined): Result {
    if (to === undefined) return 0;
    const { sockaddr, addon } = this;
    const { names, nameView } = this.batch;
    const start = message * addon.NAME_SIZE;
    if (!('host' in to) || to.host !== this.lastHost) {
      const length = sockaddr.encode(to);
      if (length < 0) return length;
      if (length !== this.lastName.length) this.lastName = new Uint8Array(length);
      for (let at = 0; at < length; at++) this.lastName[at] = sockaddr.bytes[at] as number;
      this.lastHost = 'host' in to ? to.host : '';
    }
    names.set(this.lastName, start);
    if ('port' in to) nameView.setUint16(start + addon.PORT_OFFSET, to.port);
    return this.lastName.length;
  }
}

/** How many datagrams from `first` on can be one message: all as long as the first, but for a shorter last one. */
function segmentsFrom(datagrams: readonly OutgoingDatagram[], first: number): number {
  const { bytes, to, source } = datagrams[first] as OutgoingDatagram;
  const size = bytes.length;
  const most = Math.min(datagrams.length - first, MOST_SEGMENTS, Math.floor(LARGEST_MESSAGE / size));
  let count = 1;
  while (count < most) {
    const next = datagrams[first + count] as OutgoingDatagram;
    const { length } = next.bytes;
    if (length === 0 || length > size || next.source !== source || !isSamePeer(to, next.to)) break;
    count++;
    if (length < size) break;
  }
  return count;
}
