import { randomBytes } from 'node:crypto';
import { SocketStream, toDuplex } from 'anyloop/node';
import { AbstractConnector, Redis } from 'ioredis';
import pg from 'pg';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { startPostgres, startRedis } from '../../../test/support/daemons.mjs';
import { localhost } from './support/certificates.js';
import { HOST, loopOn, runRegistered } from './support/network.js';

let postgres: { port: number; stop(): Promise<void> } | undefined;
let redis: typeof postgres;

beforeAll(async () => {
  postgres = await startPostgres(localhost);
  redis = await startRedis();
});
afterAll(() => Promise.all([postgres?.stop(), redis?.stop()]));

describe.each(['epoll', 'uring', 'node'] as const)('real databases on %s', (backend) => {
  test.each([false, true])('pg queries PostgreSQL (TLS: %s)', async (secure) => {
    const loop = loopOn(backend);
    const client = new pg.Client({
      host: HOST,
      port: postgres?.port,
      user: 'test',
      database: 'postgres',
      ssl: secure && { ca: localhost.cert, servername: 'localhost' },
      stream: () => new SocketStream({ loop }),
    });
    await client.connect();
    const encrypted = await client.query('select ssl from pg_stat_ssl where pid = pg_backend_pid()');
    expect(encrypted.rows).toEqual([{ ssl: secure }]);
    const blob = randomBytes(2_000_000);
    expect((await client.query('select $1::bytea as blob', [blob])).rows[0].blob.equals(blob)).toBe(true);
    expect((await client.query('select generate_series(1, 20000) as n')).rows.at(-1)).toEqual({ n: 20_000 });
    await client.end();
    expect(loop.metrics().bytesWritten).toBeGreaterThan(blob.length);
  });

  test('ioredis pipelines commands to Redis, and reconnects', async () => {
    const loop = loopOn(backend);
    class Connector extends AbstractConnector {
      constructor() {
        super(1000);
      }

      async connect() {
        this.stream = toDuplex(await loop.connect({ host: HOST, port: redis?.port as number })) as never;
        return this.stream;
      }
    }
    const client = new Redis({ Connector, keyPrefix: backend });
    const counts = await Promise.all(Array.from({ length: 5000 }, () => client.incr('count')));
    expect(counts).toEqual(counts.map((_, index) => index + 1));
    const blob = randomBytes(2_000_000);
    await client.set('blob', blob);
    await client.client('KILL', 'ID', await client.client('ID'), 'SKIPME', 'no');
    expect((await client.getBuffer('blob'))?.equals(blob)).toBe(true);
    await client.quit();
    expect(loop.metrics().operations.connects).toBe(2);
  });
});

test.each(['epoll', 'uring'] as const)('pg and ioredis run as they are under register on %s', async (backend) => {
  const source = `
    import { randomBytes } from 'node:crypto';
    import { defaultLoop } from 'anyloop';
    import { Redis } from 'ioredis';
    import pg from 'pg';
    const blob = randomBytes(2_000_000);
    for (const ssl of [false, ${JSON.stringify({ ca: localhost.cert, servername: 'localhost' })}]) {
      const client = new pg.Client({ host: '${HOST}', port: ${postgres?.port}, user: 'test', database: 'postgres', ssl });
      await client.connect();
      console.log((await client.query('select $1::bytea as blob', [blob])).rows[0].blob.equals(blob));
      await client.end();
    }
    const client = new Redis({ host: '${HOST}', port: ${redis?.port}, keyPrefix: 'register ${backend}' });
    console.log((await Promise.all(Array.from({ length: 5000 }, () => client.incr('count')))).at(-1));
    await client.set('blob', blob);
    await client.client('KILL', 'ID', await client.client('ID'), 'SKIPME', 'no');
    console.log((await client.getBuffer('blob')).equals(blob), defaultLoop().metrics().operations.connects);
    await client.quit();`;
  expect(await runRegistered(backend, source)).toBe('true\ntrue\n5000\ntrue 4\n');
});
