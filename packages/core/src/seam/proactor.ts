import type { Failure, Result } from './errno.js';
import type { Handle, StreamKind } from './system.js';

/** What `Channel.send` returns when it has copied bytes to send and `ChannelEvents.sent` will say how many went. */
export const IN_FLIGHT = 0;

/** Where a channel's completions go. Call these from a batch or from `Driver.flush`, never from a `Channel` method. */
export interface ChannelEvents {
  /** The buffer of the read that waits, if any. It may be filled, right before `received` is called with it. */
  waitingBuffer(): Uint8Array | undefined;
  /** The stream's next bytes, at least one. They are lent only for the call. */
  received(bytes: Uint8Array, start: number, length: number): void;
  /** Receiving is over: 0 for the end of the stream, or why it failed. */
  receiveEnded(result: Failure | 0): void;
  /** After `stopReceiving` gave `false`: nothing more is on its way. Not called if `receiveEnded` is. */
  receiveStopped(): void;
  /** Answers a `send` that did not finish at once: how many of its bytes went, which may be none, or a failure. */
  sent(result: Result): void;
  /** Answers `close`, and alone may be called from within it: the handle is closed, and no event follows. */
  released(): void;
}

/** Completion I/O on one stream. */
export interface Channel {
  /** Receives until the stream ends or is stopped. Called only when nothing is being received. */
  startReceiving(): void;
  /** `true` if it has stopped already. Otherwise bytes may still arrive, and none is lost, until `receiveStopped`. */
  stopReceiving(): boolean;
  /**
   * Sends some of the bytes, which are lent only for the call. Gives the count or a failure if that is known at once.
   * Otherwise gives `IN_FLIGHT`, or `WOULD_BLOCK` if it took nothing, and no other send comes before `sent`.
   */
  send(bytes: Uint8Array, start: number, length: number): Result;
  /** Cancels what is under way and closes the handle. From here on only `released` is called. */
  close(): void;
}

/** Completion I/O that the operating system does itself. */
export interface Proactor {
  /** Called before a stream's first completion-style I/O. `undefined` leaves this stream to the adapter. */
  open(handle: Handle, kind: StreamKind, events: ChannelEvents): Channel | undefined;
}
