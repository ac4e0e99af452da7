// Builds the addon of the package in the current folder with cmake-js.
//
//   --if-supported    do nothing unless "binary.platforms" in package.json covers the target
//   --target t        the target's name, when cross-compiling; this host's by default
//   --output dir      where <target>/<name>.node goes; ./prebuilds by default
//   --build dir       CMake's working folder; ./build/<target> by default
//   -D NAME=value     a CMake variable, such as ANYLOOP_SANITIZE=ON or CMAKE_TOOLCHAIN_FILE=…
import { parseArgs } from 'node:util';
import { buildAddon, hasAddonFor, readPackage } from './build.js';
import { hostTarget } from './index.js';

const { values } = parseArgs({
  options: {
    'if-supported': { type: 'boolean' },
    target: { type: 'string', default: hostTarget },
    output: { type: 'string' },
    build: { type: 'string' },
    define: { type: 'string', short: 'D', multiple: true },
  },
});

if (!values['if-supported'] || hasAddonFor(readPackage('.'), values.target)) {
  buildAddon('.', { ...values, variables: values.define });
}
