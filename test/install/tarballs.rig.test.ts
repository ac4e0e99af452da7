import { cpSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, symlinkSync } from 'node:fs';
import { basename, join } from 'node:path';
import { hostTarget } from '@anyloop/native';
import { beforeAll, describe, expect, test, vi } from 'vitest';
import { cppSymbolsIn } from '../../scripts/cross/build.mjs';
import { folders, NATIVE, Project, root, run } from './project.js';

vi.setConfig({ testTimeout: 900_000 });

const release = join(root, 'release');
const tool = (name: string) => join(root, 'node_modules/.bin', name);
const filesIn = (folder: string) =>
  readdirSync(folder, { recursive: true, encoding: 'utf8' }).filter((name) => statSync(join(folder, name)).isFile());

const nameOf = (folder: string) => (folder === 'anyloop' ? folder : `@anyloop/${folder}`);
const { version } = JSON.parse(readFileSync(join(root, 'packages/anyloop/package.json'), 'utf8'));
const tarballOf = (folder: string) =>
  join(release, `anyloop-${folder === 'anyloop' ? '' : `${folder}-`}${version}.tgz`);

/** A PATH with the package managers and what their launchers use, but no compiler. */
let withoutCompiler: NodeJS.ProcessEnv;
let viaNpm: Project;
let viaPnpm: Project;

async function installWithNpm(): Promise<Project> {
  const project = new Project();
  await project.run(['npm', 'install', '--ignore-scripts', '--no-audit', ...folders.map(tarballOf)], withoutCompiler);
  return project;
}

async function installWithPnpm(): Promise<Project> {
  const project = new Project();
  const overrides = Object.fromEntries(folders.map((folder) => [nameOf(folder), `file:${tarballOf(folder)}`]));
  project.write('pnpm-workspace.yaml', JSON.stringify({ overrides }));
  await project.run(['pnpm', 'add', '--ignore-scripts', tarballOf('anyloop')], withoutCompiler);
  return project;
}

beforeAll(async () => {
  await run(root, ['node', 'scripts/pack.mjs']);
  const bin = new Project().path('bin');
  mkdirSync(bin);
  const programs = await run(root, ['which', 'node', 'npm', 'pnpm', 'sh', 'sed', 'dirname', 'uname']);
  for (const program of programs.split('\n')) symlinkSync(program, join(bin, basename(program)));
  withoutCompiler = { PATH: bin };
  [viaNpm, viaPnpm] = await Promise.all([installWithNpm(), installWithPnpm()]);
}, 1_200_000);

describe.concurrent('the packages', () => {
  const installed = (folder: string) => viaNpm.path('node_modules', nameOf(folder));
  const installedFiles = () =>
    folders.flatMap((each) => filesIn(installed(each)).map((file) => join(installed(each), file)));

  test('hold the addons of all nine targets', () => {
    const addons: Record<string, string[]> = {};
    for (const file of installedFiles().filter((each) => each.endsWith('.node'))) {
      const target = file.split('/').at(-2) as string;
      addons[target] = [...(addons[target] ?? []), basename(file, '.node')].sort();
    }
    const linux = ['epoll', 'poll', 'posix', 'tls', 'uring'];
    const bsd = ['kqueue', 'poll', 'posix', 'tls'];
    expect(addons).toEqual({
      'linux-x64': linux,
      'linux-arm64': linux,
      'linux-x64-musl': linux,
      'linux-arm64-musl': linux,
      'darwin-x64': bsd,
      'darwin-arm64': bsd,
      'freebsd-x64': bsd,
      'win32-x64': ['iocp', 'tls'],
      'win32-arm64': ['iocp', 'tls'],
    });
  });

  test('take under 5 MB in all, unpacked', () => {
    expect(installedFiles().reduce((sum, file) => sum + statSync(file).size, 0)).toBeLessThan(5_000_000);
  });

  test.each(folders)('%s has a README and a licence, no script, and passes publint and attw', async (folder) => {
    const files = readdirSync(installed(folder));
    expect(files).toEqual(expect.arrayContaining(['README.md', 'LICENSE']));
    // npm would run node-gyp for this file, without any script.
    expect(files).not.toContain('binding.gyp');
    expect(JSON.parse(readFileSync(join(installed(folder), 'package.json'), 'utf8')).scripts).toBeUndefined();
    expect(await run(root, [tool('publint'), 'run', '--strict', tarballOf(folder)])).toContain('All good');
    const types = await run(root, [tool('attw'), '--no-definitely-typed', tarballOf(folder)]);
    expect(types).toContain('No problems found');
  });

  test('would be refused if an addon needed a C++ library, as the one that g++ builds does', () => {
    const ordinary = readFileSync(join(root, 'packages/backend-poll/prebuilds', hostTarget, 'poll.node'));
    expect(cppSymbolsIn(ordinary)).toContain('_Znwm');
  });
});

describe.concurrent.each([
  ['npm', () => viaNpm],
  ['pnpm', () => viaPnpm],
])('installed by %s without scripts or a compiler', (_, project) => {
  test('import echoes on a native backend', async () => {
    expect(await project().echo(withoutCompiler)).toMatch(NATIVE);
  });

  test('require echoes on a native backend', async () => {
    const source = readFileSync(project().path('echo.mjs'), 'utf8');
    project().write(
      'echo.cjs',
      source.replace("import { createLoop } from 'anyloop'", "const { createLoop } = require('anyloop')"),
    );
    expect(await project().run(['node', 'echo.cjs'])).toMatch(NATIVE);
  });

  test.each(['epoll', 'poll', 'select', 'node'])('%s echoes', async (backend) => {
    expect(await project().echo({ ANYLOOP_BACKEND: backend })).toBe(backend);
  });

  test('the simulator is there', async () => {
    expect(await project().simulate()).toBe('60000');
  });

  test('the command works', async () => {
    expect(await project().run(['node_modules/.bin/anyloop', 'doctor'])).toMatch(/auto picks (uring|epoll)/);
  });

  test('a strict TypeScript program compiles and runs, as an ES module and as CommonJS', async () => {
    const files = ['consumer.mts', 'consumer.cts'];
    for (const file of files) project().addFixture('consumer.ts', file);
    const compilerOptions = {
      strict: true,
      exactOptionalPropertyTypes: true,
      module: 'nodenext',
      target: 'es2022',
      types: ['node'],
      typeRoots: [join(root, 'node_modules/@types')],
    };
    project().write('tsconfig.json', JSON.stringify({ compilerOptions, files }));
    await project().run([tool('tsc')]);
    expect(await project().run(['node', 'consumer.mjs'])).toMatch(/^(uring|epoll) typed$/);
    expect(await project().run(['node', 'consumer.cjs'])).toMatch(/^(uring|epoll) typed$/);
  });
});

test.concurrent('two installed copies work together in one process', async () => {
  const command = ['node', join(import.meta.dirname, 'two-copies.cjs'), viaNpm.folder, viaPnpm.folder];
  expect(await run(root, command)).toMatch(/^(uring|epoll) \1 !$/);
});

test.concurrent.each(['bun', 'deno'])('the packed binaries echo on %s', async (runtime) => {
  expect(await viaNpm.run([join(root, 'scripts/node-on'), runtime, 'echo.mjs'])).toMatch(NATIVE);
});

test.concurrent('the Windows binary echoes under wine', async () => {
  // With the variable set, the rig does not supply an addon of its own.
  const ANYLOOP_ADDON_DIR = `Z:${viaNpm.path('node_modules/@anyloop/backend-iocp/prebuilds')}`;
  expect(await viaNpm.run([join(root, 'scripts/node-on'), 'windows', 'echo.mjs'], { ANYLOOP_ADDON_DIR })).toBe('iocp');
});

test.concurrent.each(['epoll', 'poll'])('the arm64 binaries echo on %s under qemu', async (backend) => {
  const command = [join(root, 'scripts/node-on'), 'arm64', 'echo.mjs'];
  expect(await viaNpm.run(command, { ANYLOOP_BACKEND: backend })).toBe(backend);
});

describe.concurrent('a program bundled by esbuild', () => {
  const banner =
    "import { createRequire } from 'node:module'; const require = createRequire(import.meta.url), __dirname = import.meta.dirname;";

  async function bundle(file: string, ...options: string[]): Promise<Project> {
    const deployed = new Project();
    const outfile = `--outfile=${deployed.path('dist', file)}`;
    await viaNpm.run([tool('esbuild'), 'echo.mjs', '--bundle', '--platform=node', outfile, ...options]);
    return deployed;
  }

  test.each([
    ['app.cjs', ['--minify']],
    ['app.mjs', ['--format=esm', `--banner:js=${banner}`]],
  ])('%s runs on the node backend, and natively once the addons are copied', async (file, options) => {
    const deployed = await bundle(file, ...options);
    expect(await deployed.run(['node', `dist/${file}`])).toBe('node');
    await viaNpm.run(['node_modules/.bin/anyloop', 'copy-addons', deployed.path('dist')]);
    expect(await deployed.run(['node', `dist/${file}`])).toMatch(NATIVE);
  });

  test('carries nothing but anyloop, and not its simulator', async () => {
    const deployed = await bundle('app.cjs');
    const sources = readFileSync(deployed.path('dist/app.cjs'), 'utf8').match(/^\/\/ node_modules\/.*/gm);
    expect(sources).toContain('// node_modules/@anyloop/core/dist/index.js');
    expect(sources?.filter((source) => !/modules\/@?anyloop\/(?!backend-sim)/.test(source))).toEqual([]);
  });

  test('loads no addon from above its own folder', async () => {
    const deployed = await bundle('app.cjs');
    await viaNpm.run(['node_modules/.bin/anyloop', 'copy-addons', deployed.folder]);
    expect(await deployed.run(['node', 'dist/app.cjs'])).toBe('node');
  });
});

test.concurrent('a host without binaries runs on the node backend until they are built from source', async () => {
  const project = new Project();
  cpSync(viaNpm.folder, project.folder, { recursive: true, verbatimSymlinks: true });
  for (const folder of folders)
    rmSync(project.path('node_modules', nameOf(folder), 'prebuilds'), { recursive: true, force: true });
  expect(await project.echo()).toBe('node');

  const build = () => project.run(['node_modules/.bin/anyloop', 'build']);
  await expect(build()).rejects.toThrow('Run: npm install --no-save cmake-js@8 node-addon-api@8');
  await project.run(['npm', 'install', '--no-audit', '--no-save', 'cmake-js@8', 'node-addon-api@8']);
  await build();
  expect(await project.echo()).toMatch(NATIVE);
});
