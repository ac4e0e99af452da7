import { type Backend, SEAM_VERSION } from '@anyloop/core';
import { openPosix } from '@anyloop/posix';
import { kqueueAddon } from './addon.js';
import { KqueueReactor } from './reactor.js';
import { SelectFallback } from './select-fallback.js';

/** Readiness from kqueue, and completions from the adapter. Its addon is built for macOS and FreeBSD. */
export const kqueue: Backend = {
  name: 'kqueue',
  seamVersion: SEAM_VERSION,
  open(port) {
    const addon = kqueueAddon();
    const posix = openPosix('kqueue');
    const queue = new KqueueReactor(addon, port);
    const reactor = new SelectFallback(queue, posix.system, port);
    return {
      ...posix,
      capabilities: { ...posix.capabilities, descriptorEdge: true, hangupEvents: true },
      reactor,
      flush: () => queue.flush(),
      close() {
        reactor.close();
        queue.close();
      },
    };
  },
};
