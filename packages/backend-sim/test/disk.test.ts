import { type Sim, simulate } from '@anyloop/backend-sim';
import type { Loop } from '@anyloop/core';
import { describe, expect, test } from 'vitest';
import { codeOf, outcomes } from './support.js';

/** A file's text with its zeros as dots, or why it cannot be opened. */
async function contentOf(loop: Loop, path: string): Promise<string> {
  const code = await codeOf(loop.open(path, 'r'));
  if (code !== 'ok') return code;
  const buffer = Buffer.alloc(10_000);
  const count = await (await loop.open(path, 'r')).read(buffer, 0);
  return buffer.toString('latin1', 0, count).replaceAll('\0', '.');
}

async function writeSynced(loop: Loop, path: string, text: string) {
  const file = await loop.open(path, 'w');
  await file.write(text, 0);
  await file.sync();
  return file;
}

/** What `/data/file` holds, over many seeds, after `work` and a crash. */
const afterCrash = (work: (loop: Loop, sim: Sim) => Promise<unknown>, strictSync = false) =>
  outcomes(
    async (sim) => {
      await work(sim.host('db'), sim);
      sim.crash('db');
      return contentOf(sim.host('db'), '/data/file');
    },
    { seeds: 300, fragmentation: 0, disk: { strictSync } },
  );

describe('a crash', () => {
  test('keeps what was synced', async () => {
    expect(await afterCrash((loop) => writeSynced(loop, '/data/file', 'safe'))).toEqual(['safe']);
  });

  test('keeps, tears or loses a write that was not', async () => {
    const contents = await afterCrash(async (loop) => (await writeSynced(loop, '/data/file', 'safe')).write('abc', 4));
    expect(contents).toEqual(['safe', 'safea', 'safea..', 'safeab', 'safeab.', 'safeabc']);
  });

  test('may keep a later write and lose an earlier one', async () => {
    const contents = await afterCrash(async (loop) => {
      const file = await writeSynced(loop, '/data/file', '--');
      await file.write('a', 0);
      await file.write('b', 1);
    });
    expect(contents).toEqual(['--', '-b', 'a-', 'ab']);
  });

  test('may lose a sector from the middle of a write', async () => {
    const contents = await afterCrash(async (loop) =>
      (await writeSynced(loop, '/data/file', '-')).write('x'.repeat(1536), 0),
    );
    expect(contents).toContain('x'.repeat(512) + '.'.repeat(512) + 'x'.repeat(512));
  });

  test('during a sync finds it not done', async () => {
    const contents = await afterCrash(async (loop) => {
      const file = await writeSynced(loop, '/data/file', 'a');
      await file.write('b', 0);
      file.sync();
      await loop.sleep(0.5);
    });
    expect(contents).toEqual(['a', 'b']);
  });

  test('after a failed sync may lose the data although a later sync succeeded', async () => {
    const contents = await afterCrash(async (loop, sim) => {
      const file = await writeSynced(loop, '/data/file', 'a');
      await file.write('b', 0);
      sim.fail('db', 'fsync', 'EIO');
      expect(await codeOf(file.sync())).toBe('EIO');
      expect(await contentOf(loop, '/data/file')).toBe('b');
      await (await loop.open('/data/file', 'r+')).sync();
    });
    expect(contents).toEqual(['a', 'b']);
  });

  test('may undo a rename until its directory is synced', async () => {
    const replace = async (loop: Loop) => {
      await writeSynced(loop, '/data/file', 'old');
      await writeSynced(loop, '/data/next', 'new');
      await loop.rename('/data/next', '/data/file');
    };
    expect(await afterCrash(replace)).toEqual(['new', 'old']);
    expect(await afterCrash((loop) => replace(loop).then(() => loop.syncDirectory('/other')))).toEqual(['new', 'old']);
    expect(await afterCrash((loop) => replace(loop).then(() => loop.syncDirectory('/data')))).toEqual(['new']);
  });

  test('may leave an empty file that was renamed before it was synced', async () => {
    const contents = await afterCrash(async (loop) => {
      await (await loop.open('/data/next', 'w')).write('x', 0);
      await loop.rename('/data/next', '/data/file');
      await loop.syncDirectory('/data');
    });
    expect(contents).toEqual(['', 'x']);
  });

  test('may bring back a file that was removed, or bytes that were cut off', async () => {
    const write = (loop: Loop) => writeSynced(loop, '/data/file', 'ab');
    expect(await afterCrash((loop) => write(loop).then(() => loop.remove('/data/file')))).toEqual(['ENOENT', 'ab']);
    expect(await afterCrash(async (loop) => (await write(loop)).truncate(1))).toEqual(['a', 'ab']);
  });

  test('under strictSync may lose a synced file whose directory was not synced', async () => {
    expect(await afterCrash((loop) => writeSynced(loop, '/data/file', 'a'), true)).toEqual(['ENOENT', 'a']);
  });
});

test('each host has its own disk, on which relative paths start at the root', () =>
  simulate(async (sim) => {
    await writeSynced(sim.host('a'), 'some/folder/file', 'mine');
    expect(await contentOf(sim.host('a'), '/some/folder/../folder/file')).toBe('mine');
    expect(await contentOf(sim.host('b'), 'some/folder/file')).toBe('ENOENT');
  }));

test('only the listed directories exist, if some are listed', () =>
  simulate({ disk: { directories: ['/var/data'] } }, async (sim) => {
    const codes = ['/var/data/a', '/var/a', '/etc/a', '/var'].map((path) => codeOf(sim.host('a').open(path, 'w')));
    expect(await Promise.all(codes)).toEqual(['ok', 'ok', 'ENOENT', 'EISDIR']);
  }));

test('an error for pwrite passes sockets by', () =>
  simulate(async (sim) => {
    const file = await sim.host('a').open('/file', 'w');
    const [socket] = await sim.host('a').pair();
    sim.fail('a', 'pwrite', 'ENOSPC');
    await socket.write('x');
    expect(await codeOf(file.write('x', 0))).toBe('ENOSPC');
    expect(await codeOf(file.write('x', 0))).toBe('ok');
  }));
