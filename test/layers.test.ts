// Biome's noImportCycles covers the files within a package. This covers what the packages may know of each other.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';

const packages = join(import.meta.dirname, '../packages');

/** A package may import only from those with a lower number. */
function layerOf(folder) {
  const layers = {
    core: 0,
    native: 0,
    posix: 1,
    'node-net': 1,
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
