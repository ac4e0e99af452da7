import assert from 'node:assert/strict';
import { BAD_ARGUMENT, rejectsWith, track } from '../../toolkit/assertions.js';
import { assertWholePattern, KIB, MIB, pattern, seededRandom } from '../../toolkit/bytes.js';
import { program } from '../../toolkit/guests.js';
import { suite } from '../../toolkit/suite.js';
import { contentOf, fileWith } from './helpers.js';

const writeAndLeave = program<string>('write a file and close nothing', async (t, path) => {
  const file = await t.loop.open(path, 'w');
  void file.write(pattern(3 * MIB), 0);
});

export const fileWriting = suite('file writes', (it) => {
  it('bytes, strings and arrays are written at their positions', async (t) => {
    const file = await fileWith(t, '..........');
    await file.write('é', 0);
    await file.write(new Uint8Array([0, 97, 98, 0]).subarray(1, 3), 3);
    await file.write([Buffer.from('c'), Buffer.alloc(0), Buffer.from('de')], 6);
    await file.write([], 50);
    await file.write('', 60);
    assert.equal(String(await contentOf(t)), 'é.ab.cde.');
    await rejectsWith(file.write(7 as never, 0), ...BAD_ARGUMENT);
    await rejectsWith(file.write(['text'] as never, 0), ...BAD_ARGUMENT);
  });

  it('a write of megabytes is whole, and its data is free once it resolves', async (t) => {
    const file = await fileWith(t, '');
    const pieces = [pattern(3 * MIB + 1), pattern(5, 3 * MIB + 1), pattern(MIB, 3 * MIB + 6)];
    await file.write(pieces, 0);
    for (const piece of pieces) piece.fill(0);
    assertWholePattern(await contentOf(t), 4 * MIB + 6);
  });

  it('a write past the end leaves zeros before it', async (t) => {
    const file = await fileWith(t, 'a');
    await file.write('b', 4);
    assert.equal(String(await contentOf(t)), 'a\0\0\0b');
  });

  it('writes and truncations that are not awaited take effect in call order', async (t) => {
    const file = await fileWith(t, '');
    const random = seededRandom(3);
    const model = Buffer.alloc(MIB);
    let [size, end] = [0, 0];
    for (let step = 1; step <= 600; step++) {
      if (step % 100 === 50) {
        size = random(128 * KIB);
        model.fill(0, size);
        void file.truncate(size);
        continue;
      }
      const data = Buffer.alloc(1 + random(16 * KIB), step);
      const position = random(2) === 0 ? end : random(128 * KIB);
      end = position + data.copy(model, position);
      size = Math.max(size, end);
      void file.write(data, position);
    }
    await file.close();
    assert.ok((await contentOf(t)).equals(model.subarray(0, size)));
  });

  it('sync, stat, truncate and close wait for earlier writes', async (t) => {
    const file = await fileWith(t, '');
    const later = [() => file.sync(), () => file.sync({ dataOnly: true }), () => file.stat(), () => file.truncate(1)];
    for (const operation of [...later, () => file.close()]) {
      const write = track(file.write(pattern(2 * MIB), 0));
      await operation();
      assert.ok(write.settled, `${operation} overtook a write`);
    }
    assertWholePattern(await contentOf(t), 2 * MIB);
  });

  it('many writers may each wait for their own sync', async (t) => {
    const file = await fileWith(t, '');
    const writers = Array.from({ length: 100 }, async (_, index) => {
      await file.write(pattern(100, index * 100), index * 100);
      await file.sync();
    });
    await Promise.all(writers);
    assertWholePattern(await contentOf(t), 100 * 100);
  });

  it('closing waits for an earlier sync', async (t) => {
    const file = await fileWith(t, 'abc');
    const sync = track(file.sync());
    await file.close();
    assert.ok(sync.settled);
    await sync.promise;
  });

  it('truncate shortens, and lengthens with zeros', async (t) => {
    const file = await fileWith(t, 'abcdef');
    await file.truncate(2);
    assert.equal((await file.stat()).size, 2);
    await file.truncate(4);
    assert.equal(String(await contentOf(t)), 'ab\0\0');
    await rejectsWith(file.truncate(-1), ...BAD_ARGUMENT);
  });

  it('transferred data fails its own write, and the sync that was to cover it', async (t) => {
    const file = await fileWith(t, '');
    const data = new Uint8Array(20_000);
    const [before, broken, after] = [file.write('ab', 0), file.write(data, 2), file.write('ef', 20_002)];
    const sync = file.sync();
    structuredClone(data.buffer, { transfer: [data.buffer] });
    await Promise.all([before, after, ...[broken, sync].map((each) => rejectsWith(each, 'ERR_BUFFER_DETACHED'))]);
    assert.equal(String(await contentOf(t)), `ab${'\0'.repeat(20_000)}ef`);
  });

  it("closing the loop finishes its files' writes", async (t) => {
    const loop = t.newLoop();
    const file = await loop.open(t.path('file'), 'w');
    void file.write(pattern(MIB), 0);
    await loop.close();
    assertWholePattern(await contentOf(t), MIB);
  });

  it('a write keeps the process alive, and an open file does not', { guests: true }, async (t) => {
    await t.spawn(writeAndLeave, t.path('file')).finished();
    assertWholePattern(await contentOf(t), 3 * MIB);
  });
});
