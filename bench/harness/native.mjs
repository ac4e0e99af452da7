// Builds the C programs in native/ on first use.
import { execFileSync } from 'node:child_process';
import { mkdirSync, renameSync, statSync } from 'node:fs';
import { join } from 'node:path';

export const benchFolder = join(import.meta.dirname, '..');
export const buildFolder = join(benchFolder, 'build');

const changed = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;

/** The path of an up-to-date executable of native/`name`.c. One that speaks TLS needs OpenSSL's headers. */
export function native(name, withTls) {
  const source = join(benchFolder, 'native', `${name}.c`);
  const executable = join(buildFolder, withTls ? `${name}-tls` : name);
  const headers = ['common.h', 'transport.h'].map((header) => join(benchFolder, 'native', header));
  if (changed(executable) < Math.max(...[source, ...headers].map(changed))) {
    mkdirSync(buildFolder, { recursive: true });
    const draft = `${executable}.${process.pid}`; // Another run may be executing the old one.
    const tls = withTls ? ['-DWITH_TLS', '-lssl', '-lcrypto'] : [];
    execFileSync(process.env.CC ?? 'cc', ['-O2', '-Wall', '-Wextra', '-D_GNU_SOURCE', source, ...tls, '-o', draft]);
    renameSync(draft, executable);
  }
  return executable;
}
