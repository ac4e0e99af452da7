// Writes a run into the pages that show it.
import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { benchFolder } from '../harness/native.mjs';
import { render } from './pages.mjs';

/** Replaces each `<!-- bench:name -->` … `<!-- /bench -->` of `page` with the section of that name. */
export function fillIn(page, sections) {
  return page.replace(/(<!-- bench:([\w-]+) -->).*?(<!-- \/bench -->)/gs, (_, opening, name, closing) => {
    if (!(name in sections)) throw new Error(`There is no section named '${name}'.`);
    return `${opening}\n\n${sections[name]}\n\n${closing}`;
  });
}

export function publish(report) {
  const { svg, results, sections } = render(report);
  const root = join(benchFolder, '..');
  const pages = ['README.md', 'docs/performance.md'].map((page) => join(root, page));
  for (const page of pages) writeFileSync(page, fillIn(readFileSync(page, 'utf8'), sections));
  writeFileSync(join(root, 'docs/performance.svg'), svg);
  writeFileSync(join(benchFolder, 'results.md'), results);
  execFileSync(join(root, 'node_modules/.bin/biome'), ['format', '--write', ...pages], { cwd: root });
}
