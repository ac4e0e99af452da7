import type { Failure, Result, Splicer, System } from '@anyloop/core';
import type { PosixAddon, ZeroCopyCalls } from './addon.js';

const PIPE_CAPACITY = 512 * 1024;

function openSplicer(addon: PosixAddon & ZeroCopyCalls): Splicer | Failure {
  const ends = new Int32Array(2);
  const result = addon.pipe(ends, PIPE_CAPACITY);
  if (result < 0) return result;
  const [output = -1, input = -1] = ends;
  return {
    fill: (source) => addon.spliceIn(source, input, PIPE_CAPACITY),
    drain: (target, length) => addon.spliceOut(output, target, length),
    close() {
      addon.close(input);
      addon.close(output);
    },
  };
}

/** sendfile waits for the disk whatever the socket's flags say, so it is given only ranges that are wholly cached. */
function sendCached(addon: ZeroCopyCalls, handle: number, file: number, position: number, most: number): Result {
  const length = Math.min(most, addon.fileSize(file) - position);
  if (length <= 0) return 0;
  const pages = Math.ceil((position + length) / addon.PAGE_SIZE) - Math.floor(position / addon.PAGE_SIZE);
  return addon.cachedPages(file, position, length) < pages ? 0 : addon.sendFile(handle, file, position, length);
}

/** The zero-copy calls, where the system has them. */
export function zeroCopyCalls(addon: PosixAddon): Pick<System, 'sendFile' | 'openSplicer'> {
  if (!addon.sendFile) return {};
  const calls = addon as PosixAddon & ZeroCopyCalls;
  return {
    sendFile: (handle, file, position, length) => sendCached(calls, handle, file, position, length),
    openSplicer: () => openSplicer(calls),
  };
}
