// How long a frame may be, and the errors of input that is not a frame.
import type { CodedError } from '../api/common.js';
import { errorCode } from '../errors.js';
import { checkInteger } from '../validate.js';

export const DEFAULT_MAX_LENGTH = 16 * 1024 * 1024;
/** The inbox grows by doubling, and this keeps it within what a Buffer can hold. */
export const LONGEST_FRAME = 1024 * 1024 * 1024;

/** Checks a `maxLength`, and gives the limit that it stands for. */
export function limitOf(maxLength: number = DEFAULT_MAX_LENGTH): number {
  if (maxLength === Infinity) return LONGEST_FRAME;
  checkInteger('maxLength', maxLength, 1, LONGEST_FRAME);
  return maxLength;
}

function frameError(code: string, message: string): CodedError {
  return Object.assign(new Error(message), { code });
}

export function frameTooLong(limit: number): CodedError {
  return frameError('ERR_FRAME_TOO_LONG', `A frame is longer than ${limit} bytes (maxLength)`);
}

export function frameInvalid(length: unknown): CodedError {
  return frameError('ERR_FRAME_INVALID', `A frame cannot be ${String(length)} bytes long`);
}

export function frameTruncated(arrived: number): CodedError {
  return frameError('ERR_FRAME_TRUNCATED', `The stream ended ${arrived} bytes into a frame`);
}

/** Whether `error` says that the input is wrong. A user's framing may throw such an error too. */
export function isFrameError(error: unknown): error is CodedError {
  return /^ERR_FRAME_/.test(String(errorCode(error)));
}
