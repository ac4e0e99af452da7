import { type Backend, backendUnavailable, type LoopPort, type ReactorDriver, SEAM_VERSION } from '@anyloop/core';
import { openPosix, type PosixParts } from '@anyloop/posix';
import { EpollReactor } from './reactor.js';

/** Throws unless this is one of the given kinds of Linux. */
export function requirePlatform(backend: string, platforms: readonly NodeJS.Platform[]): void {
  if (platforms.includes(process.platform)) return;
  throw backendUnavailable(backend, `it needs Linux, and this is ${process.platform}`, "Use the 'auto' backend.");
}

/** A driver on epoll, for the backend called `name`. The io_uring backend builds on it. */
export function openEpollDriver(name: string, port: LoopPort): ReactorDriver & PosixParts {
  requirePlatform(name, ['linux', 'android']);
  const posix = openPosix(name);
  const reactor = new EpollReactor(name, port);
  return {
    ...posix,
    capabilities: { ...posix.capabilities, descriptorEdge: true, hangupEvents: true },
    reactor,
    close: () => reactor.close(),
  };
}

/** Readiness from epoll, and completions from the adapter. */
export const epoll: Backend = {
  name: 'epoll',
  seamVersion: SEAM_VERSION,
  open: (port) => openEpollDriver('epoll', port),
};
