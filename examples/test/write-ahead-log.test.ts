import { execFileSync } from 'node:child_process';
import { appendFileSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createLoop } from 'anyloop';
import { simulate } from 'anyloop/sim';
import { expect, test, vi } from 'vitest';
import { openLog, replaceLog } from '../write-ahead-log/log.mjs';
import { temporaryFolder } from './site.js';
import { backends } from './start-server.js';

const PATH = '/data/log';
const seeds = Array.from({ length: 100 }, (_, index) => index + 1);
const textsOf = (log: { records: Buffer[] }) => log.records.map(String);

test.each(backends)('keeps notes from run to run, and drops a torn one, on %s', (backend) => {
  const path = join(temporaryFolder(), 'notes.log');
  const program = join(import.meta.dirname, '../write-ahead-log/notes.mjs');
  const env = { ...process.env, ANYLOOP_BACKEND: backend };
  const notes = (...added: string[]) => String(execFileSync(process.execPath, [program, path, ...added], { env }));
  notes('one', 'two');
  appendFileSync(path, Buffer.alloc(20));
  notes('three');
  expect(notes()).toBe('one\ntwo\nthree\n');
});

test('leaves a file that is no log alone', async () => {
  const path = join(temporaryFolder(), 'letter.txt');
  writeFileSync(path, 'Dear reader, this is no log.');
  const loop = createLoop();
  await expect(openLog(loop, path)).rejects.toThrow('is not a log');
  await loop.close();
  expect(readFileSync(path, 'utf8')).toBe('Dear reader, this is no log.');
});

test('loses no confirmed record, and invents none, over repeated crashes', async () => {
  let [confirmations, losses] = [0, 0];
  for (const seed of seeds) {
    await simulate({ seed, disk: { strictSync: true } }, async (sim) => {
      let attempted: string[] = [];
      let confirmed = 0;
      for (let life = 0; life < 4; life++) {
        const log = await openLog(sim.host('db'), PATH);
        expect(log.records.length).toBeGreaterThanOrEqual(confirmed);
        expect(textsOf(log)).toEqual(attempted.slice(0, log.records.length));
        losses += attempted.length - log.records.length;
        attempted = textsOf(log);
        const writer = async () => {
          for (;;) {
            const count = attempted.push(`${life}.${attempted.length} `.repeat(1 + sim.random() * 200));
            await log.append(attempted.at(-1));
            confirmed = Math.max(confirmed, count);
            confirmations++;
          }
        };
        for (let writers = 0; writers < 3; writers++) void writer();
        await sim.host('clock').sleep(sim.random() * 30);
        sim.crash('db');
      }
    });
  }
  expect(Math.min(confirmations, losses)).toBeGreaterThan(100);
});

test('holds the old records or the new ones after a crash during compaction', async () => {
  const outcomes = new Set<string>();
  for (const seed of seeds) {
    await simulate({ seed }, async (sim) => {
      await replaceLog(sim.host('db'), PATH, ['a', 'b']);
      void replaceLog(sim.host('db'), PATH, ['ab']);
      await sim.host('clock').sleep(sim.random() * 25);
      sim.crash('db');
      outcomes.add(textsOf(await openLog(sim.host('db'), PATH)).join());
    });
  }
  expect([...outcomes].sort()).toEqual(['a,b', 'ab']);
});

test('confirms nothing behind a write that failed', () =>
  simulate({ seed: 1 }, async (sim) => {
    const log = await openLog(sim.host('db'), PATH);
    sim.fail('db', 'pwrite', 'ENOSPC');
    const outcomes = await Promise.allSettled([log.append('lost'), log.append('behind it')]);
    expect(outcomes.map(({ status }) => status)).toEqual(['rejected', 'rejected']);
    await expect(log.append('later')).rejects.toMatchObject({ code: 'ENOSPC' });
  }));

test('confirms nothing behind a write whose failure it has yet to hear of', () =>
  simulate({ seed: 1 }, async (sim) => {
    const loop = sim.host('db');
    await replaceLog(loop, PATH, []);
    const file = await loop.open(PATH, 'r+');
    vi.spyOn(loop, 'open').mockResolvedValueOnce(file);
    const log = await openLog(loop, PATH);
    vi.spyOn(file, 'write').mockRejectedValueOnce(new Error('failed before the sync'));
    const outcomes = await Promise.allSettled([log.append('lost'), log.append('behind it')]);
    expect(outcomes.map(({ status }) => status)).toEqual(['rejected', 'rejected']);
  }));

test('keeps what it confirms in a log whose rename was never made durable', async () => {
  for (const seed of seeds.slice(0, 20)) {
    await simulate({ seed, disk: { strictSync: true } }, async (sim) => {
      const loop = sim.host('db');
      vi.spyOn(loop, 'syncDirectory').mockResolvedValueOnce();
      await replaceLog(loop, PATH, ['a']);
      await (await openLog(loop, PATH)).append('b');
      sim.crash('db');
      expect(textsOf(await openLog(sim.host('db'), PATH))).toEqual(['a', 'b']);
    });
  }
});
