import { Buffer } from 'node:buffer';
import { copyBytes } from '../bytes.js';
import type { BatchCalls } from '../seam/batch-calls.js';
import type { Result } from '../seam/errno.js';
import type { Handle } from '../seam/system.js';

const MOST_CALLS = 256;
const BUFFER_SIZE = 256 * 1024;

/** From this size on, a transfer's copy costs more than batching it saves. */
export const LARGEST_BATCHED = 4 * 1024;

/** A channel, as a batch sees it. */
export interface Member {
  readonly handle: Handle;
  readonly wantsBytes: boolean;
  /** Its read has been made, and `finishRead` will follow. */
  expectBytes(): void;
  finishRead(result: Result, bytes: Uint8Array, start: number): void;
  /** Reads by itself instead. */
  receive(): void;
  finishSend(result: Result): void;
}

/** The arrays of one batched call. */
class Calls {
  readonly handles = new Int32Array(MOST_CALLS);
  readonly results = new Int32Array(MOST_CALLS);
  readonly bytes = Buffer.allocUnsafeSlow(BUFFER_SIZE);
}

/** Collects a wake-up's small reads, and a round's small sends, and makes each lot in one call. */
export class Batches {
  private readonly reads = new Calls();
  private readonly sends = new Calls();
  private ready: Member[] = [];
  private senders: Member[] = [];
  private sendBytes = 0;

  constructor(readonly calls: BatchCalls) {}

  addRead(member: Member): void {
    this.ready.push(member);
  }

  /** May finish other members' sends, to make room. */
  addSend(member: Member, bytes: Uint8Array, start: number, length: number): void {
    const { sends } = this;
    if (this.senders.length === MOST_CALLS || this.sendBytes + length > BUFFER_SIZE) this.flushSends();
    const index = this.senders.length;
    this.senders.push(member);
    sends.handles[index] = member.handle;
    sends.results[index] = length;
    copyBytes(bytes, start, length, sends.bytes, this.sendBytes);
    this.sendBytes += length;
  }

  /** Its handle is about to be closed, and the number could be another's by the time of the call. */
  withdrawSend(member: Member): void {
    const index = this.senders.indexOf(member);
    if (index >= 0) this.sends.handles[index] = -1;
  }

  flushReads(): void {
    const { ready } = this;
    if (ready.length === 0) return;
    this.ready = [];
    if (ready.length === 1) ready[0]?.receive();
    else for (let next = 0; next < ready.length; ) next = this.readFrom(ready, next);
  }

  flushSends(): void {
    const { handles, results, bytes } = this.sends;
    const members = this.senders;
    if (members.length === 0) return;
    this.senders = [];
    this.sendBytes = 0;
    this.calls.write(handles, members.length, bytes, results);
    for (let index = 0; index < members.length; index++) members[index]?.finishSend(results[index] as Result);
  }

  /** Makes one call for the members from `first` on, and gives the index of the first that is left. */
  private readFrom(ready: Member[], first: number): number {
    const { handles, results, bytes } = this.reads;
    const end = Math.min(first + MOST_CALLS, ready.length);
    for (let index = first; index < end; index++) {
      const member = ready[index] as Member;
      handles[index - first] = member.wantsBytes ? member.handle : -1;
    }
    const tried = this.calls.read(handles, end - first, bytes, results);
    // All are told before any handler runs, since a handler may use another of these sockets.
    for (let index = 0; index < tried; index++) if (handles[index] !== -1) ready[first + index]?.expectBytes();
    for (let index = 0, start = 0; index < tried; index++) {
      if (handles[index] === -1) continue;
      const result = results[index] as Result;
      ready[first + index]?.finishRead(result, bytes, start);
      if (result > 0) start += result;
    }
    return first + tried;
  }
}
