import { win32 } from 'node:path';
import { type Failure, failureOf } from '@anyloop/core';

const PIPE_NAME = /^[\\/]{2}[^\\/]+[\\/]pipe[\\/]./i;
const LONGEST_NAME = 256;

/**
 * The pipe for a `{ path }`, as the UTF-16 that the addon takes. A file path, which is what a program written for Unix
 * gives, names a pipe after its absolute form.
 */
export function pipeNameOf(path: string): Uint8Array | Failure {
  const name = PIPE_NAME.test(path) ? path : `\\\\.\\pipe\\${win32.resolve(path)}`;
  if (name.length > LONGEST_NAME) return failureOf('ENAMETOOLONG');
  // Windows would resolve these, and could end up outside the pipes, at a file or a device.
  return /\0|[\\/]\.\.([\\/]|$)/.test(name) ? failureOf('EINVAL') : Buffer.from(name, 'utf16le');
}
