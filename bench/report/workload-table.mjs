// The full figures of one workload.
import { figure, ratio, table } from './format.mjs';
import { costRatio } from './ratios.mjs';

/** Half the range of the rounds, as a share of their median. */
function spread({ cost, costs }) {
  return costs.length > 1 ? `±${Math.round((50 * (Math.max(...costs) - Math.min(...costs))) / cost)}%` : '';
}

/** One row per subject. Under "× peer", an anyloop row has that peer's cost divided by its own. */
export function workloadTable(workload, results, subjects, options) {
  const present = subjects.filter(({ name }) => results[name]);
  const peers = present.filter(({ family }) => family !== 'anyloop');
  const { heading, unit } = workload.meter;
  const columns = ['Subject', `${heading}, ${unit}`, 'Range', 'Per second', 'p99, µs'];
  const rows = present.map(({ name, label, family }) => {
    const result = results[name];
    if (result.error) return [label, 'failed', ...Array(3 + peers.length).fill('')];
    const ratios = peers.map((peer) => (family === 'anyloop' ? ratio(costRatio(results[peer.name], result)) : ''));
    return [label, figure(result.cost), spread(result), figure(result.rate), figure(result.p99), ...ratios];
  });
  return table([...columns, ...peers.map(({ label }) => `× ${label}`)], rows, options);
}
