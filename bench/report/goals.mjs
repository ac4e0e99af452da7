// Holds a run's results against the project's goals. Each goal is judged twice: for anyloop on each Node.
import { subjects } from '../harness/subjects.mjs';
import { workloads } from '../harness/workloads.mjs';
import { costRatio } from './ratios.mjs';

const FLAT = 1.1;

/** What a subject's name ends in, for each Node that anyloop runs on. */
export const NODE_SUFFIXES = ['', '@26'];

export const labelOf = (name) => subjects.find((subject) => subject.name === name).label;

/** Views a run from anyloop on one backend and one Node. Whatever was not measured is NaN. */
export function viewOf(results, backend, suffix) {
  const aliases = { ours: backend + suffix, node: `node${suffix.slice(1)}`, 'by-hand': `by-hand${suffix}` };
  // C's ring server does not do every workload.
  const inC = (workload) => (workloads.find(({ name }) => name === workload).peers?.['c-uring'] ? backend : 'epoll');
  const resultOf = (workload, subject) =>
    results[workload]?.[subject === 'c' ? `c-${inC(workload)}` : (aliases[subject] ?? subject)];
  const value = (workload, subject, figure = 'cost') => resultOf(workload, subject)?.[figure] ?? Number.NaN;
  const advantage = (workload, peer, figure = 'cost') => {
    if (figure === 'cost') return costRatio(resultOf(workload, peer), resultOf(workload, 'ours'));
    const [theirs, ours] = [value(workload, peer, figure), value(workload, 'ours', figure)];
    return figure === 'rate' ? ours / theirs : theirs / ours;
  };
  return { value, advantage, suffix };
}

const peerLabel = (peer) => ({ c: 'C', node: 'the same Node', 'by-hand': 'a parser by hand' })[peer] ?? labelOf(peer);

/** Goals of the form "a peer's cost divided by ours is at least so much". */
export const comparisons = workloads.flatMap(({ name, title, targets, aims, latencyTargets, rateTargets }) => {
  const goals = (peers, note, figure) =>
    Object.entries(peers ?? {}).map(([peer, least]) => ({
      title,
      goal: `${least} × ${peerLabel(peer)}${note}`,
      measure: (view) => view.advantage(name, peer, figure),
      isMet: (value) => value >= least,
    }));
  return [
    ...goals(targets, ''),
    ...goals(latencyTargets, ', p99', 'p99'),
    ...goals(rateTargets, ', per second', 'rate'),
    ...goals(aims, ' (an aim)'),
  ];
});

const limit = (title, most, measure) => ({ title, goal: `under ${most}`, measure, isMet: (value) => value < most });
const growth = (view, workload, subject) =>
  view.value(`${workload}-10k`, subject) / view.value(`${workload}-1k`, subject);

const tenTimesLonger = (what, long, short) =>
  limit(`Cost of a line of ${what}`, 12, (view) => view.value(long, 'ours') / view.value(short, 'ours'));

/** Goals of the form "this stays under so much". */
export const limits = [
  limit('Milliseconds to import anyloop and create a loop', 15, (view) => view.value('start-up', 'ours')),
  limit('System calls per round trip on io_uring', 0.1, (view) => view.value('system-calls', `uring${view.suffix}`)),
  limit('Cost of echo with stall reports ÷ without', 1.03, (view) => view.advantage('echo', `stall${view.suffix}`)),
  limit(
    "Cost at 10,000 ÷ 1,000 connections, over C's own growth",
    FLAT,
    (view) => growth(view, 'echo', 'ours') / growth(view, 'echo', 'c'),
  ),
  limit('Cost at 10,000 ÷ 1,000 queued writes', FLAT, (view) => growth(view, 'queued', 'ours')),
  limit('Cost at 10,000 ÷ 1,000 file reads in flight', FLAT, (view) => growth(view, 'file', 'ours')),
  tenTimesLonger('1,000,000 ÷ 100,000 bytes', 'line-1m', 'line-100k'),
  tenTimesLonger('10,000,000 ÷ 1,000,000 bytes', 'line-10m', 'line-1m'),
  tenTimesLonger('20,000 ÷ 2,000 bytes, in one-byte pieces', 'trickle-20k', 'trickle-2k'),
];
