// How many bytes of a TCP socket its peer has not acknowledged. Node has no call for that, but Linux lists it for every
// socket in /proc. That table takes a millisecond or more to read, so it is read rarely, and shared by all sockets.
import { fstatSync, readFileSync } from 'node:fs';
import type { Socket } from 'node:net';
import { failureOf, monotonicNow, type Result } from '@anyloop/core';
import { attempt } from '../failures.js';

const UNKNOWN = failureOf('ENOTSUP');
/** A peer's kernel takes this much even if its program reads nothing, so the table is not worth reading for it. */
const FEW_BYTES = 64 * 1024;
/** After reading the table, it is left alone for this many times as long as that took. */
const RESTING_FACTOR = 50;
/**
 * Captures `tx_queue` and the inode. It skips rows whose inode is 0, which have no socket any more, and rows whose
 * retransmission timeout, three columns later, is 0. Those come from gVisor, which shows every queue as empty.
 */
const ROW = / ([0-9A-F]{8}):[0-9A-F]{8} \S+ \S+ +\d+ +\d+ ([1-9]\d*) \d+ \S+ [1-9]/g;

/** Send queues in bytes, by inode. */
const table = new Map<number, number>();
let readings = 0;
/** Deno would stop to ask its user for permission to read /proc. */
let nextReading = process.platform === 'linux' && !process.versions.deno ? 0 : Infinity;

function refreshTable(): void {
  const start = monotonicNow();
  if (start < nextReading) return;
  table.clear();
  readings++;
  for (const file of ['/proc/net/tcp', '/proc/net/tcp6']) {
    attempt(() => {
      for (const [, queued = '', inode] of readFileSync(file, 'latin1').matchAll(ROW)) {
        table.set(Number(inode), Number.parseInt(queued, 16));
      }
    });
  }
  nextReading = start + (monotonicNow() - start) * RESTING_FACTOR;
}

/** One socket's send queue, as far as the table has shown it. */
export class SendQueue {
  readonly #socket: Socket;
  #inode: number | undefined;
  /** What the kernel had been given at the last question, and the last reading that may not include all of it. */
  #written = 0;
  #outdatedReading = 0;
  /** What the table last said, and what has been written since. */
  #listed = 0;
  #writtenSince = 0;

  constructor(socket: Socket) {
    this.#socket = socket;
  }

  /** As `Channel.unacknowledged`. Between two readings of the table, the answer is the most that it can be. */
  size(): Result {
    const socket = this.#socket;
    if (socket.destroyed || nextReading === Infinity) return UNKNOWN;
    const written = socket.bytesWritten - socket.writableLength;
    if (written !== this.#written) this.#outdatedReading = readings;
    this.#writtenSince += written - this.#written;
    this.#written = written;
    if (this.#listed === 0 && this.#writtenSince <= FEW_BYTES) return this.#writtenSince === 0 ? 0 : UNKNOWN;

    refreshTable();
    if (readings === this.#outdatedReading) return this.#listed + this.#writtenSince;
    const listed = table.get(this.#findInode());
    // A row can be missed when others come and go during the reading.
    if (listed === undefined) return this.#listed > 0 ? this.#listed + this.#writtenSince : UNKNOWN;
    this.#listed = listed;
    this.#writtenSince = 0;
    return listed;
  }

  #findInode(): number {
    attempt(() => {
      this.#inode ??= fstatSync((this.#socket as unknown as { _handle: { fd: number } })._handle.fd).ino;
    });
    return this.#inode ?? 0;
  }
}
