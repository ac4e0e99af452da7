import type { Handle } from '@anyloop/core';

/** A socket counts as lone once it has been the only news this many times running. */
const LONE_STREAK = 32;

/** Notices a socket that wakes the loop by itself, time after time, as a client's one connection does. */
export class Streak {
  private fd = -1;
  private length = 0;

  /** Notes a wake-up's only socket, or -1 if there were several. Gives `true` when that has just become lone. */
  extend(fd: Handle): boolean {
    this.length = fd === this.fd ? (this.length + 1) % LONE_STREAK : 1;
    this.fd = fd;
    return fd >= 0 && this.length === 0;
  }
}
