// A capability that went missing would only turn failures into skips, so each backend's are pinned here.
import { type BackendName, type Capabilities, createLoop } from 'anyloop';
import { expect, test } from 'vitest';
import { isTestable } from './support/command.js';

/** Limits that no backend has on Linux. */
const WINDOWS_LIMITS = ['resetDropsInput', 'silentRefusals'];
const REACTOR: (keyof Capabilities)[] = ['nativeCompletions', 'nativeFiles', 'eagerAccept'];

/** What each backend lacks on Linux. It has everything else. */
const lacking: Partial<Record<BackendName, (keyof Capabilities)[]>> = {
  uring: ['eagerAccept'],
  epoll: REACTOR,
  poll: [...REACTOR, 'descriptorEdge'],
  select: [...REACTOR, 'descriptorEdge', 'hangupEvents'],
  node: [
    'nativeFiles',
    'descriptorEdge',
    'reusePort',
    'bufferSizes',
    'unixDatagrams',
    'ecn',
    'replySource',
    'descriptors',
    'adopt',
    'handOver',
    'rawOptions',
    'descriptorPassing',
    'peerCredentials',
    'tcpInfo',
    'zeroCopyFiles',
    'zeroCopyPipes',
  ],
};

test.runIf(process.platform === 'linux').for(Object.entries(lacking))(
  '%s has the capabilities that it should',
  async ([name, expected], context) => {
    context.skip(!isTestable(name));
    const loop = createLoop({ backend: name as BackendName });
    await loop.close();
    const missing = Object.entries(loop.capabilities).flatMap(([capability, has]) => (has ? [] : [capability]));
    expect(missing.sort()).toEqual([...expected, ...WINDOWS_LIMITS].sort());
  },
);
