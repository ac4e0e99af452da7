import { Buffer } from 'node:buffer';
import { currentLength } from '../../bytes.js';
import { BLOCK_SIZE, Block, type Outbox } from '../../outbox.js';
import { LARGEST_COPIED } from '../../seam/channel.js';
import { type Result, WOULD_BLOCK } from '../../seam/errno.js';
import { Entry, NO_BYTES, type WriteWait } from './entry.js';

/** An entry of this size is sent from where it is: copying it would cost more than the system call that is saved. */
const SMALLEST_UNGATHERED = 32 * 1024;
const SMALLEST_PRIVATE_BLOCK = 256;

/** A stream's unsent bytes and jobs, in order. Small writes are copied as they come, and adjacent ones share an entry. */
export class WriteQueue {
  head: Entry | undefined = undefined;
  /** How many bytes are queued. */
  size = 0;
  /**
   * The kernel is full. Writes then go to blocks of the queue's own, because each one that waited in a shared block
   * would keep all of that block alive.
   */
  congested = false;
  /** `sending`: the channel has taken bytes. `blocked`: it has taken none, and will say when to try again. */
  state: 'idle' | 'sending' | 'blocked' = 'idle';
  /** The size of the last send, and the block that its bytes were gathered in, if they were. */
  private offered = 0;
  private gatheredIn: Block | undefined = undefined;
  private tail: Entry | undefined = undefined;
  private withdrawalsUntilSweep = 0;

  constructor(private readonly outbox: Outbox) {}

  /** Queues `data`, which is `length` bytes long, and gives the entry that it went into. */
  add(data: Uint8Array | string, length: number, wait: WriteWait | undefined): Entry {
    if (this.extendTail(data, length, wait)) return this.tail as Entry;
    this.size += length;
    const isText = typeof data === 'string';
    if (length === 0 || length > (isText ? BLOCK_SIZE : LARGEST_COPIED)) {
      return this.append(new Entry(isText ? Buffer.from(data) : data, 0, length, wait));
    }
    const block = this.blockFor(length);
    const start = block.put(data, length);
    return this.append(new Entry(block.bytes, start, start + length, wait, block));
  }

  /** Queues a copy of a part of `bytes`, of at most `BLOCK_SIZE`, for which nobody waits. */
  addCopy(bytes: Uint8Array, start: number, length: number): void {
    const block = this.blockFor(length);
    block.putPart(bytes, start, length);
    this.size += length;
    this.append(new Entry(block.bytes, block.used - length, block.used, undefined, block));
  }

  /** Copies `data` to the end of the last entry, if that has the same wait and room after it. Gives whether it did. */
  extendTail(data: Uint8Array | string, length: number, wait: WriteWait | undefined): boolean {
    const { tail } = this;
    if (tail === undefined || tail.wait !== wait || length > LARGEST_COPIED) return false;
    const { block, end } = tail;
    if (block === undefined || block.used !== end || !block.hasRoomFor(length)) return false;
    block.put(data, length);
    tail.end = end + length;
    this.size += length;
    return true;
  }

  append(entry: Entry): Entry {
    if (this.tail === undefined) this.head = entry;
    else this.tail.next = entry;
    this.tail = entry;
    return entry;
  }

  /** Puts bytes ahead of the job that is at the head. */
  prepend(bytes: Uint8Array): void {
    const entry = new Entry(bytes, 0, bytes.length, undefined);
    entry.next = this.head;
    this.head = entry;
    this.size += bytes.length;
  }

  /**
   * Gives the bytes for the next send, whose result must go to `endSend`. They are the head itself, or else a copy of as
   * many entries as fit a block. `undefined` says that the head's buffer has been detached or shrunk.
   */
  startSend(): Entry | undefined {
    const head = this.head as Entry;
    const rest = head.end - head.start;
    if (head.block === undefined && currentLength(head.bytes) < head.end) return undefined;
    // A channel may put a small send off, which it can only do with bytes that no user holds.
    const maySendAlone = head.block !== undefined || rest > LARGEST_COPIED;
    const isAlone = rest >= SMALLEST_UNGATHERED || (maySendAlone && head.next === undefined);
    const length = isAlone ? rest : gatheredLength(head);
    this.state = 'sending';
    this.offered = length;
    if (maySendAlone && length === rest) return head;

    const block = this.outbox.blockFor(length);
    const copy = new Entry(block.bytes, block.used, block.used + length, undefined);
    for (let entry = head, left = length; left > 0; entry = entry.next as Entry) {
      const part = Math.min(left, entry.end - entry.start);
      block.putPart(entry.bytes, entry.start, part);
      left -= part;
    }
    this.gatheredIn = block;
    return copy;
  }

  /** Takes a channel's answer. The caller advances the queue, or deals with the failure. */
  endSend(result: Result): void {
    this.gatheredIn?.release(this.offered);
    this.gatheredIn = undefined;
    this.congested = result === WOULD_BLOCK;
    this.state = this.congested ? 'blocked' : 'idle';
  }

  /** Counts `count` bytes as sent, and resolves the writes that they finish. */
  advance(count: number): void {
    let left = count;
    this.size -= count;
    for (let entry = this.head; entry !== undefined && entry.job === undefined; entry = this.head) {
      const part = Math.min(left, entry.end - entry.start);
      if (part > 0) {
        left -= part;
        entry.start += part;
        entry.begun = true;
        entry.block?.release(part);
      }
      if (entry.start < entry.end) return;
      const { next, wait } = entry;
      this.head = next;
      if (next === undefined) this.tail = undefined;
      if (next?.wait !== wait) wait?.resolve();
    }
  }

  /** Whether some of `entry` has gone, or is in the send that is in flight. */
  hasBegun(entry: Entry): boolean {
    const inFlight = this.state === 'sending' ? this.offered : 0;
    for (let each = this.head, before = 0; each && before < inFlight; each = each.next) {
      if (each === entry) return true;
      before += each.end - each.start;
    }
    return entry.begun;
  }

  /** Empties `first` and the entries after it that belong to the same write. */
  remove(first: Entry): void {
    let entry: Entry | undefined = first;
    do {
      this.size -= entry.end - entry.start;
      entry.bytes = NO_BYTES;
      entry.start = entry.end = 0;
      entry.job = undefined;
      entry = entry.next;
    } while (first.wait && entry?.wait === first.wait);
    if (--this.withdrawalsUntilSweep <= 0) this.sweep();
  }

  /** Rejects all that is queued. */
  clear(error: Error): void {
    let entry = this.head;
    this.head = this.tail = undefined;
    this.size = 0;
    for (; entry; entry = entry.next) {
      entry.wait?.reject(error);
      entry.job?.cancel(error);
    }
  }

  private blockFor(length: number): Block {
    return this.congested ? this.privateBlockFor(length) : this.outbox.blockFor(length);
  }

  /** Blocks grow with the queue, so that few are made and little of them lies unused. */
  private privateBlockFor(length: number): Block {
    const last = this.tail?.block;
    if (last && last.outbox === undefined && last.hasRoomFor(length)) return last;
    return new Block(Math.max(length, Math.min(this.size, BLOCK_SIZE), SMALLEST_PRIVATE_BLOCK));
  }

  /** Unlinks withdrawn entries, which would pile up behind a stalled peer. It runs rarely enough to stay linear. */
  private sweep(): void {
    let kept = this.head as Entry;
    let count = 0;
    for (let entry = kept.next; entry; entry = entry.next) {
      if (entry.start === entry.end && entry.job === undefined && entry.wait?.settled !== false) continue;
      kept.next = entry;
      kept = entry;
      count++;
    }
    kept.next = undefined;
    this.tail = kept;
    this.withdrawalsUntilSweep = count >> 1;
  }
}

/** How many bytes from `head` on make one send. The start of a large body goes with the header before it. */
function gatheredLength(head: Entry): number {
  let length = 0;
  for (let entry: Entry | undefined = head; entry && !entry.job && length < BLOCK_SIZE; entry = entry.next) {
    if (entry.block === undefined && currentLength(entry.bytes) < entry.end) break;
    const rest = entry.end - entry.start;
    if (rest >= SMALLEST_UNGATHERED) return Math.min(length + LARGEST_COPIED, BLOCK_SIZE);
    length += rest;
  }
  return Math.min(length, BLOCK_SIZE);
}
