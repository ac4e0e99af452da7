import type { Profiler } from 'node:inspector';

type ProfileNode = Profiler.ProfileNode;

/** A node of the call tree, with the samples taken in it and in all that it called. */
interface Call {
  node: ProfileNode;
  own: number;
  total: number;
  callees: Call[];
}

/** Code that allocates heavily is often sampled less than the collections that it causes, and is still the cause. */
const COLLECTOR_WEIGHT = 0.1;

/** How many samples of the profile's last `span` milliseconds fell on each node. */
function countSamples(profile: Profiler.Profile, span: number): Map<number, number> {
  const counts = new Map<number, number>();
  let time = profile.startTime;
  profile.samples?.forEach((id, index) => {
    time += profile.timeDeltas?.[index] ?? 0;
    if (time >= profile.endTime - span * 1000) counts.set(id, (counts.get(id) ?? 0) + 1);
  });
  return counts;
}

function callTree(profile: Profiler.Profile, span: number): Call {
  const counts = countSamples(profile, span);
  const nodes = new Map(profile.nodes.map((node) => [node.id, node]));
  const weigh = (node: ProfileNode): Call => {
    const { functionName } = node.callFrame;
    const weight = functionName === '(idle)' ? 0 : functionName === '(garbage collector)' ? COLLECTOR_WEIGHT : 1;
    const own = weight * (counts.get(node.id) ?? 0);
    const callees = (node.children ?? []).map((id) => weigh(nodes.get(id) as ProfileNode));
    return { node, own, callees, total: callees.reduce((sum, each) => sum + each.total, own) };
  };
  return weigh(profile.nodes[0] as ProfileNode);
}

function formatFrame({ callFrame: { functionName, url, lineNumber, columnNumber } }: ProfileNode): string {
  const place = url && lineNumber >= 0 ? ` (${url}:${lineNumber + 1}:${columnNumber + 1})` : '';
  return `    at ${functionName || '<anonymous>'}${place}`;
}

/** The stack that took most of the profile's last `span` milliseconds, innermost frame first. */
export function heaviestStack(profile: Profiler.Profile, span: number): string {
  const frames: string[] = [];
  let call = callTree(profile, span);
  for (;;) {
    const [heaviest] = call.callees.sort((a, b) => b.total - a.total);
    if (!heaviest || heaviest.total <= call.own) return frames.join('\n');
    frames.unshift(formatFrame(heaviest.node));
    call = heaviest;
  }
}
