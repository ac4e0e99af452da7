import { type Failure, failureOf, type Handle, type Result } from '@anyloop/core';
import type { PosixAddon } from './addon.js';

/** A peer may send descriptors that nobody takes, and must not fill the process's table that way. */
const MOST_KEPT = 1024;

/** What `receiveDescriptors` fills: a count, whether the kernel dropped any, and then the descriptors. */
const arrived = new Int32Array(1024);

/** Reads a Unix socket and keeps the descriptors that come with its bytes until they are taken. */
export class PassedDescriptors {
  private kept: number[] = [];
  private dropped = false;

  constructor(private readonly addon: PosixAddon) {}

  read(handle: Handle, bytes: Uint8Array, start: number, length: number): Result {
    const result = this.addon.receiveDescriptors(handle, bytes, start, length, arrived);
    if (result < 0) return result;
    const [count = 0, truncated] = arrived;
    this.kept.push(...arrived.subarray(2, 2 + count));
    const excess = this.kept.splice(MOST_KEPT);
    for (const fd of excess) this.addon.close(fd);
    this.dropped ||= truncated === 1 || excess.length > 0;
    return result;
  }

  take(): number[] | Failure {
    if (this.dropped) {
      this.dropped = false;
      return failureOf('EMFILE');
    }
    const taken = this.kept.splice(0);
    for (const fd of taken) this.addon.disown(fd);
    return taken;
  }

  close(): void {
    for (const fd of this.kept.splice(0)) this.addon.close(fd);
  }
}
