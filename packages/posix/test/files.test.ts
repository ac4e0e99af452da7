import { execFileSync } from 'node:child_process';
import { randomBytes, randomUUID } from 'node:crypto';
import { constants, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createLoop, probeBackends } from 'anyloop';
import { describe, expect, onTestFinished, test } from 'vitest';

const backends = probeBackends().flatMap(({ name, available }) => (available ? [name] : []));
const content = randomBytes(4 * 1024 * 1024);

function temporaryPath(folder = tmpdir()): string {
  const path = join(folder, `anyloop-${randomUUID()}`);
  onTestFinished(() => rmSync(path, { force: true }));
  return path;
}

describe.runIf(process.platform === 'linux').each(backends)('files on %s', (backend) => {
  function open(path: string, flags: string | number, mode?: number) {
    const loop = createLoop({ backend });
    onTestFinished(() => loop.close());
    return loop.open(path, flags, mode);
  }

  const places = [
    ['a disk', tmpdir(), 0],
    ['a disk, opened with O_NONBLOCK', tmpdir(), constants.O_NONBLOCK],
    ['tmpfs', '/dev/shm', 0],
  ] as const;

  test.each(places)('many reads of an uncached file on %s get the right bytes', async (_place, folder, flag) => {
    const path = temporaryPath(folder);
    writeFileSync(path, content, { flush: true });
    execFileSync('dd', [`if=${path}`, 'iflag=nocache', 'count=0', 'status=none']);
    const file = await open(path, constants.O_RDONLY | flag);
    const reads = Array.from({ length: 300 }, async (_, index) => {
      const position = (index * 1_000_003) % content.length;
      const buffer = Buffer.alloc(index % 100 === 50 ? 2_000_000 : 5000);
      const got = buffer.subarray(0, await file.read(buffer, position));
      return got.equals(content.subarray(position, position + buffer.length));
    });
    expect(await Promise.all(reads)).not.toContain(false);
  });

  test('more writes than a ring holds all land', async () => {
    const loop = createLoop({ backend });
    onTestFinished(() => loop.close());
    const paths = Array.from({ length: 8 }, () => temporaryPath());
    const files = await Promise.all(paths.map((path) => loop.open(path, 'w+')));
    await Promise.all(files.flatMap((file) => Array.from({ length: 40 }, (_, index) => file.write('x', 2 * index))));
    for (const file of files) {
      const buffer = Buffer.alloc(80);
      await file.read(buffer, 0);
      expect(String(buffer)).toBe('x\0'.repeat(40));
    }
  });

  test('a full disk is ENOSPC, and a directory cannot be read', async () => {
    const write = (await open('/dev/full', 'r+')).write('a', 0);
    await expect(write).rejects.toMatchObject({ code: 'ENOSPC', syscall: 'write', path: '/dev/full' });
    await expect((await open(tmpdir(), 'r')).read(Buffer.alloc(1), 0)).rejects.toMatchObject({ code: 'EISDIR' });
  });

  test('a position past 4 GiB is not cut to 32 bits, and the mode is applied', async () => {
    const path = temporaryPath();
    const file = await open(path, 'w+', 0o600);
    const buffer = Buffer.alloc(4);
    await file.write('far', 2 ** 32 + 5);
    expect(buffer.toString('utf8', 0, await file.read(buffer, 2 ** 32 + 5))).toBe('far');
    expect(statSync(path)).toMatchObject({ size: 2 ** 32 + 8, mode: constants.S_IFREG | 0o600 });
  });
});
