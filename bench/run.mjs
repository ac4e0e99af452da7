// The benchmark's command. docs/performance.md explains the method.
import { readFileSync, writeFileSync } from 'node:fs';
import os from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { measure, programFor } from './harness/measure.mjs';
import { buildFolder } from './harness/native.mjs';
import { cores } from './harness/processes.mjs';
import { defaultBackend, subjects } from './harness/subjects.mjs';
import { subjectsOf, workloads } from './harness/workloads.mjs';
import { workloadTable } from './report/workload-table.mjs';

const names = (items) => items.map(({ name }) => name).join(', ');
const USAGE = `node bench/run.mjs [options]

  --workload a,b   only these of: ${names(workloads)}
  --subjects a,b   only these of: ${names(subjects)}
  --seconds n      the length of one turn (0.1)
  --rounds n       the turns that each subject gets in a sitting (3)
  --sittings n     how often the subjects are started anew (5 for a headline workload, else 3)
  --json           print the results as JSON
  --publish        run everything, and write results.md, the chart and the tables of the manual
  --resume         with --publish: keep the workloads that an interrupted run has finished`;

function refuse(message) {
  console.error(`${message}\n\n${USAGE}`);
  process.exit(2);
}

function readOptions() {
  const [list, flag] = [{ type: 'string' }, { type: 'boolean' }];
  const number = (value) => ({ type: 'string', default: value });
  const options = {
    workload: list,
    subjects: list,
    seconds: number('0.1'),
    rounds: number('3'),
    sittings: list,
  };
  try {
    const { values } = parseArgs({ options: { ...options, json: flag, publish: flag, resume: flag, help: flag } });
    return {
      ...values,
      seconds: Number(values.seconds),
      rounds: Number(values.rounds),
      sittings: values.sittings && Number(values.sittings),
    };
  } catch (error) {
    refuse(error.message);
  }
}

function pick(items, list, kind) {
  const find = (name) => items.find((item) => item.name === name) ?? refuse(`There is no ${kind} named '${name}'.`);
  return list === undefined ? items : [...new Set(list.split(','))].map(find);
}

function describeMachine() {
  const memory = `${Math.round(os.totalmem() / 2 ** 30)} GiB`;
  const kernel = os.release().split('-')[0];
  return `${os.cpus()[0].model}, ${os.cpus().length} cores, ${memory}, Linux ${kernel} on ${os.arch()}`;
}

const options = readOptions();
if (options.help) {
  console.log(USAGE);
  process.exit();
}
if (!(options.seconds > 0 && options.seconds <= 30)) refuse('--seconds must be above 0 and at most 30.');
for (const name of ['rounds', 'sittings']) {
  const count = options[name] ?? 1;
  if (!(Number.isInteger(count) && count > 0)) refuse(`--${name} must be a positive whole number.`);
}
if (options.publish && (options.workload || options.subjects)) refuse('--publish needs every workload and subject.');
if (cores.subject === cores.load) console.error('There is only one core, so the subject and its load share it.');
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));

const chosenWorkloads = pick(workloads, options.workload, 'workload');
const chosenSubjects = pick(subjects, options.subjects, 'subject');
const takesPart = (workload, subject) =>
  programFor(workload, subject) && (options.subjects || subjectsOf(workload).includes(subject.name));

const saved = join(buildFolder, 'published.json');
const results = options.resume ? JSON.parse(readFileSync(saved, 'utf8')).results : {};
const report = { machine: describeMachine(), versions: {}, missing: {}, results };
for (const subject of chosenSubjects.filter((one) => chosenWorkloads.some((workload) => takesPart(workload, one)))) {
  try {
    report.versions[subject.name] = (await subject.about()).version ?? '';
  } catch ({ message }) {
    report.missing[subject.name] = /^\w*Error\b.*/m.exec(message)?.[0] ?? message.trim().split('\n').at(-1);
    console.error(`Left out, not installed or not available: ${subject.label} (${report.missing[subject.name]})`);
  }
}

for (const workload of chosenWorkloads.filter(({ name }) => !(name in results))) {
  const entrants = chosenSubjects.filter((one) => takesPart(workload, one) && one.name in report.versions);
  if (entrants.length === 0) {
    console.error(`None of the available subjects runs ${workload.name}.`);
    continue;
  }
  const measured = await measure(workload, entrants, options);
  results[workload.name] = measured;
  if (options.publish) writeFileSync(saved, JSON.stringify(report));
  if (!options.json)
    console.log(`\n${workload.name}: ${workload.title}\n${workloadTable(workload, measured, subjects)}`);
  for (const [name, { error }] of Object.entries(measured).filter(([, result]) => result.error)) {
    console.error(`${name} failed on ${workload.name}: ${error}`);
    process.exitCode = 1;
  }
}

if (options.json) console.log(JSON.stringify(report, null, 2));
if (options.publish) {
  const { publish } = await import('./report/publish.mjs');
  publish({ ...report, backend: await defaultBackend() });
}
