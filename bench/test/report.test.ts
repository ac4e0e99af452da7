import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { render } from '../report/pages.mjs';
import { fillIn } from '../report/publish.mjs';

/** A result with one round in each sitting, whose cost is the same under both loads. */
const costing = (...costs: number[]) => ({
  cost: costs[0],
  sittings: costs.map((cost) => [{ cost, pollingCost: cost }]),
});
const reportOf = (results: object) => ({
  backend: 'uring',
  versions: {},
  missing: { deno: 'not found' },
  results: { 'echo-read': results },
});

test('a goal is met or missed only if every fresh start agrees, and a miss is never rounded up', () => {
  const { results } = render(
    reportOf({
      uring: costing(10, 10, 10),
      epoll: { error: 'crashed' },
      'c-uring': costing(9.499, 9.01, 9.25),
      bun: costing(12, 10.9, 13),
      node26: costing(16, 17, 18),
      node: costing(20, 20, 20),
    }),
  );
  expect(results).toContain('| 0.95 × C | **missed** | 0.92 (0.90–0.94) |');
  expect(results).toContain('| 1.1 × Bun | undecided | 1.20 (1.09–1.30) |');
  expect(results).toContain('| 1.55 × Node 26 | met | 1.70 (1.60–1.80) |');
  expect(results).toContain('| 1 × the same Node, on epoll | not measured |');
  expect(results).toContain('Of the 4 goals that were measured, 2 are met, 1 missed and 1 undecided.');
  expect(results).toMatch(/not available: Deno. Failed: anyloop, epoll, Node \d+ on `echo-read`/);
});

test('ratios are taken round by round, so a machine that slows down between two turns does not decide them', () => {
  const inTurns = (...costs: number[]) => ({ sittings: [costs.map((cost) => ({ cost }))] });
  const { results } = render(reportOf({ uring: inTurns(10, 10, 20), node26: inTurns(16, 32, 32) }));
  expect(results).toContain('| 1.55 × Node 26 | met | 1.60 |');
});

test('the README and the manual quote the load that favours anyloop less', () => {
  const under = (cost: number, pollingCost: number) => ({ sittings: [[{ cost, pollingCost }]] });
  const { sections } = render(reportOf({ uring: under(10, 10), bun: under(11, 12), node26: under(18, 15) }));
  for (const table of [sections.summary, sections.headlines]) expect(table).toMatch(/\| +1\.10 \| +1\.50 \|/);
});

test.each(['README.md', 'docs/performance.md'])(
  'publishing replaces the generated parts of %s and nothing else',
  (name) => {
    const page = readFileSync(join(import.meta.dirname, '../..', name), 'utf8');
    const { sections } = render(reportOf({ uring: costing(10), bun: costing(77.7) }));
    const blank = Object.fromEntries(Object.keys(sections).map((section) => [section, '']));
    const published = fillIn(page, sections);
    expect(published).toContain(' 7.77 |');
    expect(fillIn(published, blank)).toBe(fillIn(page, blank));
  },
);
