// Holds a run's results against the project's goals. A goal is met or missed only if every fresh start agrees.
import { subjects } from '../harness/subjects.mjs';
import { workloads } from '../harness/workloads.mjs';
import { bySitting, intervalOf, LOADS, ratioOf } from './ratios.mjs';

const FLAT = 1.1;

export const labelOf = (name) => subjects.find((subject) => subject.name === name).label;

/** Views a run from anyloop on `backend`. Whatever was not measured is `undefined`. */
export function viewOf(results, backend) {
  const resultOf = (workload, subject) => {
    const all = results[workload] ?? {};
    // C's ring server does not do every workload.
    if (subject === 'c') return all[`c-${backend}`] ?? all['c-epoll'];
    return all[subject === 'ours' ? backend : subject];
  };
  const advantage = (workload, peer, load = 'sleeping', ours = 'ours') =>
    ratioOf(resultOf(workload, peer), resultOf(workload, ours), LOADS[load]);
  return {
    advantage,
    costs: (workload, subject = 'ours') => bySitting(resultOf(workload, subject)),
    /** The advantage under the load that favours anyloop less. */
    leastAdvantage: (workload, peer) =>
      Object.keys(LOADS)
        .flatMap((load) => advantage(workload, peer, load) ?? [])
        .sort((a, b) => a.median - b.median)[0],
  };
}

function verdictOf(interval, isMet) {
  if (interval === undefined) return 'not measured';
  if (isMet(interval.low) !== isMet(interval.high)) return 'undecided';
  return isMet(interval.low) ? 'met' : 'missed';
}

function goal(title, text, measure, isMet) {
  const judge = (view) => {
    const interval = measure(view);
    return { interval, verdict: verdictOf(interval, isMet) };
  };
  return { title, text, judge };
}

const peerLabel = (peer) => ({ c: 'C', node: 'the same Node', 'by-hand': 'a parser by hand' })[peer] ?? labelOf(peer);

/** Goals of the form "a peer's cost divided by ours is at least so much", under the load that sleeps. */
export const comparisons = workloads.flatMap(({ name, title, targets }) => {
  const against = (peer, least, ours, note) =>
    goal(
      title,
      `${least} × ${peerLabel(peer)}${note}`,
      (view) => view.advantage(name, peer, 'sleeping', ours),
      (value) => value >= least,
    );
  const onDefault = Object.entries(targets).map(([peer, least]) => against(peer, least, 'ours', ''));
  return 'node' in targets
    ? [...onDefault, against('node', Math.min(targets.node, 1), 'epoll', ', on epoll')]
    : onDefault;
});

const limit = (title, most, measure) =>
  goal(
    title,
    `under ${most}`,
    (view) => intervalOf(measure(view)),
    (value) => value < most,
  );
const divided = (above, below) => above?.map((value, sitting) => value / below?.[sitting]);
const growth = (view, large, small, subject) => divided(view.costs(large, subject), view.costs(small, subject));
const tenTimesLonger = (what, long, short) =>
  limit(`Cost of a line of ${what}`, 12, (view) => growth(view, long, short));

/** Goals of the form "this stays under so much". */
export const limits = [
  limit('Milliseconds to import anyloop, create a loop and listen', 12, (view) => view.costs('start-up')),
  limit('System calls per round trip on io_uring', 0.1, (view) => view.costs('system-calls', 'uring')),
  limit('Cost of echo with stall reports ÷ without', 1.03, (view) =>
    divided(view.costs('echo-backends', 'stall'), view.costs('echo-backends')),
  ),
  limit("Cost at 10,000 ÷ 1,000 connections, over C's own growth", FLAT, (view) =>
    divided(growth(view, 'echo-10k', 'echo-1k'), growth(view, 'echo-10k', 'echo-1k', 'c')),
  ),
  limit('Cost at 10,000 ÷ 1,000 queued writes', FLAT, (view) => growth(view, 'queued-10k', 'queued-1k')),
  limit('Cost at 10,000 ÷ 1,000 file reads in flight', FLAT, (view) => growth(view, 'file-10k', 'file-1k')),
  tenTimesLonger('1,000,000 ÷ 100,000 bytes', 'line-1m', 'line-100k'),
  tenTimesLonger('10,000,000 ÷ 1,000,000 bytes', 'line-10m', 'line-1m'),
  tenTimesLonger('20,000 ÷ 2,000 bytes, in one-byte pieces', 'trickle-20k', 'trickle-2k'),
];
