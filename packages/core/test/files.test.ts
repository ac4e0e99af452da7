// What only a disk that the test controls can show: short counts, failures, and what is under way at once.
import { describe, expect, onTestFinished, test } from 'vitest';
import {
  type Backend,
  type Driver,
  type FileSystem,
  failureOf,
  openLoop,
  SEAM_VERSION,
  WOULD_BLOCK,
} from '../dist/index.js';

interface Request {
  call: string;
  answer(result: number): void;
}

/** A file whose every request waits for the test to answer it. */
async function scriptedFile(tryRead?: FileSystem['tryRead']) {
  const requests: Request[] = [];
  const ask = (call: string, answer: Request['answer']) => void requests.push({ call, answer });
  const files: Partial<FileSystem> = {
    tryRead,
    open: (_path, _flags, _mode, done) => queueMicrotask(() => done(0)),
    read: (_file, length, at, done) => ask(`read ${length}@${at}`, (count) => done(count, Buffer.alloc(length, at))),
    write: (_file, bytes, at, done) => ask(`write ${Buffer.from(bytes)}@${at}`, done),
    sync: (_file, dataOnly, done) => ask(dataOnly ? 'fdatasync' : 'fsync', done),
    close: (_file, done) => ask('close', done),
  };
  const driver = { capabilities: {}, system: {}, reactor: {}, files, close() {} } as Driver;
  const backend: Backend = { name: 'scripted', seamVersion: SEAM_VERSION, open: () => driver };
  const loop = openLoop(backend);
  onTestFinished(() => void loop.unref());
  const file = await loop.open('/file', 'r+');

  /** Asserts which requests are new once the turn is over, and gives the functions that answer them. */
  async function expectRequests(...calls: string[]) {
    await new Promise(setImmediate);
    expect(requests.map(({ call }) => call)).toEqual(calls);
    return requests.splice(0).map(({ answer }) => answer);
  }
  const answer = async (call: string, result: number) => (await expectRequests(call))[0]?.(result);
  return { loop, file, expectRequests, answer };
}

const outcomeOf = (promise: Promise<unknown>) =>
  promise.then(
    () => 'ok',
    (error) => error.code,
  );

describe('writes', () => {
  test('are repeated until all is written', async () => {
    const { file, answer } = await scriptedFile();
    const writing = file.write('abcde', 10);
    await answer('write abcde@10', 2);
    await answer('write cde@12', 3);
    await writing;
  });

  test('merge with their neighbours, and a full disk fails only those that did not fit', async () => {
    const { file, answer } = await scriptedFile();
    const first = file.write([Buffer.from('a'), Buffer.from('b')], 0);
    const outcomes = [first, file.write('cd', 2), file.write('ef', 4), file.sync()].map(outcomeOf);
    await answer('write abcdef@0', 3);
    await answer('write def@3', failureOf('ENOSPC'));
    expect(await Promise.all(outcomes)).toEqual(['ok', 'ENOSPC', 'ENOSPC', 'ENOSPC']);
    const later = file.sync();
    await answer('fsync', 0);
    await later;
  });

  test('that fail in any order fail just the syncs that were waiting for them', async () => {
    const { file, expectRequests, answer } = await scriptedFile();
    const early = [file.write('a', 0), file.sync(), file.write('b', 10), file.sync()].map(outcomeOf);
    const [first, second] = await expectRequests('write a@0', 'write b@10');
    second?.(failureOf('ENOSPC'));
    const late = outcomeOf(file.sync());
    first?.(1);
    await answer('fsync', 0);
    expect(await Promise.all([...early, late])).toEqual(['ok', 'ok', 'ENOSPC', 'ENOSPC', 'ok']);
  });

  test('run together unless they touch the same bytes', async () => {
    const { file, expectRequests } = await scriptedFile();
    for (const position of [0, 10, 1]) void file.write('ab', position);
    const [first] = await expectRequests('write ab@0', 'write ab@10');
    first?.(2);
    await expectRequests('write ab@1');
  });
});

test.each(['file', 'loop'] as const)(
  'a failed close is unhandled if the %s is closed and nobody looks',
  async (what) => {
    const opened = await scriptedFile();
    const listeners = process.listeners('unhandledRejection');
    process.removeAllListeners('unhandledRejection');
    onTestFinished(() => listeners.forEach((listener) => void process.on('unhandledRejection', listener)));
    const unhandled = new Promise((resolve) => process.once('unhandledRejection', resolve));
    void opened[what].close();
    await opened.answer('close', failureOf('ENOSPC'));
    expect(await unhandled).toMatchObject({ code: 'ENOSPC', syscall: 'close' });
  },
);

describe('syncs', () => {
  test('that are asked for during one share the next, and hold up neither reads nor writes', async () => {
    const { file, expectRequests, answer } = await scriptedFile();
    const syncs = [file.sync({ dataOnly: true })];
    const [first] = await expectRequests('fdatasync');
    syncs.push(file.sync({ dataOnly: true }), file.sync());
    void file.read(Buffer.alloc(1), 0);
    void file.write('a', 0);
    await expectRequests('read 1@0', 'write a@0');
    first?.(0);
    await answer('fsync', 0);
    await Promise.all(syncs);
  });

  test('keep failing after one has, without asking a disk that would now say yes', async () => {
    const { file, expectRequests, answer } = await scriptedFile();
    const outcomes = [file.sync(), file.sync()].map(outcomeOf);
    await answer('fsync', failureOf('EIO'));
    expect(await Promise.all([...outcomes, outcomeOf(file.sync())])).toEqual(['EIO', 'EIO', 'EIO']);
    await expectRequests();
  });
});

describe('reads', () => {
  test('take what is cached, and ask the disk for the rest until the end', async () => {
    const { file, answer } = await scriptedFile((_file, bytes, start, _length, position) =>
      position === 0 ? bytes.fill(9, start, start + 2) && 2 : WOULD_BLOCK,
    );
    const buffer = Buffer.alloc(6);
    const reading = file.read(buffer, 0);
    await answer('read 4@2', 1);
    await answer('read 3@3', 2);
    await answer('read 1@5', 0);
    expect([await reading, ...buffer]).toEqual([5, 9, 9, 2, 3, 3, 0]);
  });

  test('go back to the cache once a cold file has warmed up', async () => {
    let isCached = false;
    const { file, answer } = await scriptedFile(() => (isCached ? 1 : WOULD_BLOCK));
    for (let count = 0; count < 32; count++) await Promise.all([file.read(Buffer.alloc(1), 0), answer('read 1@0', 1)]);
    isCached = true;
    expect(await Promise.all([file.read(Buffer.alloc(1), 0), file.read(Buffer.alloc(1), 0)])).toEqual([1, 1]);
  });

  test('that have timed out keep the handle open until the disk has answered', async () => {
    const { file, expectRequests, answer } = await scriptedFile();
    const buffer = Buffer.alloc(1);
    expect(await outcomeOf(file.read(buffer, 7, { timeout: 1 }))).toBe('ETIMEDOUT');
    const closing = outcomeOf(file.close());
    await answer('read 1@7', 1);
    const [close] = await expectRequests('close');
    close?.(failureOf('EIO'));
    expect([await closing, await outcomeOf(file.close()), buffer[0]]).toEqual(['EIO', 'ok', 0]);
  });
});
