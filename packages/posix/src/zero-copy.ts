import { type Failure, type Handle, type Result, type Splicer, type System, WOULD_BLOCK } from '@anyloop/core';
import { mayHaveSeccompFilter } from '@anyloop/native';
import type { PosixAddon, ZeroCopyCalls } from './addon.js';
import { IN_GVISOR } from './gvisor.js';

const PIPE_CAPACITY = 512 * 1024;
/** How much of a file is probed before it is sent. Whatever the socket then has no room for was probed in vain. */
const PROBE_STEP = 256 * 1024;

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

/**
 * `sendfile` waits for the disk whatever the socket's flags say, so it is given only what is in the page cache.
 *
 * `cachestat` tells that for a whole range in one call, but it needs Linux 6.5 and the right to write to the file.
 * Elsewhere the pages are probed with reads that refuse to wait, which takes a call for every two pages.
 */
class FileSender {
  private mayCallCachestat: boolean | undefined;

  constructor(private readonly addon: ZeroCopyCalls) {}

  send(socket: Handle, file: Handle, position: number, most: number): Result {
    const length = Math.min(most, this.addon.fileSize(file) - position);
    if (length <= 0) return 0;
    return this.isKnownToBeCached(file, position, length)
      ? this.addon.sendFile(socket, file, position, length)
      : this.probeAndSend(socket, file, position, length);
  }

  private isKnownToBeCached(file: Handle, position: number, length: number): boolean {
    const { addon } = this;
    this.mayCallCachestat ??= !mayHaveSeccompFilter();
    const pages = Math.ceil((position + length) / addon.PAGE_SIZE) - Math.floor(position / addon.PAGE_SIZE);
    return this.mayCallCachestat && addon.cachedPages(file, position, length) >= pages;
  }

  private probeAndSend(socket: Handle, file: Handle, position: number, length: number): Result {
    let total = 0;
    while (total < length) {
      const step = Math.min(length - total, PROBE_STEP);
      const cached = this.addon.probeCache(file, position + total, step);
      const sent = cached > 0 ? this.addon.sendFile(socket, file, position + total, cached) : 0;
      if (sent < 0) return sent === WOULD_BLOCK && total > 0 ? total : sent;
      total += sent;
      if (sent < step) break;
    }
    return total;
  }
}

/** The zero-copy calls, where the system has them. */
export function zeroCopyCalls(addon: PosixAddon): Pick<System, 'sendFile' | 'openSplicer'> {
  if (!addon.sendFile) return {};
  const calls = addon as PosixAddon & ZeroCopyCalls;
  const files = new FileSender(calls);
  return {
    // gVisor has the call, but refuses it on every file.
    sendFile: !IN_GVISOR && calls.canProbeCache() ? files.send.bind(files) : undefined,
    openSplicer: () => openSplicer(calls),
  };
}
