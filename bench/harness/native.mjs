// Builds the C programs in native/ on first use.
import { execFileSync } from 'node:child_process';
import { mkdirSync, renameSync, statSync } from 'node:fs';
import { join } from 'node:path';

export const benchFolder = join(import.meta.dirname, '..');
export const buildFolder = join(benchFolder, 'build');

const changed = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;

/** The path of an up-to-date executable of native/`name`.c. */
export function native(name) {
  const source = join(benchFolder, 'native', `${name}.c`);
  const executable = join(buildFolder, name);
  if (changed(executable) < Math.max(changed(source), changed(join(benchFolder, 'native', 'common.h')))) {
    mkdirSync(buildFolder, { recursive: true });
    const draft = `${executable}.${process.pid}`; // Another run may be executing the old one.
    execFileSync(process.env.CC ?? 'cc', ['-O2', '-Wall', '-Wextra', '-D_GNU_SOURCE', source, '-o', draft]);
    renameSync(draft, executable);
  }
  return executable;
}
