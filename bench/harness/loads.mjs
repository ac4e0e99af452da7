// What keeps a subject busy. A load is given the running subject, and gives a function that works for about some
// seconds and resolves with `{ count, seconds, p99 }`. Between such slices everything is idle. The function's `polling`,
// if it has one, does the same without sleeping between replies.
import { native } from './native.mjs';
import { run } from './processes.mjs';

/** The native load generator, with options as named in native/load.c. It speaks TLS if the subject does. */
export const generator =
  (options) =>
  async ({ port, spawn }, parameters) => {
    const all = { port, ...options, ...parameters.load };
    const flags = Object.entries(all).map(([name, value]) => (value === true ? `--${name}` : `--${name}=${value}`));
    const load = spawn([native('load', parameters.tls), ...flags]);
    await load.answer();
    return Object.assign((seconds) => load.ask(`${seconds} sleep`), {
      polling: (seconds) => load.ask(`${seconds} poll`),
    });
  };

/** For a program that makes its own load. */
export const itself =
  ({ server }) =>
  (seconds) =>
    server.ask(seconds);

/** redis-benchmark's SET and GET. It takes a count and not a time, so each slice is sized by the one before. */
export const redisBenchmark =
  (depth) =>
  ({ port }) => {
    let rate = 50_000;
    return async (seconds) => {
      const each = Math.ceil((rate * seconds) / 2 / depth) * depth;
      const options = ['-h', '127.0.0.1', '-p', port, '-t', 'set,get', '-r', 1000, '-P', depth, '-n', each, '--csv'];
      const report = await run('redis-benchmark', ...options);
      const rows = report.match(/^"[GS]ET".*/gm).map((row) => JSON.parse(`[${row}]`));
      const elapsed = rows.reduce((sum, row) => sum + each / row[1], 0);
      rate = (2 * each) / Math.max(elapsed, 0.001);
      return { count: 2 * each, seconds: elapsed, p99: 1000 * Math.max(...rows.map((row) => row[6])) };
    };
  };
