// The PostgreSQL client under the simulator, against a scripted server. postgres.rig.test.ts uses a real one.
import { explore, simulate } from 'anyloop/sim';
import { expect, test } from 'vitest';
import { connect } from '../postgres/connection.mjs';
import { Pool } from '../postgres/pool.mjs';
import { scriptedServer } from './scripted-postgres.js';

const seeds = { seeds: 40 };
const client = (sim, more = {}) => ({ loop: sim.host('client'), host: 'db', user: 'ada', ...more });
const answerOf = ({ rows }) => rows[0].answer;

test('pipelined queries get their own replies in one round trip, and a failure affects only its own', () =>
  explore({ ...seeds, latency: 100, fragmentation: 0.3 }, async (sim) => {
    await scriptedServer(sim);
    const connection = await connect(client(sim));
    const began = sim.now();
    const outcomes = await Promise.allSettled(['a', 'fail', 'ü'].map((text) => connection.query(text).then(answerOf)));
    expect(outcomes.map(({ value, reason }) => value ?? reason.code)).toEqual(['a', '42601', 'ü']);
    expect(sim.now() - began).toBeLessThan(400);
    await connection.close();
    await expect(connection.query('b')).rejects.toThrow('closed');
  }));

test('a cancel, whenever it comes, hits no other query', () =>
  explore({ seeds: 200 }, async (sim) => {
    await scriptedServer(sim);
    const connection = await connect(client(sim));
    const signal = sim.host('client').deadline(sim.random() * 60);
    const [before, cancelled, after] = await Promise.allSettled([
      connection.query('sleep 10'),
      connection.query(sim.random() < 0.5 ? 'sleep 15' : 'sleep 60000', [], { signal }),
      connection.query('sleep 200'),
    ]);
    expect([before.status, after.status]).toEqual(['fulfilled', 'fulfilled']);
    expect([undefined, '57014', signal.reason.code]).toContain(cancelled.reason?.code);
    expect(sim.now()).toBeLessThan(1000);
  }));

test('a deadline holds although the server cannot be reached, and the pool recovers', () =>
  explore(seeds, async (sim) => {
    await scriptedServer(sim);
    const pool = new Pool(client(sim, { size: 1 }));
    await pool.query('a');
    const heal = sim.partition('client', 'db');
    const signal = sim.host('client').deadline(1000);
    const outcomes = await Promise.allSettled([pool.query('b', [], { signal }), pool.query('c', [], { signal })]);
    expect(outcomes.map(({ reason }) => reason.name)).toEqual(['TimeoutError', 'TimeoutError']);
    expect(sim.now()).toBeLessThan(7000);
    heal();
    expect(answerOf(await pool.query('d'))).toBe('d');
  }));

test('when the server crashes, each query of a pool gets its own reply or an error', () =>
  explore(seeds, async (sim) => {
    const server = await scriptedServer(sim);
    const pool = new Pool(client(sim, { size: 3 }));
    const texts = Array.from({ length: 20 }, (_, index) => `sleep ${index}`);
    const settling = Promise.allSettled(texts.map((text) => pool.query(text).then(answerOf)));
    await sim.host('client').sleep(sim.random() * 80);
    expect(server.connections).toBeLessThanOrEqual(3);
    sim.crash('db');
    await scriptedServer(sim);
    for (const [index, { value, reason }] of (await settling).entries()) {
      if (reason) expect(reason.code).toMatch(/^ECONN|EPIPE/);
      else expect(value).toBe(texts[index]);
    }
    await sim.host('client').sleep(100);
    expect(answerOf(await pool.query('again'))).toBe('again');
    await pool.close();
  }));

test.each([
  ['cut', 'ERR_FRAME_TRUNCATED'],
  ['nonsense', 'ERR_FRAME_INVALID'],
])('a reply that is %s fails every query that waits', (text, code) =>
  explore({ seeds: 5 }, async (sim) => {
    await scriptedServer(sim);
    const connection = await connect(client(sim));
    const outcomes = await Promise.allSettled([connection.query(text), connection.query('next')]);
    expect(outcomes.map(({ reason }) => reason.code)).toEqual([code, code]);
    await connection.close();
  }),
);

test.each([
  ['does not know the password', { password: 'secret' }, { login: 'impostor' }, 'does not know the password'],
  ['offers no TLS', { tls: true }, {}, 'does not offer TLS'],
  ['never answers', {}, { login: 'silent' }, 'aborted'],
])('a server that %s is refused, and nothing stays open', (_what, options, script, complaint) =>
  simulate({ seed: 1 }, async (sim) => {
    await scriptedServer(sim, script);
    await expect(connect(client(sim, options))).rejects.toThrow(complaint);
    await sim.host('client').sleep(1);
    expect(sim.host('client').metrics().open.socket).toBe(0);
  }),
);
