import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { fillIn } from '../report/publish.mjs';
import { render } from '../report/sections.mjs';

const costing = (cost: number) => ({ cost, costs: [cost] });
const echo = {
  uring: costing(10),
  'uring@26': { error: 'crashed' },
  epoll: costing(20),
  'c-uring': costing(9.499),
  'c-epoll': costing(20),
  node26: costing(15),
};
const report = { backend: 'uring', versions: {}, missing: { bun: 'not found' }, results: { echo } };

test('the report marks each goal as met, missed or not measured, and never rounds a miss up', () => {
  const { sections } = render(report);
  expect(sections.comparisons).toContain('| 0.95 × C | **0.94 missed** | not measured |');
  expect(sections.comparisons).toContain('| 1.05 × Bun | not measured | not measured |');
  expect(sections.comparisons).toContain('| 1.4 × Node 26 | 1.50 met | not measured |');
  expect(sections.backends).toContain('| 2.00 |');
  expect(sections['set-up']).toContain('not available: Bun. Failed: anyloop, uring, Node 26 on `echo`');
});

test('ratios are taken round by round, so a machine that slows down between two turns does not decide them', () => {
  const drifting = { uring: { cost: 10, costs: [10, 10, 20] }, node26: { cost: 30, costs: [15, 30, 30] } };
  const { sections } = render({ ...report, results: { echo: drifting } });
  expect(sections.comparisons).toContain('| 1.4 × Node 26 | 1.50 met |');
});

test('publishing replaces the generated sections of the page and nothing else', () => {
  const page = readFileSync(join(import.meta.dirname, '../../docs/performance.md'), 'utf8');
  const { sections } = render(report);
  const blank = Object.fromEntries(Object.keys(sections).map((name) => [name, '']));
  const published = fillIn(page, sections);
  expect(published).toContain(sections.comparisons);
  expect(published).toContain('## Method');
  expect(fillIn(published, blank)).toBe(fillIn(page, blank));
});
