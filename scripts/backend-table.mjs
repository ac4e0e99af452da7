// Runs the conformance kit on every backend, runtime and kernel that this Linux machine can reach, and writes
// docs/backends.md once all have passed. A row that has passed on the same build is not run again. Run `pnpm build` first.
//
//   node scripts/backend-table.mjs [word…]     only the rows whose names contain one of the words
import { execFile, execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { parseArgs, promisify } from 'node:util';
import pLimit from 'p-limit';
import { makePki } from '../packages/ecosystem-tests/test/tls/support/pki.mjs';
import { renderPage } from './matrix/page.mjs';
import { PKI_FILE, RUNS } from './matrix/runs.mjs';

const PAGE = 'docs/backends.md';
const KIT = 'packages/conformance/bin/anyloop-conformance.js';
const REPORTS = '.rigs/matrix';

process.chdir(join(import.meta.dirname, '..'));

/** Changes with the built JavaScript and the addons' sources. */
function fingerprintOfBuild() {
  const hash = createHash('sha256');
  const folders = readdirSync('packages').flatMap((name) =>
    ['dist', 'native'].map((part) => join('packages', name, part)),
  );
  for (const folder of folders.filter(existsSync)) {
    const files = readdirSync(folder, { recursive: true }).filter((file) => /\.(js|cc|h)$/.test(file));
    for (const file of files.sort()) hash.update(readFileSync(join(folder, file)));
  }
  return hash.digest('hex');
}

const build = fingerprintOfBuild();
const reportFile = ({ name }) => join(REPORTS, `${name}.json`);
const hasPassed = ({ expected, report }) => report?.failed === 0 && report.backend === (expected ?? report.backend);

function savedReport(run) {
  const saved = existsSync(reportFile(run)) && JSON.parse(readFileSync(reportFile(run), 'utf8'));
  return saved.build === build ? saved.report : undefined;
}

async function runKit(run) {
  const { name, backend, rig, faults, timeout, env } = run;
  const [command, ...args] = [
    ...(rig ? ['scripts/node-on', rig] : [process.execPath]),
    ...[KIT, '--json', '--timeout', `${timeout}`, '--backend', backend],
    ...(faults ? ['--rig-faults', `scripts/rigs/${faults}-faults.json`] : []),
  ];
  const start = performance.now();
  const options = { env: { ...process.env, ANYLOOP_BACKEND: '', ...env }, maxBuffer: Infinity };
  const { stdout, stderr } = await promisify(execFile)(command, args, options).catch((failure) => failure);
  if (!stdout) return console.error(`${name}: the kit did not run\n${stderr}`);

  const report = JSON.parse(stdout);
  run.report = report;
  writeFileSync(reportFile(run), JSON.stringify({ build, report }));
  const seconds = Math.round((performance.now() - start) / 1000);
  console.log(`${name}: ${report.passed} passed, ${report.failed} failed on ${report.backend}, in ${seconds} s`);
  for (const result of report.results) if (result.status === 'failed') console.error(`${result.name}\n${result.error}`);
}

const { positionals: words } = parseArgs({ allowPositionals: true });
const runs = RUNS.map((run) => ({ ...run, report: savedReport(run) }));
const chosen = runs.filter(({ name }) => words.length === 0 || words.some((word) => name.includes(word)));
if (chosen.length === 0) {
  console.error(`No row has such a name. The rows are: ${runs.map(({ name }) => name).join(' ')}`);
  process.exit(2);
}

mkdirSync(REPORTS, { recursive: true });
writeFileSync(PKI_FILE, JSON.stringify(await makePki()));
// The slowest go first, so that the cores finish together.
const due = chosen.filter((run) => !hasPassed(run)).sort((a, b) => b.timeout - a.timeout);
// A run spends about half its time waiting.
await pLimit(2 * availableParallelism()).map(due, runKit);

const missing = runs.filter((run) => !hasPassed(run));
if (missing.length === 0) {
  writeFileSync(PAGE, renderPage(runs));
  execFileSync('npx', ['biome', 'format', '--write', PAGE]);
  console.log(`Wrote ${PAGE}`);
} else {
  console.log(`${PAGE} is left as it is, until these pass: ${missing.map(({ name }) => name).join(' ')}`);
}
process.exitCode = chosen.every(hasPassed) ? 0 : 1;
