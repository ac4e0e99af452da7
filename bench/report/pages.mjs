// What a published run becomes: the generated parts of docs/performance.md and the README, the chart, and results.md.
import { subjects } from '../harness/subjects.mjs';
import { workloads } from '../harness/workloads.mjs';
import { chart } from './chart.mjs';
import { figure, interval, ratio, table } from './format.mjs';
import { comparisons, labelOf, limits, viewOf } from './goals.mjs';
import { LOADS } from './ratios.mjs';
import { workloadTable } from './workload-table.mjs';

const TIGHT = { pad: false };
const headlines = workloads.filter(({ headline }) => headline);

function setUp({ machine, backend, versions, missing, results }) {
  const peers = subjects.filter(({ name, family }) => !['anyloop', 'by-hand'].includes(family) && versions[name]);
  const version = ({ name, label }) => `${label.split(' ')[0]} ${versions[name].replace(/^v/, '')}`;
  const failures = Object.entries(results).flatMap(([workload, bySubject]) =>
    Object.keys(bySubject)
      .filter((name) => bySubject[name].error)
      .map((name) => `${labelOf(name)} on \`${workload}\``),
  );
  const list = (items) => items.join('; ') || 'none';
  return [
    `- Machine: ${machine}. anyloop runs on ${labelOf('node')}, where its default backend is \`${backend}\`.`,
    `- Peers: ${peers.map(version).join(', ')}.`,
    `- Not installed or not available: ${list(Object.keys(missing).map(labelOf))}. Failed: ${list(failures)}.`,
  ].join('\n');
}

function goalTable(goals, view, format) {
  const rows = goals.map(({ title, text, judge }, index) => {
    const judged = judge(view);
    const verdict = judged.verdict === 'missed' ? '**missed**' : judged.verdict;
    return [title === goals[index - 1]?.title ? '' : title, text, verdict, interval(judged.interval, format)];
  });
  return table(['What', 'Goal', 'Verdict', 'Measured'], rows, { ...TIGHT, textColumns: 3 });
}

function tally(view) {
  const verdicts = [...comparisons, ...limits].map(({ judge }) => judge(view).verdict);
  const count = (verdict) => verdicts.filter((each) => each === verdict).length;
  const counts = `${count('met')} are met, ${count('missed')} missed and ${count('undecided')} undecided`;
  return `Of the ${verdicts.length - count('not measured')} goals that were measured, ${counts}.`;
}

function headlineTable(view, chosen, peers, format) {
  const rows = chosen.map(({ name, title }) => [
    title,
    ...peers.map((peer) => format(view.leastAdvantage(name, peer))),
  ]);
  return table(['Workload', ...peers.map((peer) => `× ${peer === 'c' ? 'C' : labelOf(peer)}`)], rows);
}

/** The chart, the whole of results.md, and the Markdown of each generated section by its name. */
export function render(report) {
  const view = viewOf(report.results, report.backend);
  const inFull = workloads
    .filter(({ name }) => report.results[name])
    .flatMap((one) => [
      `### ${one.title} (\`${one.name}\`)`,
      workloadTable(one, report.results[one.name], subjects, TIGHT),
    ]);
  const results = [
    '# Results',
    "`node bench/run.mjs --publish` writes this page. [Performance](../docs/performance.md) has the method. A ratio is the\npeer's cost divided by anyloop's, with its range over the fresh starts.",
    setUp(report),
    '## Goals',
    tally(view),
    goalTable(comparisons, view, ratio),
    goalTable(limits, view, figure),
    '## Every workload',
    ...inFull,
  ];
  const inReadme = headlines.filter(({ headline }) => headline === 'README');
  const sections = {
    'set-up': setUp(report),
    headlines: headlineTable(view, headlines, ['c', 'bun', 'deno', 'node26', 'node'], interval),
    tally: tally(view),
    summary: headlineTable(view, inReadme, ['c', 'bun', 'node26'], (each) => ratio(each?.median)),
  };
  const panels = Object.keys(LOADS).map((load) => ({
    title: `Under a load that is ${load} between replies`,
    advantage: (name, peer) => view.advantage(name, peer, load)?.median,
  }));
  return { svg: chart(headlines, panels), results: `${results.join('\n\n')}\n`, sections };
}
