// This backend is epoll's, with io_uring added where batching pays: the ring receives and sends the small messages of
// busy TCP streams, and does file I/O. The epoll set does the rest, which includes all watching and accepting. A poll or
// an accept in the ring would pin its socket, which keeps a dead process's port bound and holds back the FIN of a
// descriptor that its owner has closed.
import { openEpollDriver, requirePlatform } from '@anyloop/backend-epoll';
import {
  type Backend,
  backendUnavailable,
  type CodedError,
  codeOf,
  type Failure,
  failureOf,
  type HybridDriver,
  type LoopPort,
  SEAM_VERSION,
} from '@anyloop/core';
import { setupFailed } from '@anyloop/posix';
import { type UringAddon, uringAddon } from './addon.js';
import { RingChannel } from './channel.js';
import { RingFiles } from './files.js';
import { Ring } from './ring.js';
import { RingRule } from './rule.js';

/** How `createUringBackend` sets its rings up. Sizes are powers of two, up to 4,096 entries and 32,768 buffers. */
export interface UringOptions {
  /** `full` needs Linux 6.0, for multishot receive and a buffer ring; `basic` 5.10. By default, the best that works. */
  tier?: 'full' | 'basic';
  /** The most requests in one system call; 512 by default. */
  entries?: number;
  /** How many receive buffers of 2 KiB the kernel has to pick from; 1,024 by default. */
  buffers?: number;
  /** Puts every stream on the ring at its first small read, whether or not that pays. It is for testing the ring. */
  eager?: boolean;
}

/** Each buffer that a message spans costs another receive, but one flood can fill all the buffers before it is stopped. */
const BUFFER_SIZE = 2 * 1024;
/** Before Linux 5.12 a ring counts as locked memory, of which a process usually gets only 64 KiB. */
const FEW_ENTRIES = 64;
const NO_MEMORY = failureOf('ENOMEM');
const USE_EPOLL = "use the 'epoll' backend";

function refusal(failure: Failure): CodedError {
  const code = codeOf(failure);
  const unavailable = (cause: string, remedy: string): CodedError =>
    backendUnavailable('uring', `io_uring_setup failed with ${code}: ${cause}`, `${remedy}, or ${USE_EPOLL}.`);
  if (code === 'EPERM' || code === 'EACCES') {
    return unavailable(
      'a seccomp profile (as in Docker), SELinux or the kernel.io_uring_disabled sysctl forbids it',
      'Allow the three io_uring system calls and set that sysctl to 0',
    );
  }
  if (code === 'ENOSYS') {
    return unavailable('this kernel or sandbox has no io_uring', 'Run on Linux 5.10 or later, outside gVisor');
  }
  if (code === 'ENOMEM') return unavailable('too little memory may be locked', 'Raise the memlock limit (ulimit -l)');
  if (code === 'EINVAL' || code === 'ENOTSUP') {
    return unavailable(
      'the kernel lacks a feature, or a size is no power of two',
      'Run on Linux 5.10 (full tier: 6.0)',
    );
  }
  return setupFailed('uring', 'io_uring_setup', failure);
}

function openRing(
  addon: UringAddon,
  { tier, entries = 512, buffers = 1024 }: UringOptions,
): [id: number, full: boolean] {
  let result = 0;
  for (const each of tier ? [tier] : ['full', 'basic']) {
    result = addon.open(each === 'full', entries, buffers, BUFFER_SIZE);
    if (result === NO_MEMORY) result = addon.open(each === 'full', FEW_ENTRIES, buffers, BUFFER_SIZE);
    if (result >= 0) return [result, each === 'full'];
  }
  throw refusal(result);
}

function open(port: LoopPort, options: UringOptions): HybridDriver {
  // On Android even asking for a ring kills the process.
  requirePlatform('uring', ['linux']);
  const addon = uringAddon();
  const [id, multishot] = openRing(addon, options);
  let base: ReturnType<typeof openEpollDriver> | undefined;
  try {
    base = openEpollDriver('uring', port);
    const { system, close } = base;
    const ring = new Ring(addon, id, port, multishot);
    const rule = new RingRule(ring, BUFFER_SIZE, options.eager ?? false);
    const files = new RingFiles(addon, port);
    return {
      ...base,
      capabilities: { ...base.capabilities, nativeCompletions: true, nativeFiles: true },
      files,
      // Unix sockets stay off the ring: on some kernels a multishot receive can miss the end of their stream.
      channelFor: (context, handle, kind) =>
        kind === 'tcp' && system.isPlainSocket(handle) ? new RingChannel(context, handle, rule) : undefined,
      flush() {
        rule.roundEnded();
        ring.flush();
        files.flush();
      },
      close() {
        files.closeRing();
        ring.close();
        return close();
      },
    };
  } catch (error) {
    base?.close();
    addon.close(id);
    throw error;
  }
}

/** An io_uring backend with a chosen tier or sizes. */
export function createUringBackend(options: UringOptions = {}): Backend {
  return { name: 'uring', seamVersion: SEAM_VERSION, open: (port) => open(port, options) };
}

/** Completions from io_uring, on the best tier that the kernel has. */
export const uring: Backend = createUringBackend();
