import { execFile } from 'node:child_process';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { describe, expect, test } from 'vitest';

const root = join(import.meta.dirname, '..');
const pages = ['README.md', 'CONTRIBUTING.md', ...readdirSync(join(root, 'docs')).map((name) => `docs/${name}`)].filter(
  (name) => name.endsWith('.md'),
);
const read = (page) => readFileSync(join(root, page), 'utf8');

function anchorsOf(page) {
  const headings = [...read(page).matchAll(/^#+ (.*)$/gm)].map(([, heading]) => heading);
  return headings.map((heading) =>
    heading
      .toLowerCase()
      .replace(/[^\w\- ]/g, '')
      .replaceAll(' ', '-'),
  );
}

describe.each(pages)('%s', (page) => {
  const programs = [...read(page).matchAll(/^```js\n(.*?)^```$/gms)].map(([, program]) => program);

  test.each(programs.map((program, index) => [index + 1, program]))('program %i runs', async (_, program) => {
    const options = { cwd: root, timeout: 50_000, env: { ...process.env, VITEST: undefined } };
    const { stdout } = await promisify(execFile)(process.execPath, ['--input-type=module', '-e', program], options);
    for (const [, promised] of program.matchAll(/\/\/ prints: (.*)$/gm)) expect(stdout).toContain(promised);
  });

  test('links lead somewhere', () => {
    const prose = read(page).replace(/^```.*?^```$/gms, '');
    const broken = [...prose.matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)].filter(([, path, anchor]) => {
      const target = path === '' ? page : join(dirname(page), path);
      return !existsSync(join(root, target)) || (anchor !== undefined && !anchorsOf(target).includes(anchor));
    });
    expect(broken.map(([link]) => link)).toEqual([]);
  });
});

test('the README lists every page', () => {
  expect(pages.filter((page) => page !== 'README.md' && !read('README.md').includes(`(${page})`))).toEqual([]);
});

test('every public name has a place in the docs', () => {
  const manual = pages.map(read).join('\n');
  const api = join(root, 'packages/core/src/api');
  const declarations = readdirSync(api).map((name) => readFileSync(join(api, name), 'utf8'));
  const members = [...declarations.join('\n').matchAll(/^ {2,4}(?:readonly )?(\w+)\??[(:]/gm)].map(([, name]) => name);
  const exported = [...Object.keys(require('anyloop')), ...Object.keys(require('anyloop/node'))];
  expect(members.length).toBeGreaterThan(100);
  expect([...members, ...exported].filter((name) => !new RegExp(`\\b${name}\\b`).test(manual))).toEqual([]);
});
