import type { Options } from './common.js';

/**
 * How a byte stream is cut into frames. A framing keeps no state, so one can serve any number of sockets.
 * `lines`, `delimited` and `lengthPrefixed` make the usual ones.
 */
export interface Framing<T = Buffer> {
  /**
   * Gives the length of the frame that begins at `bytes[start]`, or `null` if that cannot be told yet. `bytes` ends
   * where the input so far ends, and is valid only during the call.
   *
   * A length beyond the input means "at least this long": the next call comes when that much has arrived. A search may
   * skip the frame's first `seen` bytes, which the previous call was given too. `ended` says that no more will come.
   */
  measure(bytes: Buffer, start: number, seen: number, ended: boolean): number | null;
  /** Makes the value of a whole frame, and may keep views of `bytes`. Without it, the value is the frame's bytes. */
  decode?: ((bytes: Buffer, start: number, end: number) => T) | undefined;
  /** The greatest length that `measure` may give; 16 MiB by default. */
  maxLength?: number | undefined;
}

/** A framing that has a `decode`, which a framing built on it can call. */
export interface DecodingFraming<T> extends Framing<T> {
  decode: (bytes: Buffer, start: number, end: number) => T;
}

/** The limit of a framing. */
export interface FrameLimit {
  /** The most bytes in a frame, not counting a delimiter; 16 MiB by default, and at most 1 GiB. */
  maxLength?: number | undefined;
}

/** Where a frame's header has its length. The whole frame is `offset + size + value + adjust` bytes long. */
export interface LengthPrefix extends FrameLimit {
  /** The bytes in the length field, from 1 to 8. It is unsigned. */
  size: number;
  /** The bytes before the field; 0 by default. */
  offset?: number | undefined;
  /** The field is big-endian by default. */
  littleEndian?: boolean | undefined;
  /** Is added to the field's value, such as `-size` for a length that counts itself; 0 by default. */
  adjust?: number | undefined;
}

/** Makes `receive` deliver frames instead of chunks. */
export interface FramedOptions<T> extends Options {
  framing: Framing<T>;
}
