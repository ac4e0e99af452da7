import { type Backend, backendUnavailable, type Driver, type LoopPort, SEAM_VERSION } from '@anyloop/core';
import { openPosix } from '@anyloop/posix';
import { PollReactor, type WaitCall } from './reactor.js';

export { PollReactor, type WaitCall };

function openDriver(call: WaitCall, port: LoopPort): Driver {
  if (process.platform === 'win32') {
    throw backendUnavailable(call, 'it needs a Unix, and this is Windows', "Use the 'auto' backend.");
  }
  const posix = openPosix(call);
  const reactor = new PollReactor(call, call, port);
  return {
    ...posix,
    capabilities: { ...posix.capabilities, hangupEvents: reactor.reportsHangups },
    reactor,
    close: () => reactor.close(),
  };
}

/** Readiness from `poll`, and completions from the adapter. Each wake-up costs time for every descriptor watched. */
export const poll: Backend = { name: 'poll', seamVersion: SEAM_VERSION, open: (port) => openDriver('poll', port) };

/** As `poll`, but from `select`, which cannot report hangups. */
export const select: Backend = {
  name: 'select',
  seamVersion: SEAM_VERSION,
  open: (port) => openDriver('select', port),
};
