// Cross-builds the addons with zig, warnings as errors. ZIG names the executable; by default it comes from conda-forge.
import { execFile } from 'node:child_process';
import { cpSync, readdirSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { basename, join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { hasAddonFor, toolkitVariables } from '../../packages/native/dist/build.js';

const ZIG_VERSION = '0.15.2';

/** For each folder of prebuilds/: zig's name for the target, with the oldest system supported, and CMake's. */
export const TARGETS = {
  // Windows comes first because it takes longest.
  'win32-x64': ['x86_64-windows-gnu', 'Windows'],
  'win32-arm64': ['aarch64-windows-gnu', 'Windows'],
  'linux-x64': ['x86_64-linux-gnu.2.28', 'Linux'],
  'linux-arm64': ['aarch64-linux-gnu.2.28', 'Linux'],
  'linux-x64-musl': ['x86_64-linux-musl', 'Linux'],
  'linux-arm64-musl': ['aarch64-linux-musl', 'Linux'],
  'darwin-x64': ['x86_64-macos.11.0', 'Darwin'],
  'darwin-arm64': ['aarch64-macos.11.0', 'Darwin'],
  'freebsd-x64': ['x86_64-freebsd.13.4', 'FreeBSD'],
};

const here = import.meta.dirname;
const nodeApiHeaders = createRequire(join(here, '../../packages/native/'))('node-api-headers').include_dir;

async function run(program, ...args) {
  try {
    return (await promisify(execFile)(program, args, { maxBuffer: Infinity })).stdout.trim();
  } catch (error) {
    throw new Error(`${error.message}${error.stdout}`);
  }
}

/** Finds or installs zig, and gives its executable and its library folder. */
export async function findZig() {
  const install = () => run(join(here, '../rigs/setup/conda'), 'zig', `zig=${ZIG_VERSION}`);
  const executable = process.env.ZIG || join(await install(), 'bin/zig');
  const version = await run(executable, 'version');
  // runtime.cc depends on how this version's libc++ is divided into files.
  if (version !== ZIG_VERSION) throw new Error(`${executable} is zig ${version}, but ${ZIG_VERSION} is needed`);
  // zig gives a path relative to the current folder when it can.
  const library = resolve(/\.lib_dir = "(.*)"/.exec(await run(executable, 'env'))[1]);
  return { executable, library };
}

/**
 * The C++ symbols that a stripped binary names. An addon may leave symbols undefined, for Node to supply, so the linker
 * would not notice one that runtime.cc lacks.
 */
export function cppSymbolsIn(binary) {
  const names =
    binary.toString('latin1').match(/(?<=\0_?)(_Z[A-Za-z]\w+|__cxa_\w+|__gxx_\w+|_Unwind_\w+)(?=\0)/g) ?? [];
  const fromLibc = ['__cxa_atexit', '__cxa_finalize'];
  // The TLS addon has the names of V8's as mere text, to look them up while it runs.
  return [...new Set(names)].filter((name) => !fromLibc.includes(name) && !name.startsWith('_ZNK2v8'));
}

/** Builds in the folder `build`, and copies each addon to `<destination(package)>/<target>/`. */
export async function crossBuild({ zig, target, packages, build, destination }) {
  const [triple, system] = TARGETS[target];
  const wanted = packages.filter((each) => hasAddonFor(each, target));
  const variables = [
    ...toolkitVariables(),
    `ANYLOOP_PACKAGES=${wanted.map((each) => each.folder).join(';')}`,
    `CMAKE_JS_INC=${nodeApiHeaders}`,
    `CMAKE_SYSTEM_NAME=${system}`,
    `CMAKE_TOOLCHAIN_FILE=${join(here, 'toolchain.cmake')}`,
    `ZIG=${zig.executable}`,
    `ZIG_LIB=${zig.library}`,
    `ZIG_TARGET=${triple}`,
  ];
  await run('cmake', '-S', here, '-B', build, ...variables.map((each) => `-D${each}`));
  await run('cmake', '--build', build);

  for (const each of wanted) {
    const folder = join(build, 'addons', basename(each.folder));
    for (const file of readdirSync(folder).filter((name) => name.endsWith('.node'))) {
      const missing = cppSymbolsIn(readFileSync(join(folder, file)));
      if (missing.length > 0) throw new Error(`${target}/${file} needs what runtime.cc lacks: ${missing.join(' ')}`);
      cpSync(join(folder, file), join(destination(each), target, file));
    }
  }
}
