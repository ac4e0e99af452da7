// Builds the package in the current folder: one CommonJS bundle per entry point, which both `import` and `require`
// load (one copy of each class, and few files to open at start-up), and type declarations beside it.
// The entry points are those of the package's `exports`, and those that the arguments name (`cli` for src/cli.ts).
import { execSync } from 'node:child_process';
import { readFileSync, rmSync } from 'node:fs';
import { isAbsolute } from 'node:path';
import { parseArgs } from 'node:util';
import { build } from 'rolldown';

const { positionals } = parseArgs({ allowPositionals: true });
const { exports } = JSON.parse(readFileSync('package.json', 'utf8'));
const exported = Object.values(exports).flatMap((file) => /^\.\/dist\/(.*)\.js$/.exec(file)?.[1] ?? []);
const entries = [...exported, ...positionals];
const isEntry = (id) => entries.some((entry) => id === `./${entry}.js`);

rmSync('dist', { recursive: true, force: true });
await build({
  input: Object.fromEntries(entries.map((entry) => [entry, `src/${entry}.ts`])),
  platform: 'node',
  external: (id) => !id.startsWith('.') && !id.startsWith('src/') && !isAbsolute(id),
  // A `require()` of another entry point is left as it is, so that the file is read only when it is needed.
  plugins: [
    {
      name: 'lazy-entries',
      resolveId: (id, _importer, { kind }) => (kind === 'require-call' && isEntry(id) ? false : null),
    },
  ],
  output: {
    dir: 'dist',
    format: 'cjs',
    strict: true,
    // Libraries replace the global Promise with their own, whose callbacks run later, or under fake timers never.
    intro: 'const Promise = (async () => {})().constructor;',
    comments: false,
    chunkFileNames: '[name].chunk.js',
    dynamicImportInCjs: false,
  },
});
execSync('tsc', { stdio: 'inherit' });
