import type { Address } from '../api/common.js';
import type { PeerCredentials, TcpInfo } from '../api/socket.js';
import type { Failure, Result } from './errno.js';
import type { Handle, StreamKind, StreamSettings } from './system.js';

/** What `Channel.send` returns when it has taken the bytes, and `ChannelEvents.sent` will say how many went. */
export const IN_FLIGHT = 0;
/** What `ChannelEvents.sent` says after `WOULD_BLOCK`: no byte has gone, but there may be room now. */
export const TRY_AGAIN = 0;

/**
 * Where a channel's completions go. They may run the user's handlers, so call them from `LoopPort.batch`, from a task
 * or from `Driver.flush`, and not from inside a `Channel` method unless that method says so.
 */
export interface ChannelEvents {
  /** Where the read that waits wants its bytes, if it cares. It may be filled, right before `received` is called with it. */
  waitingBuffer(): Uint8Array | undefined;
  /** The stream's next bytes, at least one. They are lent for the call, and must not change until it returns. */
  received(bytes: Uint8Array, start: number, length: number): void;
  /** Receiving is over: 0 for the end of the stream, or why it failed. */
  receiveEnded(result: Failure | 0): void;
  /** After `stopReceiving` gave `false`: nothing more is on its way. Not called if `receiveEnded` is. */
  receiveStopped(): void;
  /** Answers a call that gave `IN_FLIGHT` or `WOULD_BLOCK`, with what `send` could have returned, or `TRY_AGAIN`. */
  sent(result: Result): void;
  /** The send in flight has filled the kernel's buffer, and now waits for the peer. May come from inside `send`. */
  sendStalled(): void;
  /** Answers `watch` with the reactor's event bits. A `failure` says that the stream cannot be watched. */
  ready(events: number, failure?: Failure): void;
  /** Answers `close`, perhaps from inside it: the stream is closed, and no event follows. */
  released(): void;
}

/** Moves bytes from one channel to another through a buffer in the kernel. */
export interface Splice {
  /** Fills the empty buffer from the source: the count, `WOULD_BLOCK`, a failure, or 0 if it must be read instead. */
  fill(): Result;
  /** Moves up to `length` buffered bytes to the target, and answers as the target's `send` does. */
  drain(length: number): Result;
  close(): void;
}

/** One open byte stream, in completion style. All that happens to a stream goes through its channel. Nothing throws. */
export interface Channel {
  readonly kind: StreamKind;
  /** The descriptor under the `descriptors` capability. Otherwise a `Handle` that no other open thing has, or -1. */
  readonly handle: Handle;
  /** Set by the channel's owner before it calls anything. A layer replaces it while nothing is under way. */
  events: ChannelEvents;
  /** Set if the end of the stream takes work to send, as TLS's does. A graceful close then calls `shutdown` first. */
  readonly mustShutDown?: boolean;

  /** Receives until the stream ends or is stopped. Called only when nothing is being received. */
  startReceiving(): void;
  /** `true` if it has stopped already. Otherwise bytes may still arrive, and none is lost, until `receiveStopped`. */
  stopReceiving(): boolean;
  /**
   * Sends some of the bytes, and gives one of:
   * - the count, which may be short, or a failure;
   * - `IN_FLIGHT`: no other send comes before `sent`;
   * - `WOULD_BLOCK`: the kernel is full and nothing was taken. `sent(TRY_AGAIN)` follows when there may be room.
   *
   * It is called from a task, so `Driver.flush` follows. Up to `LARGEST_COPIED` bytes are in the loop's own memory,
   * and stay unchanged until the send is answered. More may be in a user's buffer, which is lent only for the call.
   */
  send(bytes: Uint8Array, start: number, length: number): Result;
  /** Sends the end of the stream, with no send under way: 0, a failure, or `WOULD_BLOCK` to be called again on `sent`. */
  shutdown(): Result;
  /** How many bytes were sent and are not with the peer yet. It still answers after a reset, and fails if unknown. */
  unacknowledged(): Result;
  /** Cancels what is under way and closes the stream. From here on only `released` is called. */
  close(how: 'close' | 'reset'): void;

  localAddress(): Address | Failure;
  /** Should still answer after the peer has reset. */
  remoteAddress(): Address | Failure;
  configure(settings: StreamSettings): Result;

  /**
   * Reads what has arrived, while nothing is being received: the count, 0 at the end, `WOULD_BLOCK` or a failure. It
   * may instead call `received` or `receiveEnded` from inside, and give `WOULD_BLOCK`.
   */
  tryReceive?(buffer: Uint8Array): Result;
  /**
   * The readiness style, for a channel that has it natively, together with `tryReceive` and `trySend`. It replaces the
   * directions for which `ready` is called, again and again while they are ready. Without it, core receives ahead to
   * learn that a stream is readable, and calls it writable while no send is under way.
   */
  watch?(directions: number): void;
  /** Writes at once, with no send under way: the count, a failure, or `WOULD_BLOCK`, which no event follows. */
  trySend?(bytes: Uint8Array, length: number): Result;
  /**
   * The failure that has ended the connection, 0 if it stands, or `undefined` if that cannot be told. It lets a reset
   * be noticed while nothing is being received.
   */
  takeFailure?(): Failure | 0 | undefined;
  /** The process is leaving, so no task will run again. Hands on what the channel still holds, without waiting. */
  flushAtExit?(): void;

  // Each of the rest belongs to a capability, and is described with the method of `System` that it stands for.
  duplicate?: (() => Result) | undefined;
  getOption?(level: number, name: number, value: Uint8Array): Result;
  setOption?(level: number, name: number, value: Uint8Array): Result;
  peerCredentials?(): PeerCredentials | Failure;
  tcpInfo?(): TcpInfo | Failure;
  takeDescriptors?(): number[] | Failure;
  /** This and `sendFile` answer as `send` does, but never with `IN_FLIGHT`. */
  sendDescriptors?(bytes: Uint8Array, descriptors: readonly number[]): Result;
  sendFile?(file: Handle, position: number, length: number): Result;
  /** `undefined` if these two streams cannot be spliced, or not now. */
  spliceTo?(target: Channel): Splice | undefined;
}

/** A write of up to this many bytes is copied when it is made. A larger one is sent from the caller's buffer. */
export const LARGEST_COPIED = 16 * 1024;
