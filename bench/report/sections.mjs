// The generated parts of docs/performance.md.
import { subjects } from '../harness/subjects.mjs';
import { workloads } from '../harness/workloads.mjs';
import { chart } from './chart.mjs';
import { figure, ratio, table } from './format.mjs';
import { comparisons, labelOf, limits, NODE_SUFFIXES, viewOf } from './goals.mjs';
import { workloadTable } from './workload-table.mjs';

const TIGHT = { pad: false };
const nodeLabel = (suffix) => labelOf(`node${suffix.slice(1)}`);
const onEachNode = NODE_SUFFIXES.map((suffix) => `anyloop on ${nodeLabel(suffix)}`);

function setUp({ machine, backend, seconds, rounds, sittings, versions, missing, results }) {
  const peers = subjects.filter(({ name, family }) => family !== 'anyloop' && versions[name]);
  const version = ({ name, label }) => `${label.split(' ')[0]} ${versions[name].replace(/^v/, '')}`;
  const failures = Object.entries(results).flatMap(([workload, bySubject]) =>
    Object.keys(bySubject)
      .filter((name) => bySubject[name].error)
      .map((name) => `${labelOf(name)} on \`${workload}\``),
  );
  const list = (items) => items.join('; ') || 'none';
  return [
    `- Machine: ${machine}.`,
    `- Peers: ${peers.map(version).join(', ')}.`,
    `- Default backend: \`${backend}\`. Each figure is the median of ${sittings} sittings of ${rounds} turns of ${seconds} s.`,
    `- Not installed or not available: ${list(Object.keys(missing).map(labelOf))}. Failed: ${list(failures)}.`,
  ].join('\n');
}

function goalTable(goals, views, format) {
  const verdict = (value, { isMet }) => {
    if (Number.isNaN(value)) return 'not measured';
    return isMet(value) ? `${format(value)} met` : `**${format(value)} missed**`;
  };
  const rows = goals.map((goal, index) => [
    goal.title === goals[index - 1]?.title ? '' : goal.title,
    goal.goal,
    ...views.map((view) => verdict(goal.measure(view), goal)),
  ]);
  const met = views.map((view) => goals.filter((goal) => goal.isMet(goal.measure(view))).length);
  const measured = views.map((view) => goals.filter((goal) => !Number.isNaN(goal.measure(view))).length);
  rows.push(['Met in all', '', ...met.map((count, index) => `${count} of ${measured[index]} measured`)]);
  return table(['What', 'Goal', ...onEachNode], rows, { ...TIGHT, textColumns: 2 });
}

/** The workloads on which the two Linux backends are more than 10% apart. */
function backendGaps(results) {
  const views = NODE_SUFFIXES.map((suffix) => viewOf(results, 'uring', suffix));
  const rows = workloads
    .filter(({ name }) => name !== 'system-calls')
    .map(({ name, title }) => [title, views.map((view) => view.advantage(name, `epoll${view.suffix}`))])
    .filter(([, ratios]) => ratios.some((value) => value > 1.1 || value < 1 / 1.1))
    .map(([title, ratios]) => [title, ...ratios.map(ratio)]);
  return rows.length > 0 ? table(['epoll ÷ io_uring', ...onEachNode], rows, TIGHT) : 'No such workload was measured.';
}

/** One figure for every workload and every regular subject. */
function matrix(results, key) {
  const columns = subjects.filter(({ optional }) => !optional);
  const cell = (result) => (result?.error ? 'failed' : figure(result?.[key]));
  const rows = workloads
    .filter(({ name }) => Object.values(results[name] ?? {}).some((result) => key in result))
    .map(({ name, title, meter }) => [
      `${title} (\`${name}\`${key === 'cost' && meter.unit !== 'µs' ? `, ${meter.unit}` : ''})`,
      ...columns.map((subject) => cell(results[name][subject.name])),
    ]);
  return table(['Workload', ...columns.map(({ label }) => label)], rows, TIGHT);
}

/** The chart, and the Markdown of each generated section by its name. */
export function render(report) {
  const { results, backend } = report;
  const views = NODE_SUFFIXES.map((suffix) => viewOf(results, backend, suffix));
  const inFull = (name) =>
    workloadTable(
      workloads.find((one) => one.name === name),
      results[name] ?? {},
      subjects,
      TIGHT,
    );
  const panels = views.map((view, index) => ({ view, title: `${onEachNode[index]}, ${backend}` }));
  const sections = {
    'set-up': setUp(report),
    comparisons: goalTable(comparisons, views, ratio),
    limits: goalTable(limits, views, figure),
    backends: backendGaps(results),
    echo: inFull('echo'),
    'echo-1': inFull('echo-1'),
    cost: matrix(results, 'cost'),
    rate: matrix(results, 'rate'),
    p99: matrix(results, 'p99'),
  };
  return { svg: chart(panels), sections };
}
