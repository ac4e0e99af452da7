// Numbers and tables as the report prints them.
import { markdownTable } from 'markdown-table';

const threeDigits = new Intl.NumberFormat('en', { maximumSignificantDigits: 3, minimumSignificantDigits: 3 });

/** A measurement to three significant digits, or nothing if it was not taken. */
export const figure = (value) => (Number.isFinite(value) ? threeDigits.format(value) : '');

/** A ratio to two decimals, rounded down, so that a miss never prints as its target. */
export const ratio = (value) => (Number.isFinite(value) ? (Math.floor(value * 100) / 100).toFixed(2) : '');

/** A median with its range, or nothing if it was not measured. */
export function interval(measured, format = ratio) {
  if (!measured) return '';
  const [median, low, high] = [measured.median, measured.low, measured.high].map(format);
  return low === high ? median : `${median} (${low}–${high})`;
}

/** A Markdown table whose first columns are text and the rest numbers. Empty columns are left out. */
export function table(heading, rows, { textColumns = 1, pad = true } = {}) {
  const used = (_, column) => rows.some((row) => row[column]);
  const align = heading.map((_, column) => (column < textColumns ? 'l' : 'r')).filter(used);
  return markdownTable(
    [heading, ...rows].map((row) => row.filter(used)),
    { align, alignDelimiters: pad },
  );
}
