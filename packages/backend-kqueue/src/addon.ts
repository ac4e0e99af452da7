import { backendUnavailable, type Result } from '@anyloop/core';
import { requireAddon } from '@anyloop/posix';

type Constant =
  `EVFILT_${'READ' | 'WRITE'}` | `EV_${'ADD' | 'DELETE' | 'CLEAR' | 'EOF' | 'ERROR'}` | 'BATCH_SIZE' | 'ENTRY_WORDS';

/** The functions and constants of native/kqueue.cc. */
export interface KqueueAddon extends Readonly<Record<Constant, number>> {
  open(): Result;
  descriptor(queue: number): number;
  change(queue: number, changes: Int32Array): Result;
  wait(queue: number, ready: Int32Array): Result;
  close(queue: number): void;
}

/** Loads the addon, on any system that has one: a test build runs on Linux. */
export function kqueueAddon(): KqueueAddon {
  try {
    return requireAddon('kqueue', __dirname, 'kqueue');
  } catch (error) {
    const { platform } = process;
    if (platform === 'darwin' || platform === 'freebsd') throw error;
    throw backendUnavailable(
      'kqueue',
      `it needs macOS or FreeBSD, and this is ${platform}`,
      "Use the 'auto' backend.",
      error,
    );
  }
}
