import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { chmodSync, statfsSync, writeFileSync } from 'node:fs';
import { constants } from 'node:os';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { compile, scratchFolder } from '../../conformance/test/support/command.js';

const SIZE = 300_001;
const NOBODY = '65534';
/** ext4, XFS and Btrfs, which can all say what is cached, and can drop it. */
const DISK_FILE_SYSTEMS = [0xef53, 0x58465342, 0x9123683e];

const folder = scratchFolder();
const path = join(folder, 'page');

describe.runIf(process.platform === 'linux' && DISK_FILE_SYSTEMS.includes(statfsSync(folder).type))('on Linux', () => {
  let withoutCachestat: string[] = [];
  beforeAll(() => {
    withoutCachestat = [compile('refuse', folder), 'cachestat', `${constants.errno.ENOSYS}`];
    chmodSync(folder, 0o755);
  });

  function send({ launcher = [] as string[], position = 0, user = '', cached = true }): number {
    writeFileSync(path, randomBytes(SIZE), { flush: true, mode: 0o644 });
    if (!cached) execFileSync('dd', [`if=${path}`, 'iflag=nocache', 'count=0', 'status=none']);
    const program = [process.execPath, join(import.meta.dirname, 'send-cached.mjs'), path, `${position}`, user];
    const [command = '', ...args] = [...launcher, ...program];
    return Number(execFileSync(command, args));
  }

  test.for([0, 4095, 4096, SIZE - 1, SIZE])('a cached file is sent from %i on without cachestat', (position) => {
    expect(send({ launcher: withoutCachestat, position })).toBe(SIZE - position);
  });

  test.runIf(process.getuid?.() === 0)('a cached file is sent by a user who may only read it', () => {
    expect(send({ user: NOBODY })).toBe(SIZE);
  });

  // Probing starts the kernel's read-ahead, which may bring the first pages in at once.
  test('a file that is not cached is not waited for', () => {
    expect(send({ cached: false })).toBeLessThan(SIZE);
    expect(send({ cached: false, launcher: withoutCachestat })).toBeLessThan(SIZE);
  });
});
