// Builds the addon of the package in the current folder with cmake-js.
//
//   --platforms a,b   do nothing unless the target is for one of these; a leading ! means all others
//   --target t        the target's name, when cross-compiling; this host's by default
//   --output dir      where <target>/<name>.node goes; ./prebuilds by default
//   --build dir       CMake's working folder; ./build/<target> by default
//   -D NAME=value     a CMake variable, such as ANYLOOP_SANITIZE=ON or CMAKE_TOOLCHAIN_FILE=…
import { spawnSync } from 'node:child_process';
import { realpathSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { hostTarget } from './index.js';

const { values } = parseArgs({
  options: {
    platforms: { type: 'string' },
    target: { type: 'string', default: hostTarget },
    output: { type: 'string', default: 'prebuilds' },
    build: { type: 'string' },
    define: { type: 'string', short: 'D', multiple: true, default: [] },
  },
});

function isWanted(target: string, platforms: string | undefined): boolean {
  if (platforms === undefined) return true;
  const listed = platforms.replace('!', '').split(',');
  return listed.some((platform) => target.startsWith(`${platform}-`)) !== platforms.startsWith('!');
}

const forCmake = (...parts: string[]): string => resolve(...parts).replaceAll('\\', '/');

if (isWanted(values.target, values.platforms)) {
  const includes = [
    forCmake(dirname(require.resolve('node-addon-api/package.json'))),
    // Only Node's own headers have uv.h.
    forCmake(realpathSync(process.execPath), '../../include/node'),
  ];
  const variables = [
    `ANYLOOP_NATIVE=${forCmake(__dirname, '..')}`,
    `ANYLOOP_OUTPUT=${forCmake(values.output, values.target)}`,
    `ANYLOOP_INCLUDES=${includes.join(';')}`,
    ...values.define,
  ];
  const command = [require.resolve('cmake-js/bin/cmake-js'), 'build', '--log-level', 'error'];
  const folder = ['--out', resolve(values.build ?? `build/${values.target}`)];
  const cmakeJs = spawnSync(process.execPath, [...command, ...folder, ...variables.map((each) => `--CD${each}`)], {
    stdio: 'inherit',
  });
  process.exitCode = cmakeJs.status ?? 1;
}
