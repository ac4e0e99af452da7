// Cross-builds the addons for musl into ./addons, as a release does.
import { join, resolve } from 'node:path';
import { withDependencies } from '../../../packages/native/dist/build.js';
import { crossBuild, findZig } from '../../cross/build.mjs';

await crossBuild({
  zig: await findZig(),
  target: 'linux-x64-musl',
  packages: withDependencies(join(import.meta.dirname, '../../../packages/anyloop')),
  build: resolve('build'),
  destination: () => resolve('addons'),
});
