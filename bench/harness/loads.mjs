// What keeps a subject busy. A load is given the running subject, and gives a function that works for about some
// seconds and resolves with `{ count, seconds, p99 }`. Between such slices everything is idle.
import { native } from './native.mjs';
import { run } from './processes.mjs';

/** The native load generator, with options as named in native/load.c. */
export const generator =
  (options) =>
  async ({ port, spawn }, parameters) => {
    const all = { port, ...options, ...parameters.load };
    const flags = Object.entries(all).map(([name, value]) => (value === true ? `--${name}` : `--${name}=${value}`));
    const load = spawn([native('load'), ...flags]);
    await load.answer();
    return (seconds) => load.ask(seconds);
  };

/** For a program that makes its own load. */
export const itself =
  ({ server }) =>
  (seconds) =>
    server.ask(seconds);

/** wrk, for TLS, which the generator does not speak. It counts in whole seconds, so an interrupt ends it early. */
export const wrk =
  ({ port }) =>
  async (seconds) => {
    const command = ['wrk', '-t1', '-c32', '-d1h', '--latency', `https://127.0.0.1:${port}/`];
    const report = await run('timeout', '--preserve-status', '--signal=INT', seconds, ...command);
    if (/Socket errors|Non-2xx/.test(report)) throw new Error(report);
    const count = Number(/(\d+) requests in/.exec(report)[1]);
    const [, p99, unit] = /99%\s+([\d.]+)(us|ms|s)/.exec(report);
    const rate = /Requests\/sec:\s+([\d.]+)/.exec(report)[1];
    return { count, seconds: count / rate, p99: p99 * { us: 1, ms: 1e3, s: 1e6 }[unit] };
  };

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
