// npm installs a git URL from the root's package.json, so that must offer all that packages/anyloop does, with the inner
// packages bundled. This derives those fields.
//
//   node scripts/root-manifest.mjs [--check]
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual, parseArgs } from 'node:util';

const manifestPath = (folder) => join(import.meta.dirname, '..', folder, 'package.json');
const read = (folder) => JSON.parse(readFileSync(manifestPath(folder), 'utf8'));
const isInner = (name) => name.startsWith('@anyloop/');

/** Everything that an inner package needs, directly or through another. An inner one is whatever the checkout has. */
function dependenciesOf({ dependencies = {} }) {
  return Object.entries(dependencies).flatMap(([name, range]) =>
    isInner(name) ? [[name, '*'], ...dependenciesOf(read(name.replace('@anyloop', 'packages')))] : [[name, range]],
  );
}

const real = read('packages/anyloop');
const fromRoot = (file) => (file === './package.json' ? file : file.replace('./', './packages/anyloop/'));
const dependencies = Object.fromEntries(dependenciesOf(real).sort());
const current = read('.');
const derived = {
  ...current,
  version: real.version,
  exports: Object.fromEntries(Object.entries(real.exports).map(([subpath, file]) => [subpath, fromRoot(file)])),
  dependencies,
  bundleDependencies: Object.keys(dependencies).filter(isInner),
};

const { check } = parseArgs({ options: { check: { type: 'boolean' } } }).values;
if (!isDeepStrictEqual(derived, current)) {
  if (check) {
    console.error('package.json is behind packages/anyloop/package.json. Run: pnpm format && pnpm install');
    process.exit(1);
  }
  writeFileSync(manifestPath('.'), `${JSON.stringify(derived, null, 2)}\n`);
}
