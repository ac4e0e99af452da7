import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { open } from 'node:fs/promises';
import type { File } from '@anyloop/core';
import { rejectsWith } from '../../toolkit/assertions.js';
import { assertWholePattern, MIB, pattern } from '../../toolkit/bytes.js';
import { program } from '../../toolkit/guests.js';
import { detach } from '../../toolkit/host.js';
import { readToEnd } from '../../toolkit/styles.js';
import { type Capability, POSIX_HOST, suite } from '../../toolkit/suite.js';
import { contentOf, fileWith } from './helpers.js';

const writeAndExit = program<string>('write a file and exit', async (t, path) => {
  const file = await t.loop.open(path, 'w');
  void file.write(pattern(3 * MIB), 0);
  // The first write is under way by now, and the rest have not started.
  await t.loop.sleep(0);
  void file.write(pattern(10, 3 * MIB), 3 * MIB);
  process.on('exit', () => void file.write(pattern(10, 3 * MIB + 10), 3 * MIB + 10));
  process.exit(0);
});

export const fileGuarantees = suite('what files promise', (it) => {
  it('a small write is copied at the call', async (t) => {
    const file = await fileWith(t, '');
    const reused = new Uint8Array(1);
    for (const position of [0, 1, 2]) void file.write(reused.fill(97 + position), position);
    void file.write([reused.fill(100)], 3);
    detach(reused);
    await rejectsWith(file.write(reused, 4), 'ERR_BUFFER_DETACHED');
    await file.close();
    assert.equal(String(await contentOf(t)), 'abcd');
  });

  it('a read sees the writes and truncations that were called before it', async (t) => {
    const file = await fileWith(t, 'old text');
    const buffer = Buffer.alloc(8);
    void file.write('new', 0);
    assert.equal(buffer.toString('utf8', 0, await file.read(buffer, 0)), 'new text');
    void file.truncate(2);
    assert.equal(await file.read(buffer, 0), 2);
    for (let position = 0; position < 200; position++) void file.write('x', position);
    assert.equal(buffer.toString('utf8', 0, await file.read(buffer, 197)), 'xxx');
  });

  it('a misspelt setting of sync is named', async (t) => {
    const syncing = (await fileWith(t, '')).sync({ dataonly: true } as never);
    assert.match((await rejectsWith(syncing, 'ERR_INVALID_ARG_VALUE')).message, /dataonly/);
  });

  for (const writer of ['another File', 'node:fs']) {
    const needs: Capability[] = writer === 'node:fs' ? ['realHost'] : [];
    it(`what sendFile has sent stays as it was when ${writer} has the file open for writing`, { needs }, async (t) => {
      const [[client, server], path] = [await t.tcp(), t.path('file')];
      await (await fileWith(t, 'before')).close();
      const opened: Pick<File, 'close'> & { write(text: string, position: number): Promise<unknown> } =
        writer === 'node:fs' ? await open(path, 'r+') : await t.loop.open(path, 'r+');
      await server.sendFile(await t.loop.open(path, 'r'));
      await opened.write('after!', 0);
      await Promise.all([opened.close(), server.shutdown()]);
      assert.equal(String(await readToEnd(t, client)), 'before');
    });
  }

  it('process.exit() loses no write', { guests: true }, async (t) => {
    await t.spawn(writeAndExit, t.path('file')).finished();
    assertWholePattern(await contentOf(t), 3 * MIB + 20);
  });

  it('opening a FIFO never waits for its other end', { needs: POSIX_HOST }, async (t) => {
    const path = t.path('fifo');
    execFileSync('mkfifo', [path]);
    await rejectsWith(t.loop.open(path, 'w'), 'ENXIO');
    await rejectsWith(t.loop.syncDirectory(path), 'ENOTDIR');
    const files = await Promise.all(Array.from({ length: 8 }, () => t.loop.open(path, 'r')));
    for (const file of files) await rejectsWith(file.read(Buffer.alloc(1), 0), 'ESPIPE');
  });
});
