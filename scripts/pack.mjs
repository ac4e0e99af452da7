// Cross-builds the addons for every target, and packs every package into release/*.tgz.
//
//   node scripts/pack.mjs [target…]       all targets by default
import { execFileSync } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { basename, join } from 'node:path';
import { parseArgs } from 'node:util';
import pLimit from 'p-limit';
import { readPackage } from '../packages/native/dist/build.js';
import { crossBuild, findZig, TARGETS } from './cross/build.mjs';

const root = join(import.meta.dirname, '..');
const release = join(root, 'release');
const stagedFolder = ({ folder }) => join(release, 'packages', basename(folder));

function shortReadme({ name, description }) {
  return `# ${name}\n\n${description}.\n\nThis is a part of \`anyloop\`, whose README says how to install and use it.\n`;
}

/** TypeScript's old `node10` resolution does not read `exports`, and finds a subpath only through this field. */
function typesVersionsOf({ exports }) {
  const subpaths = Object.entries(exports).filter(([subpath, file]) => subpath !== '.' && file.endsWith('.js'));
  const declarations = subpaths.map(([subpath, file]) => [subpath.slice(2), [file.replace(/\.js$/, '.d.ts')]]);
  return subpaths.length > 0 ? { '*': Object.fromEntries(declarations) } : undefined;
}

/** Copies what is published, so that packing leaves the checkout and its own binaries alone. */
function stage(source) {
  const { folder, scripts: _scripts, devDependencies: _devDependencies, ...manifest } = source;
  manifest.typesVersions = typesVersionsOf(manifest);
  const staged = stagedFolder(source);
  mkdirSync(staged, { recursive: true });
  writeFileSync(join(staged, 'package.json'), `${JSON.stringify(manifest, null, 2)}\n`);
  writeFileSync(join(staged, 'README.md'), shortReadme(manifest));
  cpSync(join(root, 'LICENSE'), join(staged, 'LICENSE'));
  for (const entry of [...manifest.files, 'README.md'].filter((each) => each !== 'prebuilds')) {
    if (entry === 'README.md' && !existsSync(join(folder, entry))) continue;
    cpSync(join(folder, entry), join(staged, entry), { recursive: true });
  }
}

const { positionals } = parseArgs({ allowPositionals: true });
const targets = positionals.length > 0 ? positionals : Object.keys(TARGETS);
const unknown = targets.find((target) => !Object.hasOwn(TARGETS, target));
if (unknown) {
  console.error(`There is no target '${unknown}'. The targets are: ${Object.keys(TARGETS).join(' ')}`);
  process.exit(2);
}

const packages = readdirSync(join(root, 'packages'))
  .map((name) => join(root, 'packages', name))
  .filter((folder) => existsSync(join(folder, 'package.json')))
  .map(readPackage)
  .filter((each) => !each.private);

// CMake's folders stay, so that packing again compiles only what has changed.
mkdirSync(release, { recursive: true });
for (const old of readdirSync(release).filter((name) => name !== 'build'))
  rmSync(join(release, old), { recursive: true });
packages.forEach(stage);

const zig = await findZig();
const destination = (each) => join(stagedFolder(each), 'prebuilds');
await pLimit(availableParallelism()).map(targets, async (target) => {
  await crossBuild({ zig, target, packages, build: join(release, 'build', target), destination });
  console.log(`Built ${target}`);
});

const packed = execFileSync('npm', ['pack', '--json', ...packages.map(stagedFolder)], {
  cwd: release,
  encoding: 'utf8',
});
console.table(JSON.parse(packed), ['filename', 'size', 'unpackedSize']);
