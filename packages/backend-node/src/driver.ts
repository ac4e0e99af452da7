import type { DeclaredCapabilities, Driver } from '@anyloop/core';
import { createDatagramSystem } from './datagrams.js';
import type { Dispatcher } from './dispatcher.js';
import type { Stream } from './streams/stream.js';
import { createSystem } from './system.js';

const [major = 0, minor = 0] = process.versions.node.split('.').map(Number);
const LINUX = process.platform === 'linux';
/** Deno's node:dgram has no send queue to ask about, and fails the conformance cases for bursts of datagrams. */
const UDP = !process.versions.deno;

const capabilities: Partial<DeclaredCapabilities> = {
  realHost: true,
  hangupEvents: true,
  unixSockets: process.platform !== 'win32',
  abstractAddresses: LINUX,
  // Older versions ignore the option.
  reusePort: LINUX && (major > 23 || (major === 23 && minor >= 1) || (major === 22 && minor >= 12)),
  multicast: UDP,
  eagerAccept: true,
};

/** A driver over Node's own modules. Files, the clock and names are left to the loop's defaults, which are Node's too. */
export function createDriver(dispatcher: Dispatcher): Driver {
  return {
    capabilities,
    system: createSystem(dispatcher),
    reactor: dispatcher,
    proactor: { open: (handle, _kind, events) => (dispatcher.get(handle) as Stream).open(events) },
    datagrams: UDP ? createDatagramSystem(dispatcher) : undefined,
    close: () => dispatcher.close(),
  };
}
