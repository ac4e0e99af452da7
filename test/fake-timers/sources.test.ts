// Timers, ticks and the time come from core's host.ts. One that is taken from anywhere else can be faked.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';

const packages = join(import.meta.dirname, '../../packages');

/** The kit is a test itself, host.ts takes the real ones, and the simulator replaces them for the programs that it runs. */
const EXEMPT = ['conformance/', 'core/src/host.ts', 'backend-sim/src/programs/'];

const REPLACEABLE = [
  /(?<![.#\w])(setTimeout|setInterval|clear(Timeout|Interval|Immediate)|queueMicrotask)\((?!\w+\??: )/,
  /\b(process\.(nextTick|hrtime)|performance\.now|Date\.now|new Date|AbortSignal\.timeout)\(/,
  /'node:timers/,
];

function offencesIn(path: string): string[] {
  const text = readFileSync(join(packages, path), 'utf8');
  const importsImmediate = /import \{[^}]*\bsetImmediate\b[^}]*\} from/.test(text);
  const patterns = importsImmediate ? REPLACEABLE : [...REPLACEABLE, /(?<![.#\w])setImmediate\(/];
  const code = text.split('\n').filter((line) => !/^\s*(\/\/|\/?\*)/.test(line));
  return code.filter((line) => patterns.some((each) => each.test(line))).map((line) => `${path}: ${line.trim()}`);
}

test('no package uses a timer, tick or clock that a test could replace', () => {
  const sources = readdirSync(packages)
    .filter((name) => readdirSync(join(packages, name)).includes('src'))
    .flatMap((name) =>
      readdirSync(join(packages, name, 'src'), { recursive: true }).map((file) => `${name}/src/${file}`),
    )
    .map((path) => path.replaceAll('\\', '/'))
    .filter((path) => path.endsWith('.ts') && !EXEMPT.some((prefix) => path.startsWith(prefix)));
  expect(sources.length).toBeGreaterThan(100);
  expect(sources.flatMap(offencesIn)).toEqual([]);
});
