// The PostgreSQL client against a real server, from Debian's postgresql package.
import { execFile } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { createLoop } from 'anyloop';
import { afterAll, describe, expect, onTestFinished, test } from 'vitest';
import { localhost } from '../../packages/ecosystem-tests/test/support/certificates.js';
import { startPostgres } from '../../test/support/daemons.mjs';
import { connect } from '../postgres/connection.mjs';
import { Pool } from '../postgres/pool.mjs';
import { backends } from './start-server.js';

const { port, stop } = await startPostgres(localhost);
afterAll(stop);

const account = { host: '127.0.0.1', port, user: 'ada', password: 'pässword', database: 'postgres' };
const admin = await connect({ ...account, user: 'test' });
await admin.query("create user ada password 'pässword'");
await admin.close();

const only = async (querying) => Object.values((await querying).rows[0])[0];
const trusting = { ca: localhost.cert, servername: 'localhost' };
const setUps = backends
  .filter((backend) => backend !== 'poll' && backend !== 'select')
  .flatMap((backend) => [false, true].map((secure) => ({ backend, secure })));

describe.each(setUps)('on $backend, TLS $secure', ({ backend, secure }) => {
  function options() {
    const loop = createLoop({ backend });
    onTestFinished(() => loop.close());
    return { ...account, loop, tls: secure && trusting };
  }

  test('logs in with SCRAM, and carries values of every kind and size', async () => {
    const connection = await connect(options());
    expect(await only(connection.query('select ssl from pg_stat_ssl where pid = pg_backend_pid()'))).toBe(secure);
    const row = { a: "'; drop --🌍", b: 2n ** 62n, c: null, d: { list: [1] }, e: -1.5, f: '' };
    const typed = 'select $1::text a, $2::int8 b, $3::int c, $4::jsonb d, $5::float8 e, $6::text f';
    expect(await connection.query(typed, Object.values(row))).toEqual({ rows: [row], tag: 'SELECT 1' });
    // In hexadecimal this is longer than the usual limit of a frame.
    const blob = randomBytes(9_000_000);
    expect((await only(connection.query('select $1::bytea', [blob]))).equals(blob)).toBe(true);
    expect((await connection.query('select generate_series(1, 20000) n')).rows.at(-1)).toEqual({ n: 20_000 });
    await expect(connection.query('select 1\0')).rejects.toThrow('zero byte');
    await connection.close();
  });

  test('pipelines queries, and finishes them before it closes', async () => {
    const { loop, ...rest } = options();
    const connection = await connect({ loop, ...rest });
    const divide = (by) => only(connection.query('select 6000 / $1::int', [by])).catch(({ code }) => code);
    const divisors = Array.from({ length: 2000 }, (_, index) => index % 4);
    const quotients = Promise.all(divisors.map(divide));
    await connection.close();
    expect(await quotients).toEqual(divisors.map((by) => (by === 0 ? '22012' : 6000 / by)));
    expect(loop.metrics().operations.sends).toBeLessThan(200);
  });

  test('cancels one query and goes on', async () => {
    const { loop, ...rest } = options();
    const connection = await connect({ loop, ...rest });
    const slow = connection.query('select pg_sleep(600)', [], { signal: loop.deadline(0) });
    const next = only(connection.query('select 1'));
    await expect(slow).rejects.toMatchObject({ code: '57014' });
    expect(await next).toBe(1);
  });

  test('pools connections, and replaces one that died or was left in a transaction', async () => {
    const pool = new Pool({ ...options(), size: 3 });
    const processes = async () =>
      new Set(await Promise.all(Array.from({ length: 30 }, () => only(pool.query('select pg_backend_pid()')))));
    const before = await processes();
    expect(before.size).toBe(3);
    await pool.query('begin');
    await expect(pool.query('select pg_terminate_backend(pg_backend_pid())')).rejects.toMatchObject({ code: '57P01' });
    expect([...(await processes())].filter((pid) => before.has(pid))).toHaveLength(1);
    await pool.close();
  });
});

test('a wrong password and an unknown certificate are refused', async () => {
  await expect(connect({ ...account, password: 'guess' })).rejects.toMatchObject({ code: '28P01' });
  await expect(connect({ ...account, tls: true })).rejects.toMatchObject({ code: 'DEPTH_ZERO_SELF_SIGNED_CERT' });
});

test('the command prints rows', async () => {
  const env = {
    PGHOST: account.host,
    PGPORT: `${port}`,
    PGUSER: 'ada',
    PGPASSWORD: 'pässword',
    PGDATABASE: 'postgres',
  };
  const command = [join(import.meta.dirname, '../postgres/main.mjs'), 'select 6 * 7 as answer'];
  const { stdout } = await promisify(execFile)(process.execPath, command, { env });
  expect(stdout).toMatch(/answer.*42.*SELECT 1/s);
});
