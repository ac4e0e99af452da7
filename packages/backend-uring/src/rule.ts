import type { Ring } from './ring.js';

/** How many reads in a row must speak for a change before a stream enters or leaves the ring. */
const READS_TO_MOVE = 16;
/** From this size on, a send's own work outweighs the system call that the ring would save. */
const SMALLEST_DIRECT_SEND = 8 * 1024;
/** A round with more small sends than this is worth a submission, even if no stream receives through the ring. */
const MOST_DIRECT_SENDS = 16;
/** How many bytes the ring may have delivered, on one loop, to streams that had asked it to stop. */
const MOST_SURPLUS = 8 * 1024 * 1024;

/** What the rule remembers of each stream. Start the numbers at 0. */
export interface RuledStream {
  /** The loop's count of reads when this stream last had one. */
  lastReadAt: number;
  /** How many of its reads in a row have spoken against where it is. */
  dissent: number;
  /** How many bytes it keeps that the ring delivered after it had asked to stop. */
  surplus: number;
}

/**
 * The one rule for when a stream uses the ring. The ring saves system calls by batching, and costs a copy and a
 * cancellation. So it suits a stream that lasts, whose messages fit one buffer, and that has others to be batched with.
 */
export class RingRule {
  private reads = 0;
  private sendsInRound = 0;
  private surplus = 0;

  /** An `eager` rule puts every stream on the ring at once, which is for tests. */
  constructor(
    readonly ring: Ring,
    private readonly bufferSize: number,
    private readonly eager: boolean,
  ) {}

  /** Notes a read of `length` bytes, and gives whether the stream should be on the ring from now on. */
  wantsRing(stream: RuledStream, length: number, isOnRing: boolean): boolean {
    const hasCompany = stream.lastReadAt !== this.reads;
    // It wraps around so that V8 can always keep it as a small integer.
    this.reads = (this.reads + 1) & 0x3fff_ffff;
    stream.lastReadAt = this.reads;
    const isBarred = length >= this.bufferSize || this.surplus > MOST_SURPLUS;
    stream.dissent = isBarred || hasCompany === isOnRing ? 0 : stream.dissent + 1;
    if (isBarred || this.eager) return !isBarred;
    if (stream.dissent < READS_TO_MOVE) return isOnRing;
    stream.dissent = 0;
    return !isOnRing;
  }

  /** Notes a send of `length` bytes, and gives whether it should go through the ring. */
  sendsOnRing(length: number, isOnRing: boolean): boolean {
    return length < SMALLEST_DIRECT_SEND && (isOnRing || ++this.sendsInRound > MOST_DIRECT_SENDS || this.eager);
  }

  roundEnded(): void {
    this.sendsInRound = 0;
  }

  /**
   * One multishot receive can fill every buffer before its cancellation takes effect, and its stream must keep all of
   * that. So that many flooding peers cannot multiply this, all streams leave the ring while they keep too much.
   */
  addSurplus(stream: RuledStream, length: number): void {
    const wasWithinBound = this.surplus <= MOST_SURPLUS;
    stream.surplus += length;
    this.surplus += length;
    if (wasWithinBound && this.surplus > MOST_SURPLUS) this.ring.evictAll();
  }

  /** The stream's owner has consumed what it had kept, or has closed it. */
  forgetSurplus(stream: RuledStream): void {
    this.surplus -= stream.surplus;
    stream.surplus = 0;
  }
}
