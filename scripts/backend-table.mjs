// Runs the conformance kit on every backend and runtime that this Linux machine can reach, and writes docs/backends.md
// from the reports. It writes nothing if a case fails. Run `pnpm build` first.
import { execFile, execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { release } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';

const root = join(import.meta.dirname, '..');
const PAGE = 'docs/backends.md';
const KIT = 'packages/conformance/bin/anyloop-conformance.js';
const RINGS = 'packages/conformance/test/backends/rings.mjs';
const AT_ONCE = 3;
const linux = `Linux ${/^\d+\.\d+/.exec(release())} ${process.arch}`;

/** Capabilities whose absence takes no feature away. */
const COST_ONLY = ['nativeCompletions', 'nativeFiles', 'zeroCopyFiles', 'zeroCopyPipes'];
/** Capabilities that state a limit. */
const LIMITS = ['eagerAccept'];

const onLinux = [
  { backend: `${RINGS}#full`, note: 'full tier' },
  { backend: `${RINGS}#basic`, note: 'basic tier' },
  { backend: 'epoll' },
];
const runs = [
  ...[undefined, 'node22', 'node26'].flatMap((rig) => onLinux.map((run) => ({ ...run, rig }))),
  { backend: 'auto', rig: 'bun', faults: 'scripts/rigs/bun-faults.json' },
  { backend: 'auto', rig: 'deno' },
  { backend: 'kqueue', rig: 'kqueue', host: `libkqueue on ${linux}`, compiled: 'macOS, FreeBSD' },
  {
    backend: 'iocp',
    rig: 'windows',
    host: `wine on ${linux}`,
    compiled: 'Windows',
    faults: 'scripts/rigs/windows-faults.json',
  },
  { backend: 'poll', compiled: 'macOS, FreeBSD' },
  { backend: 'select', compiled: 'macOS, FreeBSD' },
  { backend: 'node' },
  { backend: 'sim' },
];

async function runKit({ backend, rig, faults }) {
  const [command, ...args] = [
    ...(rig ? ['scripts/node-on', rig] : [process.execPath]),
    ...[KIT, '--json', '--timeout', '60000', '--backend', backend],
    ...(faults ? ['--rig-faults', faults] : []),
  ];
  const { stdout, stderr } = await promisify(execFile)(command, args, { cwd: root }).catch((failure) => failure);
  if (!stdout) throw new Error(`The kit did not run on ${backend}: ${stderr}`);
  const report = JSON.parse(stdout);
  console.log(`${backend} on ${report.runtime}: ${report.passed} passed, ${report.failed} failed`);
  for (const { status, name, error } of report.results) if (status === 'failed') console.error(`${name}\n${error}`);
  return report;
}

function row({ note, host = linux, compiled = '', report }) {
  const { backend, runtime, capabilities, passed, skipped, excused } = report;
  const list = (keep) =>
    Object.keys(capabilities)
      .filter(keep)
      .map((name) => `\`${name}\``)
      .join(', ');
  return [
    `\`${backend}\`${note ? `, ${note}` : ''}`,
    runtime.replace(/^./, (initial) => initial.toUpperCase()),
    host,
    compiled,
    passed,
    skipped,
    excused,
    list((name) => !capabilities[name] && !COST_ONLY.includes(name) && !LIMITS.includes(name)),
    list((name) => capabilities[name] && (COST_ONLY.includes(name) || LIMITS.includes(name))),
  ];
}

const waiting = [...runs];
const work = async () => {
  for (let run = waiting.shift(); run; run = waiting.shift()) run.report = await runKit(run);
};
await Promise.all(Array.from({ length: AT_ONCE }, work));
if (runs.some(({ report }) => report.failed > 0)) throw new Error(`Some cases failed, so ${PAGE} was left as it is`);

const header = [
  'Backend',
  'Runtime',
  'Ran on',
  'Only compiled for',
  'Passed',
  'Skipped',
  'Rig faults',
  'Lacks',
  'Also has',
];
const table = [header, header.map(() => '---'), ...runs.map(row)].map((cells) => `| ${cells.join(' | ')} |`);
const rigFaults = runs.flatMap(({ report }) =>
  report.results
    .filter(({ status }) => status === 'excused')
    .map(({ name, reason }) => `- \`${report.backend}\` on ${report.runtime}, "${name}": ${reason}`),
);

writeFileSync(
  join(root, PAGE),
  `# Backends

Each row is a run of the [conformance kit](conformance.md)'s ${runs[0].report.results.length} cases, in which none failed but
the rig faults listed below. \`node scripts/backend-table.mjs\` makes the runs and writes this page.

${table.join('\n')}

- **Ran on.** libkqueue and wine are imitations, with Linux's network stack under them. No row comes from a macOS, FreeBSD or
  Windows kernel. The Bun and Deno rows show what \`auto\` chose there.
- **Skipped** cases need a capability that the backend lacks, or check the refusal of one that it has.
- **Lacks** lists the [capabilities](reference.md#capabilities) that are missing; the backend has every other feature.
- **Also has** lists those that are no feature: \`eagerAccept\` is a limit, and the others only lower the cost.

## Rig faults

These cases fail through a fault of the imitation or the runtime, not of the backend.

${rigFaults.join('\n') || 'There are none.'}
`,
);
execFileSync('npx', ['biome', 'format', '--write', PAGE], { cwd: root });
