import { Buffer } from 'node:buffer';
import type { BatchCalls } from '../seam/batch-calls.js';
import type { Result } from '../seam/errno.js';
import type { Handle, System } from '../seam/system.js';
import type { LoneReader, Readable } from './lone-reader.js';

const MOST_CALLS = 256;
const READ_BUFFER_SIZE = 256 * 1024;

/** From this size on, a transfer's own work outweighs what grouping it saves. */
export const SMALLEST_UNGROUPED = 4 * 1024;

/** A channel, as a group sees it. */
export interface GroupMember extends Readable {
  readonly handle: Handle;
  readonly isReceiving: boolean;
  /** Its read has been made, and `finishRead` will follow. */
  expectRead(): void;
  finishRead(result: Result, bytes: Uint8Array, start: number): void;
  finishSend(result: Result): void;
}

/** A send that waits for the end of the round. Its bytes stay where the loop put them. */
interface Send {
  member: GroupMember | undefined;
  readonly bytes: Uint8Array;
  readonly start: number;
  readonly length: number;
}

/** The arrays of a grouped call. Reads and sends each have theirs, since a handler may flush sends by exiting. */
class Arguments {
  readonly handles = new Int32Array(MOST_CALLS);
  readonly results = new Int32Array(MOST_CALLS);
}

/** Collects a wake-up's small reads, and a round's small sends, and makes each lot in one native call. */
export class GroupedCalls {
  private readonly forReads = new Arguments();
  private readonly forSends = new Arguments();
  private readonly readBuffer = Buffer.allocUnsafeSlow(READ_BUFFER_SIZE);
  private readers: GroupMember[] = [];
  private sends: Send[] = [];

  constructor(
    readonly calls: BatchCalls,
    private readonly system: System,
    private readonly lone: LoneReader,
  ) {}

  addRead(member: GroupMember): void {
    this.readers.push(member);
  }

  addSend(member: GroupMember, bytes: Uint8Array, start: number, length: number): void {
    this.sends.push({ member, bytes, start, length });
  }

  /** Its handle is about to be closed, and the number could be another's by the time of the call. */
  withdrawSend(member: GroupMember): void {
    const send = this.sends.findLast((each) => each.member === member);
    if (send) send.member = undefined;
  }

  flushReads(): void {
    const { readers } = this;
    if (readers.length === 0) return;
    this.readers = [];
    if (readers.length > 1) {
      for (let next = 0; next < readers.length; ) next = this.readFrom(readers, next);
      return;
    }
    const only = readers[0] as GroupMember;
    this.lone.note(only);
    only.readOnce();
  }

  flushSends(): void {
    const { sends } = this;
    if (sends.length === 0) return;
    for (let next = 0; next < sends.length; ) next = this.sendFrom(sends, next);
    this.sends = [];
  }

  /** Makes one call for the members from `first` on, and gives the index of the first that is left. */
  private readFrom(readers: GroupMember[], first: number): number {
    const { handles, results } = this.forReads;
    const bytes = this.readBuffer;
    const end = Math.min(first + MOST_CALLS, readers.length);
    for (let index = first; index < end; index++) {
      const member = readers[index] as GroupMember;
      handles[index - first] = member.isReceiving ? member.handle : -1;
    }
    const tried = this.calls.read(handles, end - first, bytes, results);
    // All are told before any handler runs, since a handler may use another of these sockets.
    for (let index = 0; index < tried; index++) if (handles[index] !== -1) readers[first + index]?.expectRead();
    for (let index = 0, start = 0; index < tried; index++) {
      if (handles[index] === -1) continue;
      const result = results[index] as Result;
      readers[first + index]?.finishRead(result, bytes, start);
      if (result > 0) start += result;
    }
    return first + tried;
  }

  /** The same for the sends from `first` on whose bytes follow each other, as those of one round mostly do. */
  private sendFrom(sends: Send[], first: number): number {
    const { handles, results } = this.forSends;
    const { bytes, start } = sends[first] as Send;
    let count = 0;
    let end = start;
    for (; count < MOST_CALLS && first + count < sends.length; count++) {
      const send = sends[first + count] as Send;
      if (send.bytes !== bytes || send.start !== end) break;
      handles[count] = send.member?.handle ?? -1;
      results[count] = send.length;
      end += send.length;
    }
    if (count > 1) this.calls.write(handles, count, start === 0 ? bytes : bytes.subarray(start), results);
    else if (handles[0] !== -1) results[0] = this.system.write(handles[0] as Handle, bytes, start, end - start);
    for (let index = 0; index < count; index++) sends[first + index]?.member?.finishSend(results[index] as Result);
    return first + count;
  }
}
