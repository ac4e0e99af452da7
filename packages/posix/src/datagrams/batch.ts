import type { DatagramAddon } from './addon.js';

/** Room for any UDP datagram. It is no power of two, so that the slots do not compete for the same cache lines. */
export const SLOT_SIZE = 67 * 1024 + 64;

/** How many of a row's columns hold this host's address. A copy of them is this driver's `LocalHost`. */
export const LOCAL_HOST_WORDS = 4;

/** The memory that one batch passes through, in either direction. Only the pages that are used become resident. */
export class Batch {
  readonly payload: Buffer;
  readonly names: Buffer;
  readonly nameView: DataView;
  readonly table: Int32Array;

  constructor(addon: DatagramAddon) {
    this.payload = Buffer.alloc(addon.MOST_MESSAGES * SLOT_SIZE);
    this.names = Buffer.alloc(addon.MOST_MESSAGES * addon.NAME_SIZE);
    this.nameView = new DataView(this.names.buffer, this.names.byteOffset, this.names.length);
    this.table = new Int32Array(addon.MOST_MESSAGES * addon.COLUMNS);
  }
}
