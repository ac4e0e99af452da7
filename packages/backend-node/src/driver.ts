import type { DeclaredCapabilities, ProactorDriver } from '@anyloop/core';
import { adoptListener, listen } from './acceptor.js';
import { connect, connectPair } from './connect.js';
import { NodeDatagrams } from './datagrams.js';
import type { Dispatcher } from './dispatcher.js';
import { outcomeOf } from './failures.js';
import { removeSocketFiles } from './socket-file.js';

const [major = 0, minor = 0] = process.versions.node.split('.').map(Number);
const WINDOWS = process.platform === 'win32';
const LINUX = process.platform === 'linux';
/** Deno's node:dgram has no send queue to ask about, and fails the conformance cases for bursts of datagrams. */
const UDP = !process.versions.deno;

const capabilities: Partial<DeclaredCapabilities> = {
  realHost: true,
  nativeCompletions: true,
  hangupEvents: true,
  unixSockets: !WINDOWS,
  abstractAddresses: LINUX,
  // Older versions ignore the option.
  reusePort: LINUX && (major > 23 || (major === 23 && minor >= 1) || (major === 22 && minor >= 12)),
  multicast: UDP,
  eagerAccept: true,
  resetDropsInput: WINDOWS,
  // There libuv discards the error.
  silentRefusals: WINDOWS,
};

/** A driver over Node's own modules. Files, the clock and names are left to the loop's defaults, which are Node's too. */
export function createDriver(dispatcher: Dispatcher): ProactorDriver {
  const datagrams = new NodeDatagrams(dispatcher);
  return {
    capabilities,
    proactor: {
      listen: (address, settings) => listen(dispatcher, address, settings),
      connect: (address, settings, local, done) => connect(dispatcher, address, settings, local, done),
      adoptListener: process.platform === 'win32' ? undefined : (fd) => adoptListener(dispatcher, fd),
      pair: () => outcomeOf(connectPair(dispatcher)),
    },
    system: datagrams,
    reactor: datagrams,
    datagrams: UDP ? datagrams : undefined,
    exit: removeSocketFiles,
    close: () => dispatcher.close(),
  };
}
