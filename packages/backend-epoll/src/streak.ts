import type { Handle } from '@anyloop/core';

/** A socket counts as lone once it has been the only news this many times running. */
const LONE_STREAK = 32;

/** Notices a socket that wakes the loop by itself, time after time, as a client's one connection does. */
export class Streak {
  private fd = -1;
  private length = 0;

  /** Notes a wake-up's only socket, or -1 if there were several. Gives `true` if it is lone, and then counts anew. */
  extend(fd: Handle): boolean {
    this.length = fd === this.fd ? this.length + 1 : 1;
    this.fd = fd;
    if (fd < 0 || this.length < LONE_STREAK) return false;
    this.length = 0;
    return true;
  }
}
