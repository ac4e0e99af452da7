// The full figures of one workload.
import { figure, interval, table } from './format.mjs';
import { LOADS, ratioOf } from './ratios.mjs';

/** One row for each subject and load. Under "× peer", an anyloop row has that peer's cost divided by its own. */
export function workloadTable(workload, results, subjects, options) {
  const present = subjects.filter(({ name }) => results[name]);
  const peers = present.filter(({ family }) => family !== 'anyloop');
  const { heading, unit } = workload.meter;
  const hasBothLoads = present.some(({ name }) => LOADS.polling in results[name]);
  const rowOf = ({ name, label, family }, load) => {
    const result = results[name];
    const [rate, p99] = load === 'sleeping' ? [result.rate, result.p99] : [];
    const ratios = peers.map((peer) => family === 'anyloop' && ratioOf(results[peer.name], result, LOADS[load]));
    const cost = result.error ? 'failed' : figure(result[LOADS[load]]);
    return [label, hasBothLoads ? load : '', cost, figure(rate), figure(p99), ...ratios.map((each) => interval(each))];
  };
  const rows = (hasBothLoads ? Object.keys(LOADS) : ['sleeping']).flatMap((load) =>
    present.map((one) => rowOf(one, load)),
  );
  const columns = ['Subject', 'Load', `${heading}, ${unit}`, 'Per second', 'p99, µs'];
  return table([...columns, ...peers.map(({ label }) => `× ${label}`)], rows, { textColumns: 2, ...options });
}
