import type { CodedError } from '../../api/common.js';

/**
 * How reading ended: the peer finished, the program closed the socket, the stream was dropped by a reset or behind the
 * reader's back, or something broke.
 */
export type ReadOutcome = 'end' | 'closed' | 'cut off' | CodedError;

/** Whoever has the stream's next bytes coming. A socket has one at a time. */
export interface Consumer {
  readonly syscall: string;
  /** Where the bytes go. Without a buffer they come as chunks. */
  readonly buffer?: Uint8Array;
  /** It wants nothing for now, and calls `Reader.resume` when it does again. */
  readonly paused?: boolean;
  /** Gets the count put into `buffer`, or else a chunk. */
  take?(delivery: number | Buffer): void;
  /** In place of `take`: helps itself to frames from the inbox, and gives whether it now waits for more bytes. */
  pull?(): boolean;
  /** Nothing more will come. The reader has let go of it already. */
  conclude(outcome: ReadOutcome): void;
}
