import assert from 'node:assert/strict';
import { failsWith, PEER_GONE, rejectsWith, track } from '../toolkit/assertions.js';
import { assertPattern, assertWholePattern, KIB, MIB, pattern, seededRandom } from '../toolkit/bytes.js';
import { assertIdle } from '../toolkit/host.js';
import {
  assertCarries,
  assertRest,
  assertStream,
  congest,
  fillWithTryWrite,
  sendAll,
  writeUntilFailure,
} from '../toolkit/situations.js';
import { readExactly, readToEnd } from '../toolkit/styles.js';
import { streamSuite } from '../toolkit/suite.js';

export const writing = streamSuite('writing', (it) => {
  it('strings are sent as UTF-8, short or long', async (t) => {
    const [client, server] = await t.tcp();
    const texts = ['é', 'añ€😀', '€'.repeat(5461), '😀'.repeat(70_000), 'x'.repeat(65_535), '€', 'lone \ud800'];
    for (const text of texts) void client.write(text);
    void client.shutdown();
    assert.ok((await readToEnd(t, server)).equals(Buffer.from(texts.join(''))), 'The bytes are not the UTF-8');
  });

  it('an array of buffers is sent in order, empty ones included', async (t) => {
    const [client, server] = await t.tcp();
    const whole = pattern(300 * KIB);
    const cuts = [0, 0, 1, 100, 100, 200 * KIB, 200 * KIB + 1, 300 * KIB];
    void client.write(cuts.map((start, index) => whole.subarray(start, cuts[index + 1])));
    void client.shutdown();
    await assertStream(t, server, whole.length);
  });

  it('an array may have more buffers than the system takes in one call', async (t) => {
    const [client, server] = await t.tcp();
    void client.write(Array.from({ length: 5000 }, (_, index) => pattern(3, 3 * index)));
    void client.shutdown();
    await assertStream(t, server, 15_000);
  });

  it('a view sends only its own bytes, also of shared memory', async (t) => {
    const [client, server] = await t.tcp();
    for (const memory of [new ArrayBuffer(8), new SharedArrayBuffer(8)]) {
      Buffer.from(memory).write('..view..');
      void client.write(new Uint8Array(memory, 2, 4));
    }
    void client.shutdown();
    await assertRest(t, server, 'viewview');
  });

  it('empty writes resolve, and are not the end of the stream', async (t) => {
    const [client, server] = await t.tcp();
    await Promise.all([client.write(''), client.write(Buffer.alloc(0)), client.write([])]);
    assert.equal(client.tryWrite(Buffer.alloc(0)), 0);
    await assertCarries(client, server);
  });

  it('un-awaited writes of every size keep their order through a narrow path', async (t) => {
    const [client, server] = await t.tcp(t.capabilities.bufferSizes ? { sendBufferSize: 4096 } : {});
    const random = seededRandom(5);
    const writes: Promise<void>[] = [];
    let length = 0;
    while (writes.length < 400) {
      const bytes = pattern(1 + random(random(25) === 0 ? 90 * KIB : 500), length);
      writes.push(client.write(bytes));
      length += bytes.length;
    }
    await Promise.all([...writes, client.shutdown(), assertStream(t, server, length)]);
  });

  it('writes from different turns queue behind a blocked one', async (t) => {
    const { writer, reader, length } = await congest(t);
    for (let index = 0; index < 5; index++) {
      void writer.write(pattern(10, length + 10 * index));
      await t.loop.sleep(1);
    }
    await Promise.all([writer.shutdown(), assertStream(t, reader, length + 50)]);
  });

  it('writes resolve in call order', async (t) => {
    const [client, server] = await t.narrowTcp();
    const order: number[] = [];
    const sizes = [1, MIB, 1, 0, 100 * KIB, 1];
    const writes = sizes.map((size, index) => client.write(pattern(size)).then(() => order.push(index)));
    await Promise.all([...writes, client.shutdown(), readToEnd(t, server)]);
    assert.deepEqual(order, [0, 1, 2, 3, 4, 5]);
  });

  it('small writes that complete at once each settle, and are sent once', async (t) => {
    const [client, server] = await t.tcp();
    const received = readToEnd(t, server);
    for (let offset = 0; offset < 1000; offset++) await client.write(pattern(1, offset));
    await client.shutdown();
    assertWholePattern(await received, 1000);
  });

  it('a buffer may be overwritten as soon as its write settles', async (t) => {
    const [client, server] = await t.narrowTcp();
    const chunks: Buffer[] = [];
    const receiving = server.receive((chunk) => chunks.push(chunk) && t.loop.sleep(0));
    const buffer = Buffer.alloc(100 * KIB);
    let length = 0;
    for (let round = 0; round < 20; round++) {
      const size = round % 2 ? 100 : buffer.length;
      await client.write(buffer.subarray(0, pattern(size, length).copy(buffer)));
      buffer.fill(0);
      length += size;
    }
    await Promise.all([client.shutdown(), receiving]);
    assertWholePattern(Buffer.concat(chunks), length);
  });

  it('a blocked write waits idly, and resolves once the peer reads', async (t) => {
    const { writer, reader, write, length } = await congest(t);
    await assertIdle(t);
    assert.ok(writer.queuedBytes > 0);
    assert.equal(writer.queuedBytes + writer.bytesWritten, length);
    const [bytes] = await Promise.all([readExactly(reader, length), write.promise]);
    assertPattern(bytes);
    assert.deepEqual([writer.queuedBytes, writer.bytesWritten, reader.bytesRead], [0, length, length]);
  });

  it('a blocked write does not hold up reading', async (t) => {
    const { writer, reader } = await congest(t);
    await assertCarries(reader, writer);
  });

  it("a turn's writes leave together", async (t) => {
    const [client, server] = await t.tcp();
    for (let index = 0; index < 50; index++) {
      void client.write('ab');
      await Promise.resolve();
    }
    await readExactly(server, 100);
    const { writes, sends } = t.loop.metrics().operations;
    assert.ok(sends < 25, `${writes} writes became ${sends} sends`);
  });

  it('tryWrite gives null while writes are queued', async (t) => {
    const [client, server] = await t.tcp();
    void client.write('first');
    assert.equal(client.tryWrite(Buffer.from('overtaking')), null);
    void client.shutdown();
    await assertRest(t, server, 'first');
  });

  it('tryWrite gives null when there is no room, and what it took arrives', async (t) => {
    const [client, server] = await t.narrowTcp();
    const length = await fillWithTryWrite(t, client);
    assert.equal(client.bytesWritten, length);
    await Promise.all([client.shutdown(), assertStream(t, server, length)]);
  });

  it('shutdown takes its place in the queue', async (t) => {
    const { writer, reader, length } = await congest(t);
    const shutdown = track(writer.shutdown());
    await t.quiet();
    assert.equal(shutdown.settled, false);
    await Promise.all([shutdown.promise, assertStream(t, reader, length)]);
  });

  it('a second shutdown resolves', async (t) => {
    const [client, server] = await t.tcp();
    await Promise.all([client.shutdown(), client.shutdown()]);
    await client.shutdown();
    await assertRest(t, server, '');
  });

  it('writing after shutdown fails with EPIPE and sends nothing', async (t) => {
    const [client, server] = await t.tcp();
    const sent = sendAll(client, 'before');
    await rejectsWith(client.write('queued after'), 'EPIPE');
    await sent;
    await rejectsWith(client.write('after'), 'EPIPE');
    await failsWith(() => client.tryWrite(Buffer.from('after')), 'EPIPE');
    await assertRest(t, server, 'before');
  });

  it('a failed write is sticky for later writes, shutdown and the first close', async (t) => {
    const [client, server] = await t.tcp();
    await server.close();
    const { code } = await rejectsWith(writeUntilFailure(t, client), ...PEER_GONE);
    await rejectsWith(client.write('again'), code);
    await failsWith(() => client.tryWrite(Buffer.from('again')), code);
    await rejectsWith(client.shutdown(), code);
    await rejectsWith(client.close(), code);
    await client.close();
    assert.equal(((await client.closed) as NodeJS.ErrnoException).code, code);
  });

  it("writes that race the peer's close end in a reset error", async (t) => {
    for (let round = 0; round < 20; round++) {
      const [client, server] = await t.tcp();
      const writes = rejectsWith(writeUntilFailure(t, client), ...PEER_GONE);
      await Promise.all([writes, round % 2 ? server.close() : server.reset()]);
    }
  });

  it('what a peer causes is never an unhandled rejection', async (t) => {
    const { writer, reader, write } = await congest(t);
    void writer.write('queued');
    void writer.write('with options', { timeout: 10_000 });
    void writer.shutdown();
    await reader.reset();
    await rejectsWith(write.promise, ...PEER_GONE);
    void writer.write('after');
    void writer.shutdown();
    void writer.close();
    assert.ok((await writer.closed) instanceof Error);
    await t.quiet();
  });

  it('what a close causes is never an unhandled rejection', async (t) => {
    const { writer } = await congest(t);
    void writer.write('queued');
    void writer.shutdown();
    void writer.close();
    void writer.write('while closing');
    await writer.reset();
    void writer.write('after');
    void writer.shutdown();
    await rejectsWith(writer.write('awaited'), 'EBADF');
    await t.quiet();
  });

  it('maxQueuedBytes does not limit what has been sent', async (t) => {
    const [client, server] = await t.tcp({ maxQueuedBytes: KIB });
    const received = readToEnd(t, server);
    for (let offset = 0; offset < 20 * KIB; offset += KIB) await client.write(pattern(KIB, offset));
    await client.shutdown();
    assertWholePattern(await received, 20 * KIB);
  });
});
