import type { LoopResource } from '../../engine/resource.js';
import { handled, needsNoHandler, Wait } from '../../engine/wait.js';
import type { Block } from '../../outbox.js';

/** The outcome of one or more entries of a write queue. Writes need not be awaited, unless they fail by no peer's doing. */
export class WriteWait<T = void, Owner extends LoopResource = LoopResource> extends Wait<T, Owner> {
  override reject(error: unknown): void {
    if (!this.settled && needsNoHandler(error)) handled(this.promise);
    super.reject(error);
  }
}

/** Something that takes its turn among a socket's writes and then has the write side to itself. */
export interface Job {
  /** It finishes at once and sends nothing, so it need not wait for the room that a withdrawn write wanted. */
  readonly needsNoRoom?: boolean;
  /** Does what it can without waiting, and gives whether it is finished. If not, every later flush calls it again. */
  run(): boolean;
  /** The write side has failed, before the job's turn or during it. */
  cancel(error: Error): void;
}

export const NO_BYTES: Uint8Array = new Uint8Array(0);

/** One link of a write queue: a range of bytes, or a job. A withdrawn one has neither. */
export class Entry {
  next: Entry | undefined = undefined;
  job: Job | undefined = undefined;
  /** Some of it has gone, so it can no longer be withdrawn. */
  begun = false;

  constructor(
    public bytes: Uint8Array,
    /** Where the bytes start that the kernel has not taken yet. */
    public start: number,
    public end: number,
    /** Settles when the last of the adjacent entries that share it is done. */
    readonly wait: WriteWait | undefined,
    /** The block that `bytes` belong to, unless they are the caller's. */
    readonly block?: Block,
  ) {}
}
