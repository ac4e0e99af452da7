import type { Loop } from '@anyloop/core';
import { MIB } from '../toolkit/bytes.js';
import { collectGarbage, countDescriptors } from '../toolkit/host.js';

/** The state of one process. Sizes are in MiB. */
export interface Sample {
  sockets: number;
  descriptors: number;
  /** The JavaScript heap and its buffers, after a collection. */
  live: number;
  resident: number;
}

/** Takes this process's sample. */
export function takeSample(loop: Loop): Sample {
  // Buffers are counted as freed only by the collection after the one that found them dead.
  collectGarbage();
  collectGarbage();
  const { heapUsed, external, rss } = process.memoryUsage();
  const sockets = loop.metrics().open.socket;
  return { sockets, descriptors: countDescriptors(), live: (heapUsed + external) / MIB, resident: rss / MIB };
}

/** What is wrong with a process, given a sample from before the load, ten under it, and one after it. */
export function findLeaks(before: Sample, loaded: Sample[], after: Sample): string[] {
  // The first part of a run is spent connecting, compiling and growing the heap to its working size.
  const [middle, end] = [loaded.slice(-8, -4), loaded.slice(-4)];
  const grew = (kind: 'live' | 'resident', factor: number, slack: number) => {
    // A backlog of exchanges raises a sample for a moment. A leak raises the lowest.
    const lowest = (samples: Sample[]) => Math.min(...samples.map((sample) => sample[kind]));
    const [from, to] = [lowest(middle), lowest(end)];
    return to > from * factor + slack && `${kind} memory grew from ${from.toFixed(1)} to ${to.toFixed(1)} MiB`;
  };
  return [
    after.sockets !== before.sockets && `${after.sockets - before.sockets} sockets are still open`,
    after.descriptors !== before.descriptors &&
      `began with ${before.descriptors} descriptors, ended with ${after.descriptors}`,
    grew('live', 1.1, 4),
    grew('resident', 1.2, 32),
  ].filter((leak) => leak !== false);
}
