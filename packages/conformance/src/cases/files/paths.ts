import assert from 'node:assert/strict';
import { constants, fstatSync, statSync } from 'node:fs';
import { BAD_ARGUMENT, rejectsWith } from '../../toolkit/assertions.js';
import { MIB, pattern } from '../../toolkit/bytes.js';
import { program } from '../../toolkit/guests.js';
import { suite } from '../../toolkit/suite.js';
import { contentOf, fileWith } from './helpers.js';

const churn = program<string>('keep files busy', async (t, path, report) => {
  const data = pattern(MIB);
  const kept = await t.loop.open(path, 'r+');
  await kept.write(data, 0);
  report('busy');
  const lane = async (): Promise<void> => {
    for (;;) {
      const file = await t.loop.open(path, 'r+');
      await Promise.all([file.write(data, 0), file.read(Buffer.alloc(MIB), 0), kept.sync()]);
      await file.close();
    }
  };
  const opener = async (): Promise<void> => {
    for (;;) await (await t.loop.open(path, 'r')).close();
  };
  await Promise.all([lane(), lane(), ...Array.from({ length: 16 }, opener)]);
});

/** How many of this process's descriptors are of the file at `path`. */
function descriptorsOf(path: string): number {
  const { dev, ino } = statSync(path, { bigint: true });
  const isOfFile = (fd: number): boolean => {
    try {
      const stats = fstatSync(fd, { bigint: true });
      return stats.dev === dev && stats.ino === ino;
    } catch {
      return false;
    }
  };
  return Array.from({ length: 1024 }, (_, fd) => fd).filter(isOfFile).length;
}

export const filePaths = suite('files', (it) => {
  it('the flags create, keep, empty and refuse as in node:fs', async (t) => {
    const path = t.path('file');
    const missing = await rejectsWith(t.loop.open(path, 'r+'), 'ENOENT');
    assert.deepEqual([missing.syscall, missing.path], ['open', path]);
    await (await t.loop.open(path, 'wx')).write('abc', 0);
    await rejectsWith(t.loop.open(path, 'wx+'), 'EEXIST');
    assert.equal((await (await t.loop.open(path, 'r+')).stat()).size, 3);
    assert.equal((await (await t.loop.open(path, constants.O_RDWR | constants.O_CREAT)).stat()).size, 3);
    assert.equal((await (await t.loop.open(path, 'w')).stat()).size, 0);
  });

  it('append flags, unknown flags and wrong paths are refused', async (t) => {
    const path = t.path('file');
    for (const flags of ['a', 'a+', 'ax', 'as+', constants.O_WRONLY | constants.O_CREAT | constants.O_APPEND]) {
      assert.match((await rejectsWith(t.loop.open(path, flags), 'ERR_INVALID_ARG_VALUE')).message, /append/);
    }
    for (const flags of ['rw', '', 0.5, undefined]) {
      await rejectsWith(t.loop.open(path, flags as string), ...BAD_ARGUMENT);
    }
    await rejectsWith(t.loop.open(`${path}\0`, 'w'), ...BAD_ARGUMENT);
    await rejectsWith(t.loop.open(3 as never, 'w'), ...BAD_ARGUMENT);
    await rejectsWith(t.loop.open(path, 'r'), 'ENOENT');
  });

  it('a file cannot be used in a way that it was not opened for', async (t) => {
    const writeOnly = await t.loop.open(t.path('file'), 'w');
    const readOnly = await t.loop.open(t.path('file'), 'r');
    await rejectsWith(writeOnly.read(Buffer.alloc(1), 0), 'EBADF');
    await rejectsWith(readOnly.write('a', 0), 'EBADF');
    await rejectsWith(readOnly.truncate(0), 'EBADF');
  });

  it('stat tells the size, the type and the time', async (t) => {
    const { size, mode, mtimeMs } = await (await fileWith(t, 'abc')).stat();
    assert.equal(size, 3);
    assert.equal(mode & constants.S_IFMT, constants.S_IFREG);
    if (t.capabilities.realHost) assert.ok(Math.abs(mtimeMs - statSync(t.path('file')).mtimeMs) < 1000);
  });

  it('a name may be any Unicode', { needs: ['realHost'] }, async (t) => {
    await (await fileWith(t, 'abc', 'größe 文件')).close();
    assert.equal(statSync(t.path('größe 文件')).size, 3);
  });

  it('after close everything is EBADF, and a second close resolves', async (t) => {
    const file = await fileWith(t, 'abc');
    assert.equal(t.loop.metrics().open.file, 1);
    const closing = file.close();
    const late = [file.read(Buffer.alloc(1), 0), file.write('a', 0), file.sync(), file.stat(), file.truncate(0)];
    await Promise.all([closing, file.close(), ...late.map((each) => rejectsWith(each, 'EBADF'))]);
    assert.equal(t.loop.metrics().open.file, 0);
  });

  it('rename replaces its target, and remove removes', async (t) => {
    await (await fileWith(t, 'old')).close();
    await (await fileWith(t, 'new', 'next')).close();
    await t.loop.rename(t.path('next'), t.path('file'));
    await t.loop.syncDirectory(t.directory);
    assert.equal(String(await contentOf(t)), 'new');
    await rejectsWith(t.loop.rename(t.path('next'), t.path('file')), 'ENOENT');
    await t.loop.remove(t.path('file'));
    await rejectsWith(t.loop.open(t.path('file'), 'r'), 'ENOENT');
    await rejectsWith(t.loop.remove(t.path('file')), 'ENOENT');
  });

  it('an open file goes on working after it is renamed', async (t) => {
    const file = await fileWith(t, 'abc', 'first');
    await t.loop.rename(t.path('first'), t.path('file'));
    await file.write('d', 3);
    assert.equal(String(await contentOf(t)), 'abcd');
  });

  it('syncing a missing directory is ENOENT', { needs: ['realHost'] }, async (t) => {
    await rejectsWith(t.loop.syncDirectory(t.path('missing')), 'ENOENT');
  });

  it('an open that the closing loop overtakes leaves nothing open', async (t) => {
    await (await fileWith(t, 'abc')).close();
    const loop = t.newLoop();
    await Promise.all([rejectsWith(loop.open(t.path('file'), 'r'), 'ECANCELED'), loop.close()]);
    assert.equal(loop.metrics().open.file, 0);
    if (t.capabilities.realHost) assert.equal(descriptorsOf(t.path('file')), 0);
    await rejectsWith(loop.open(t.path('file'), 'r'), 'EBADF');
  });

  it('a worker that is terminated in the middle of file work leaves no file open', { guests: true }, async (t) => {
    await (await fileWith(t, '')).close();
    for (const delay of [0, 5]) {
      const worker = t.thread(churn, t.path('file'));
      await worker.next();
      await t.loop.sleep(delay);
      await worker.kill();
    }
    await t.until(() => descriptorsOf(t.path('file')) === 0);
  });
});
