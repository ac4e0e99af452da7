import { once } from 'node:events';
import { closeSync, openSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { poll, select } from '@anyloop/backend-poll';
import { type Backend, type InetAddress, type Loop, openLoop } from '@anyloop/core';
import { loadAddon } from '@anyloop/native';
import { afterEach, describe, expect, onTestFinished, test, vi } from 'vitest';

const FD_SETSIZE = 1024;
const loopback = { host: '127.0.0.1', port: 0 };
const tooMany = expect.objectContaining({ code: 'EMFILE' });
const fillers: number[] = [];

/** Takes every number below `FD_SETSIZE`, and gives a descriptor beyond. */
function fillTable(): number {
  do fillers.push(openSync('/dev/null', 'r'));
  while ((fillers.at(-1) as number) < FD_SETSIZE);
  return fillers.at(-1) as number;
}

function emptyTable(): void {
  for (const fd of fillers.splice(0)) closeSync(fd);
}

function open(backend: Backend): Loop {
  const loop = openLoop(backend);
  onTestFinished(() => loop.close());
  return loop;
}

const catchWarnings = () => vi.spyOn(process, 'emitWarning').mockImplementation(() => {});

async function expectWorkingPair(loop: Loop): Promise<number> {
  const [left, right] = await loop.pair();
  const reading = right.read(Buffer.alloc(8));
  await loop.sleep(1);
  await left.write('hello');
  expect(await reading).toBe(5);
  return right.fd;
}

describe.skipIf(process.platform === 'win32')('with every descriptor below FD_SETSIZE taken', () => {
  afterEach(() => {
    emptyTable();
    vi.restoreAllMocks();
  });

  test('select refuses each way of getting another, warns once, and recovers', async () => {
    const warnings = catchWarnings();
    const loop = open(select);
    const listener = await loop.listen(loopback);
    const beyond = fillTable();

    await expect(loop.listen(loopback)).rejects.toEqual(tooMany);
    await expect(loop.connect(listener.address)).rejects.toEqual(tooMany);
    await expect(loop.bind(loopback)).rejects.toEqual(tooMany);
    await expect(loop.pair()).rejects.toEqual(tooMany);
    expect(() => loop.adopt(beyond)).toThrow(tooMany);
    expect(() => loop.watch(beyond, { readable: true }, () => {})).toThrow(tooMany);
    expect(warnings.mock.calls).toEqual([[expect.stringMatching(/select .* 1024 .* 'poll'/), expect.anything()]]);
    expect(fillTable(), 'the next free descriptor').toBe(beyond + 1);

    emptyTable();
    await expectWorkingPair(loop);
  });

  test('select turns a client away rather than leave it waiting', async () => {
    catchWarnings();
    const listener = await open(select).listen(loopback);
    fillTable();
    const client = connect(listener.address as InetAddress).resume();
    await Promise.all([expect(listener.accept()).rejects.toEqual(tooMany), once(client, 'close')]);
  });

  test('select is unavailable', () => {
    fillTable();
    const unavailable = { code: 'ERR_BACKEND_UNAVAILABLE', message: expect.stringContaining('select can watch') };
    expect(() => openLoop(select)).toThrow(expect.objectContaining(unavailable));
  });

  test('poll works', async () => {
    fillTable();
    expect(await expectWorkingPair(open(poll))).toBeGreaterThan(FD_SETSIZE);
  });
});

test.skipIf(process.platform === 'win32')('the addon keeps any descriptor from outside an fd_set', () => {
  const addon = loadAddon<Record<'open' | 'scan' | 'close', (...values: unknown[]) => number> & { POLLIN: number }>(
    join(import.meta.dirname, '..'),
    'poll',
  );
  const poller = addon.open(true, () => {});
  onTestFinished(() => void addon.close(poller));
  for (const fd of [-1, FD_SETSIZE, 2 ** 31 - 1]) {
    expect(addon.scan(poller, Int32Array.of(fd, addon.POLLIN))).toBe(0);
  }
});
