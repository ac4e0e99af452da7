import assert from 'node:assert/strict';
import { BAD_ARGUMENT, rejectsWith } from '../../toolkit/assertions.js';
import { assertPattern, assertWholePattern, KIB, MIB, pattern, seededRandom } from '../../toolkit/bytes.js';
import { suite } from '../../toolkit/suite.js';
import { fileWith } from './helpers.js';

/** Long enough that no backend can read it all within the call. */
const LARGE = 9 * MIB + 1;

export const fileReading = suite('file reads', (it) => {
  it('a read is short only at the end of the file, and 0 past it', async (t) => {
    const file = await fileWith(t, 'abcdef');
    const buffer = Buffer.from('....');
    assert.equal(await file.read(buffer, 1), 4);
    assert.equal(String(buffer), 'bcde');
    assert.equal(await file.read(buffer, 4), 2);
    assert.equal(String(buffer), 'efde');
    assert.equal(await file.read(buffer, 6), 0);
    assert.equal(await file.read(buffer, 2 ** 40), 0);
  });

  it('a read into a view leaves the rest of its memory alone', async (t) => {
    const file = await fileWith(t, 'abcdef');
    const memory = Buffer.from('........');
    await file.read(memory.subarray(2, 5), 0);
    assert.equal(String(memory), '..abc...');
  });

  it('one read fills a buffer of megabytes', async (t) => {
    const file = await fileWith(t, pattern(LARGE));
    const buffer = Buffer.alloc(LARGE + KIB);
    assertWholePattern(buffer.subarray(0, await file.read(buffer, 0)), LARGE);
  });

  it('thousands of reads at once each get their own bytes', async (t) => {
    const file = await fileWith(t, pattern(MIB));
    const random = seededRandom(7);
    const reads = Array.from({ length: 3000 }, async () => {
      const [buffer, position] = [Buffer.alloc(1 + random(4 * KIB)), random(MIB - 4 * KIB)];
      assert.equal(await file.read(buffer, position), buffer.length);
      assertPattern(buffer, position);
    });
    await Promise.all(reads);
    assert.equal(t.loop.metrics().operations.fileReads, 3000);
  });

  it('a loop of cached reads does not starve a timer', { needs: ['realHost'] }, async (t) => {
    const file = await fileWith(t, pattern(4 * KIB));
    const buffer = Buffer.alloc(4 * KIB);
    let fired = false;
    t.loop.timer(1, () => {
      fired = true;
    });
    for (let reads = 0; !fired; reads++) {
      assert.ok(reads < 1_000_000, 'The timer never fired');
      await file.read(buffer, reads % 2 ? 0 : MIB);
    }
  });

  it('an aborted read rejects, and its buffer is untouched from then on', async (t) => {
    const file = await fileWith(t, pattern(LARGE));
    const buffer = Buffer.alloc(LARGE);
    await rejectsWith(file.read(buffer, 0, { signal: AbortSignal.abort() }), 'ABORT_ERR');
    const controller = new AbortController();
    const reading = file.read(buffer, 0, { signal: controller.signal });
    controller.abort();
    await rejectsWith(reading, 'ABORT_ERR');
    buffer.fill(1);
    await file.close();
    await t.quiet();
    assert.ok(buffer.equals(Buffer.alloc(LARGE, 1)));
  });

  it('a buffer that is transferred during a read gives a coded error', async (t) => {
    const file = await fileWith(t, pattern(LARGE));
    const buffer = new Uint8Array(LARGE);
    const reading = file.read(buffer, 0);
    structuredClone(buffer.buffer, { transfer: [buffer.buffer] });
    await rejectsWith(reading, 'ERR_BUFFER_DETACHED');
  });

  it('closing cancels a waiting read', async (t) => {
    const file = await fileWith(t, pattern(LARGE));
    await Promise.all([rejectsWith(file.read(Buffer.alloc(LARGE), 0), 'ECANCELED'), file.close()]);
  });

  it('a wrong buffer or position is refused', async (t) => {
    const file = await fileWith(t, 'abc');
    await rejectsWith(file.read(Buffer.alloc(0), 0), ...BAD_ARGUMENT);
    await rejectsWith(file.read('abc' as never, 0), ...BAD_ARGUMENT);
    for (const position of [-1, 0.5, NaN, 2 ** 53, null, undefined, '0', 0n]) {
      await rejectsWith(file.read(Buffer.alloc(1), position as number), ...BAD_ARGUMENT);
      await rejectsWith(file.write('x', position as number), ...BAD_ARGUMENT);
    }
  });
});
