import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { findHeaderFolder } from './headers.js';
import { hostTarget } from './index.js';

export { hasAddonFor, type Package, readPackage, withDependencies } from './packages.js';

/** What `buildAddon` builds, and where. */
export interface BuildOptions {
  /** The target's name; this host's by default. */
  target?: string;
  /** Where `<target>/<name>.node` goes; the package's `prebuilds` by default. */
  output?: string;
  /** CMake's working folder; the package's `build/<target>` by default. */
  build?: string;
  /** CMake variables, each as `NAME=value`. */
  variables?: readonly string[];
}

/** Installing anyloop does not bring the build tools, so they may be the project's instead of this package's. */
function resolveTool(request: string, paths = [__dirname, process.cwd()]): string {
  try {
    return require.resolve(request, { paths });
  } catch (cause) {
    const message = `${request.split('/')[0]} is not installed. Run: npm install --no-save cmake-js@8 node-addon-api@8`;
    throw new Error(message, { cause });
  }
}

const forCmake = (...parts: string[]): string => resolve(...parts).replaceAll('\\', '/');

/** The variables that cmake/addon.cmake needs for any target. */
export function toolkitVariables(): string[] {
  const folders = [
    dirname(resolveTool('node-addon-api/package.json')),
    ...['uv.h', 'openssl/ssl.h'].map(findHeaderFolder),
  ];
  const includes = [...new Set(folders)].filter((folder) => folder !== undefined).map((folder) => forCmake(folder));
  return [`ANYLOOP_NATIVE=${forCmake(__dirname, '..')}`, `ANYLOOP_INCLUDES=${includes.join(';')}`];
}

/**
 * Builds the addon of the package in `folder` with cmake-js, which prints what went wrong before this throws.
 * Gives false if the package chose to build nothing here, which it explains in a CMake warning.
 */
export function buildAddon(folder: string, options: BuildOptions = {}): boolean {
  const {
    target = hostTarget,
    output = resolve(folder, 'prebuilds'),
    build = resolve(folder, 'build', target),
  } = options;
  const variables = [...toolkitVariables(), `ANYLOOP_OUTPUT=${forCmake(output, target)}`, ...(options.variables ?? [])];
  const command = [resolveTool('cmake-js/bin/cmake-js'), 'build', '--log-level', 'error', '--out', resolve(build)];
  const { status } = spawnSync(process.execPath, [...command, ...variables.map((each) => `--CD${each}`)], {
    cwd: folder,
    stdio: 'inherit',
  });
  if (status === 0) return existsSync(resolve(output, target));
  const lacksLibuv = process.platform !== 'win32' && findHeaderFolder('uv.h') === undefined;
  const needs = lacksLibuv
    ? `uv.h, which ${process.execPath} came without: install the development package of Node or of libuv`
    : 'CMake and a C++17 compiler';
  throw new Error(`The addon in ${resolve(folder)} did not build. It needs ${needs}.`);
}
