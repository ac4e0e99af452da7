import type { ReactorDriver } from '@anyloop/core';
import { posixAddon } from './addon.js';
import { batchCalls } from './batch-calls.js';
import { PosixDatagrams } from './datagrams/index.js';
import { PosixFiles } from './files.js';
import { IN_GVISOR } from './gvisor.js';
import { Sockets } from './sockets.js';
import { PosixSystem } from './system.js';

export { requireAddon } from '@anyloop/native';
export { PosixFiles } from './files.js';
export type { PosixSystem } from './system.js';
export { setupFailed, Waker } from './waker.js';

/** All of a Unix driver but its way of waiting. */
export interface PosixParts
  extends Pick<ReactorDriver, 'capabilities' | 'batchCalls' | 'datagrams' | 'files' | 'exit'> {
  readonly system: PosixSystem;
}

/** The parts for one loop of `backend`, to which it adds a reactor. Throws if the addon does not load. */
export function openPosix(backend: string): PosixParts {
  const addon = posixAddon(backend);
  const sockets = new Sockets(addon);
  const system = new PosixSystem(sockets);
  return {
    capabilities: {
      realHost: true,
      unixSockets: true,
      bufferSizes: true,
      unixDatagrams: true,
      multicast: true,
      ecn: true,
      // gVisor ignores the source address that a send names.
      replySource: !IN_GVISOR,
      abstractAddresses: process.platform === 'linux' || process.platform === 'android',
      reusePort: addon.SO_REUSEPORT_BALANCED >= 0,
    },
    system,
    batchCalls: batchCalls(addon, system),
    datagrams: new PosixDatagrams(sockets),
    files: new PosixFiles(backend),
    // A thread that ends in any other way removes them as it closes its descriptors.
    exit: () => addon.removeSocketFiles(),
  };
}
