// Publishes the tarballs in release/ that the registry does not have yet, so that a failed release can be run again.
// `changeset publish` would pack the checkout instead, which holds only this host's binaries.
import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { hasAddonFor, readPackage } from '../packages/native/dist/build.js';
import { TARGETS } from './cross/build.mjs';

const release = join(import.meta.dirname, '../release');
const packages = readdirSync(join(release, 'packages')).map((name) => readPackage(join(release, 'packages', name)));

for (const each of packages) {
  const wanted = Object.keys(TARGETS).filter((target) => hasAddonFor(each, target));
  const missing = wanted.filter((target) => !existsSync(join(each.folder, 'prebuilds', target)));
  if (missing.length > 0) throw new Error(`${each.name} was packed without ${missing.join(', ')}`);
}

// What users install goes last, so that it never names a version that is not there yet.
for (const { name, version } of packages.toSorted((a, b) => (a.name === 'anyloop') - (b.name === 'anyloop'))) {
  const published = spawnSync('npm', ['view', `${name}@${version}`, 'version'], { encoding: 'utf8' }).stdout.trim();
  if (published === version) continue;
  const tarball = join(release, `${name.replace('@', '').replace('/', '-')}-${version}.tgz`);
  execFileSync('npm', ['publish', tarball, '--access', 'public'], { stdio: 'inherit' });
}
