import type { Capabilities } from '../api/capabilities.js';
import type { Driver } from '../seam/backend.js';

/** What a driver states, and what follows from the parts that it has. */
export function capabilitiesOf({ capabilities, system, proactor, datagrams }: Driver): Readonly<Capabilities> {
  return Object.freeze({
    realHost: false,
    nativeFiles: false,
    descriptorEdge: false,
    hangupEvents: false,
    unixSockets: false,
    abstractAddresses: false,
    reusePort: false,
    bufferSizes: false,
    eagerAccept: false,
    unixDatagrams: false,
    multicast: false,
    ecn: false,
    ...capabilities,
    nativeCompletions: proactor !== undefined,
    datagrams: datagrams !== undefined,
    descriptors: system.inspect !== undefined,
    adopt: system.adopt !== undefined,
    handOver: system.duplicate !== undefined,
    rawOptions: system.getOption !== undefined,
    descriptorPassing: system.writeDescriptors !== undefined,
    peerCredentials: system.peerCredentials !== undefined,
    tcpInfo: system.tcpInfo !== undefined,
    zeroCopyFiles: system.sendFile !== undefined,
    zeroCopyPipes: system.openSplicer !== undefined,
  });
}
