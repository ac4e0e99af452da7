import type { Completion } from './completion.js';

/** Something that takes its turn among a socket's writes and then has the write side to itself. */
export interface Job {
  /** Called once, at the head of the queue. The job ends with `Writer.finishJob`. */
  run(): void;
  /** The write side has failed, before the job's turn or during it. */
  cancel(error: Error): void;
}

/** One link of a write queue: bytes, a string or a job. A withdrawn one has nothing. */
export class Entry {
  next: Entry | undefined = undefined;
  job: Job | undefined = undefined;

  constructor(
    public data: Uint8Array | string | undefined,
    /** Where they ended when they were written, against which a detached or shrunk buffer shows. */
    public end: number,
    /** Settles when the last of the adjacent entries that share it is done. */
    readonly completion: Completion | undefined,
    /** Where the bytes start that the kernel has not taken yet. */
    public start = 0,
  ) {}
}
