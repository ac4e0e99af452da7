// Runs Node's own net, http, https, tls and http2 tests on anyloop, with the Node that runs this file. It needs Debian
// and root, and takes several minutes.
//
//   node scripts/node-tests/run.mjs [--through register|attach] [--failed] [pattern]
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import pLimit from 'p-limit';

const TIME_LIMIT = 40_000;
const GOAL = 0.99;

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { through: { type: 'string', default: 'register' }, failed: { type: 'boolean' } },
});
const here = (path) => join(import.meta.dirname, path);
const preload = { register: here('../../packages/anyloop/dist/register.js'), attach: here('through-attach.cjs') }[
  values.through
];
if (!preload) throw new Error(`--through takes register or attach, not ${values.through}`);

// Debian's stable suite has the tests of Node 20, and its testing suite the newest that Debian has.
const suite = process.versions.node.startsWith('20.') ? 'trixie' : 'forky';
const setUp = [`node-tests-${suite}`, here('../rigs/setup/debian'), suite, 'amd64', 'source', 'nodejs'];
const folder = join(execFileSync(here('../rigs/setup/once'), setUp, { encoding: 'utf8' }).trim(), 'root');
// The tests are CommonJS, whatever the folders above them say.
writeFileSync(join(folder, 'package.json'), '{}');
const sourceOf = (test) => readFileSync(join(folder, 'test', test), 'utf8');

function namesOutsideHost(test) {
  const code = sourceOf(test).replace(/^\s*(\/\/|\/?\*).*$/gm, '');
  return /common\/internet|[\w-]\.(com|org|net|io)\b|\b(?!127\.|0\.0\.0\.0)\d+\.\d+\.\d+\.\d+\b/.test(code);
}

let started = 0;

/** Gives `true`, or what the test printed. Each test has a network of its own, with nothing but loopback. */
async function run(test, extraFlags) {
  const flags = /^\/\/ Flags: (.*)$/m.exec(sourceOf(test))?.[1].trim().split(/\s+/) ?? [];
  const id = `${process.pid % 1000}${started++}`;
  const isolate = [
    '--net',
    '--pid',
    '--kill-child',
    '--mount-proc',
    'sh',
    '-c',
    'ip link set lo up && "$@"; exit',
    'sh',
  ];
  const child = spawn('unshare', [...isolate, process.execPath, ...extraFlags, ...flags, join(folder, 'test', test)], {
    cwd: folder,
    env: { ...process.env, NODE_SKIP_FLAG_CHECK: '1', TEST_SERIAL_ID: id, NO_COLOR: undefined },
    stdio: ['ignore', 'pipe', 'pipe'],
    timeout: TIME_LIMIT,
    killSignal: 'SIGKILL',
  });
  let output = '';
  for (const stream of [child.stdout, child.stderr])
    stream.on('data', (text) => (output = (output + text).slice(0, 1500)));
  const [code] = await once(child, 'close');
  rmSync(join(folder, 'test', `.tmp.${id}`), { recursive: true, force: true });
  if (child.killed) return `Timed out.\n${output}`;
  return code === 0 && !output.includes('1..0 # Skipped') ? true : output;
}

/** Runs the tests that `wanted` picks, and gives their results together with those that earlier runs have left. */
async function resultsOf(name, tests, flags, wanted) {
  const file = join(folder, `${name}-${process.version}.json`);
  const results = existsSync(file) ? JSON.parse(readFileSync(file, 'utf8')) : {};
  const picked = tests.filter((test) => wanted(results[test]));
  await pLimit(2 * availableParallelism()).map(picked, async (test) => {
    results[test] = await run(test, flags);
    writeFileSync(file, JSON.stringify(results, null, 1));
  });
  return results;
}

const all = ['parallel', 'sequential']
  .flatMap((kind) => readdirSync(join(folder, 'test', kind)).map((name) => `${kind}/${name}`))
  .filter((test) => /\/test-(net|https?|tls|http2)-.*js$/.test(test) && new RegExp(positionals[0] ?? '').test(test))
  .filter((test) => !namesOutsideHost(test));
const plain = await resultsOf('plain', all, [], (known) => known === undefined);
const tests = all.filter((test) => plain[test] === true);
const results = await resultsOf(
  values.through,
  tests,
  ['--require', preload],
  (known) => !values.failed || known !== true,
);

const reasons = JSON.parse(readFileSync(here('differences.json'), 'utf8'))[values.through];
const reasonFor = (test) =>
  Object.keys(reasons).find((reason) => reasons[reason].includes(/test-(.*)\./.exec(test)[1]));
const failed = tests.filter((test) => results[test] !== true);
for (const test of failed) console.log(`${test}: ${reasonFor(test) ?? `UNEXPECTED\n${results[test]}`}`);
const passed = tests.length - failed.length;
console.log(
  `Node ${process.version} passes ${tests.length} of ${all.length} tests, and ${passed} through ${values.through}.`,
);
process.exitCode = failed.every(reasonFor) && (positionals.length > 0 || passed >= GOAL * tests.length) ? 0 : 1;
