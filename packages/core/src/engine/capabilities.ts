import type { Capabilities } from '../api/capabilities.js';
import type { ProactorDriver } from '../seam/backend.js';

/** What a driver states, and what follows from the parts that it has. */
export function capabilitiesOf({ capabilities, system, proactor, datagrams }: ProactorDriver): Readonly<Capabilities> {
  return Object.freeze({
    realHost: false,
    nativeCompletions: false,
    nativeFiles: false,
    descriptorEdge: false,
    hangupEvents: false,
    unixSockets: false,
    abstractAddresses: false,
    reusePort: false,
    bufferSizes: false,
    eagerAccept: false,
    resetDropsInput: false,
    silentRefusals: false,
    unixDatagrams: false,
    multicast: false,
    ecn: false,
    replySource: false,
    handOver: false,
    rawOptions: false,
    descriptorPassing: false,
    peerCredentials: false,
    tcpInfo: false,
    zeroCopyFiles: false,
    zeroCopyPipes: false,
    ...capabilities,
    datagrams: datagrams !== undefined,
    descriptors: system.inspect !== undefined,
    adopt: proactor.adopt !== undefined,
  });
}
