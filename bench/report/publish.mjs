// Writes a run into docs/performance.md, between its markers, and the chart beside it.
import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { benchFolder, buildFolder } from '../harness/native.mjs';
import { render } from './sections.mjs';

/** Replaces each `<!-- bench:name -->` … `<!-- /bench -->` of `page` with the section of that name. */
export function fillIn(page, sections) {
  return Object.entries(sections).reduce((text, [name, content]) => {
    const slot = new RegExp(`(<!-- bench:${name} -->).*?(<!-- /bench -->)`, 's');
    if (!slot.test(text)) throw new Error(`The page has no markers for the section '${name}'.`);
    return text.replace(slot, (_, opening, closing) => `${opening}\n\n${content}\n\n${closing}`);
  }, page);
}

export function publish(report) {
  writeFileSync(join(buildFolder, 'published.json'), JSON.stringify(report, null, 2));
  const { svg, sections } = render(report);
  const root = join(benchFolder, '..');
  const page = join(root, 'docs/performance.md');
  writeFileSync(page, fillIn(readFileSync(page, 'utf8'), sections));
  writeFileSync(join(root, 'docs/performance.svg'), svg);
  execFileSync(join(root, 'node_modules/.bin/biome'), ['format', '--write', page], { cwd: root });
}
