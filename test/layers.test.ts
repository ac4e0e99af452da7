// What the packages may know of each other, and the files of core. Biome's noImportCycles overlooks type imports.
import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';

const packages = join(import.meta.dirname, '../packages');

/** A package may import only from those with a lower number. */
function layerOf(folder) {
  const layers = {
    core: -1,
    native: 0,
    posix: 1,
    'node-net': 1,
    tls: 1,
    'backend-kqueue': 3,
    'backend-uring': 3,
    anyloop: 4,
    conformance: 5,
  };
  return layers[folder] ?? (folder.startsWith('backend-') ? 2 : Infinity);
}

function sourcesOf(folder) {
  return readdirSync(join(packages, folder), { recursive: false })
    .filter((name) => name === 'src')
    .flatMap(() => readdirSync(join(packages, folder, 'src'), { recursive: true }))
    .filter((name) => name.endsWith('.ts'))
    .map((name) => ({ name, text: readFileSync(join(packages, folder, 'src', name), 'utf8') }));
}

test.each(readdirSync(packages))('%s imports only from the layers below it', (folder) => {
  const imports = /(?:from |require\(|import\()'(?:@anyloop\/([\w-]+)|(anyloop))[/']/g;
  const wrong = sourcesOf(folder).flatMap(({ name, text }) =>
    [...text.matchAll(imports)]
      .map(([, inner, umbrella]) => inner ?? umbrella)
      .filter((imported) => imported !== folder && layerOf(imported) >= layerOf(folder))
      .map((imported) => `${name} imports ${imported}`),
  );
  expect(wrong).toEqual([]);
});

test('core knows no backend and no operating system', () => {
  const forbidden =
    /process\.(platform|arch|versions)|os\.(platform|type)|'(uring|epoll|kqueue|iocp|select|win32|linux|darwin)'/;
  const sources = sourcesOf('core');
  expect(sources.length).toBeGreaterThan(0);
  expect(sources.filter(({ text }) => forbidden.test(text)).map(({ name }) => name)).toEqual([]);
});

/** For each file of core, the files that it imports, types included. */
function importsInCore() {
  const importsOf = ({ name, text }) =>
    [...text.matchAll(/(?:from |require\(|import\()'(\.[^']+)\.js'/g)].map(([, path]) =>
      join(dirname(name), `${path}.ts`),
    );
  return new Map(sourcesOf('core').map((source) => [source.name, importsOf(source)]));
}

test('core has no import circle', () => {
  const imports = importsInCore();
  const [circles, visited] = [[], new Set()];
  const visit = (name, path) => {
    if (path.includes(name)) circles.push([...path.slice(path.indexOf(name)), name].join(' > '));
    if (visited.has(name)) return;
    visited.add(name);
    for (const next of imports.get(name)) visit(next, [...path, name]);
  };
  for (const name of imports.keys()) visit(name, []);
  expect([...imports.values()].flat().length).toBeGreaterThan(imports.size);
  expect(circles).toEqual([]);
});

test('in core, only the files that put a loop together know the adapter', () => {
  const isInAdapter = (name) => dirname(name) === 'adapter';
  const users = [...importsInCore()].filter(([name, imported]) => !isInAdapter(name) && imported.some(isInAdapter));
  expect(users.map(([name]) => name).sort()).toEqual(['index.ts', 'loop.ts']);
});
