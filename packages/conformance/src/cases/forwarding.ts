import assert from 'node:assert/strict';
import type { Socket } from '@anyloop/core';
import { PEER_GONE, refusesArgument, rejectsWith, track, unlessInterrupted } from '../toolkit/assertions.js';
import { assertPattern, assertWholePattern, KIB, MIB, pattern } from '../toolkit/bytes.js';
import type { Context } from '../toolkit/context.js';
import { assertIdle, assertNoLeak } from '../toolkit/host.js';
import {
  assertCarries,
  assertRest,
  assertStream,
  congest,
  patternFile,
  sendAll,
  tooMuch,
} from '../toolkit/situations.js';
import { readExactly, readToEnd } from '../toolkit/styles.js';
import { streamSuite } from '../toolkit/suite.js';

export const sendFile = streamSuite('sendFile', (it) => {
  it('sends a whole file and gives the count', async (t) => {
    const [client, server] = await t.narrowTcp();
    const sending = client.sendFile(await patternFile(t, MIB + 7));
    await Promise.all([client.shutdown(), assertStream(t, server, MIB + 7)]);
    assert.deepEqual([await sending, client.bytesWritten, client.queuedBytes], [MIB + 7, MIB + 7, 0]);
  });

  it('sends the part that position and length name, up to the end of the file', async (t) => {
    const [client, server] = await t.tcp();
    const file = await patternFile(t, 1000);
    const parts = [
      { length: 10 },
      { position: 10, length: 0 },
      { position: 10, length: 90 },
      { position: 100, length: 5000 },
    ];
    const counts = [...parts, { position: 1000 }, { position: 2 ** 33 }].map((part) => client.sendFile(file, part));
    await Promise.all([client.shutdown(), assertStream(t, server, 1000)]);
    assert.deepEqual(await Promise.all(counts), [10, 0, 90, 900, 0, 0]);
  });

  it('takes its place among the writes, and close waits for it', async (t) => {
    const [client, server] = await t.narrowTcp();
    const file = await patternFile(t, MIB);
    void client.write(pattern(10));
    const sending = client.sendFile(file, { position: 10 });
    assert.equal(client.tryWrite(Buffer.from('overtaking')), null);
    void client.write(pattern(10, MIB));
    await Promise.all([sending, client.close(), assertStream(t, server, MIB + 10)]);
  });

  it('waits idly for a slow reader', async (t) => {
    const { writer, reader, length } = await congest(t);
    const sending = track(writer.sendFile(await patternFile(t, 2 * length), { position: length }));
    const head = await readExactly(reader, length + 1);
    await assertIdle(t);
    void writer.shutdown();
    assertWholePattern(Buffer.concat([head, await readToEnd(t, reader)]), 2 * length);
    assert.equal(await sending.promise, length);
  });

  it('sends one file to several sockets at once, pairs included', async (t) => {
    const file = await patternFile(t, MIB);
    const connections = [await t.narrowTcp(), await t.tcp(), await t.pair()];
    const transfer = ([from, to]: [Socket, Socket]) => [from.sendFile(file), from.close(), assertStream(t, to, MIB)];
    await Promise.all(connections.flatMap(transfer));
  });

  it('is withdrawn by an abort before it has started', async (t) => {
    const { writer, reader, length } = await congest(t);
    await rejectsWith(writer.sendFile(await patternFile(t, KIB), { timeout: 5 }), 'ETIMEDOUT');
    await Promise.all([writer.close(), assertStream(t, reader, length)]);
  });

  it('fails the write side when it is aborted part-way', async (t) => {
    const [client, server] = await t.narrowTcp();
    const controller = new AbortController();
    const sending = client.sendFile(await patternFile(t, 2 * tooMuch(t)), { signal: controller.signal });
    await readExactly(server, 1);
    controller.abort();
    await rejectsWith(sending, 'ABORT_ERR');
    await assert.rejects(client.write('must not follow half a file'));
  });

  it('rejects when the peer resets', async (t) => {
    const [client, server] = await t.narrowTcp();
    const sending = rejectsWith(client.sendFile(await patternFile(t, 2 * tooMuch(t))), ...PEER_GONE);
    await readExactly(server, 1);
    await Promise.all([server.reset(), sending]);
  });

  it('stops at the new end of a file that shrinks meanwhile', async (t) => {
    const { writer, reader, length } = await congest(t);
    const file = await patternFile(t, 2000);
    const sending = writer.sendFile(file, { length: 2000 });
    await file.truncate(500);
    void writer.shutdown();
    assertWholePattern((await readToEnd(t, reader)).subarray(length), 500);
    assert.equal(await sending, 500);
  });

  it("never sends another file's bytes when its file is closed meanwhile", async (t) => {
    const { writer, reader, length } = await congest(t);
    const file = await patternFile(t, KIB);
    const sending = unlessInterrupted(writer.sendFile(file), 'EBADF', 'ECANCELED');
    const closing = file.close();
    await t.quiet();
    await (await t.loop.open(t.path('secret'), 'w+')).write(Buffer.alloc(KIB, 'secret'), 0);
    void writer.close();
    const chunks: Buffer[] = [];
    await unlessInterrupted(
      reader.receive((chunk) => chunks.push(chunk)),
      'ECONNRESET',
    );
    assertWholePattern(Buffer.concat(chunks).subarray(length), (await sending) ?? 0);
    await closing;
  });

  it('refuses a closed file and wrong arguments', async (t) => {
    const [client] = await t.tcp();
    const file = await patternFile(t, KIB);
    await refusesArgument(() => client.sendFile('a path' as never));
    await refusesArgument(() => client.sendFile(file, { position: -1 }));
    await refusesArgument(() => client.sendFile(file, { length: 1.5 }));
    await file.close();
    await rejectsWith(client.sendFile(file), 'EBADF');
  });
});

/** Two connections in a row: what `origin` writes, `source` reads; what `target` writes, `sink` reads. */
async function chain(t: Context): Promise<Record<'origin' | 'source' | 'target' | 'sink', Socket>> {
  const [[origin, source], [target, sink]] = [await t.narrowTcp(), await t.narrowTcp()];
  return { origin, source, target, sink };
}

export const pipeTo = streamSuite('pipeTo', (it) => {
  it('forwards the stream and its end, and gives the count', async (t) => {
    const { origin, source, target, sink } = await chain(t);
    const [count] = await Promise.all([
      source.pipeTo(target),
      sendAll(origin, pattern(3 * MIB)),
      assertStream(t, sink, 3 * MIB),
    ]);
    assert.deepEqual([count, source.bytesRead, target.bytesWritten], [3 * MIB, 3 * MIB, 3 * MIB]);
    await assertCarries(sink, target);
    await assertCarries(source, origin);
  });

  it('forwards small messages without waiting for more', async (t) => {
    const { origin, source, target, sink } = await chain(t);
    const piping = source.pipeTo(target);
    for (const text of ['a', 'bb', 'ccc']) await assertCarries(origin, sink, text);
    await origin.shutdown();
    assert.equal(await piping, 6);
  });

  it('sends earlier writes, then unread bytes, then the rest', async (t) => {
    const { origin, source, target, sink } = await chain(t);
    void sendAll(origin, pattern(MIB, 100));
    source.unread(await readExactly(source, 50));
    void target.write(pattern(100));
    const [count] = await Promise.all([source.pipeTo(target), assertStream(t, sink, MIB + 100)]);
    assert.equal(count, MIB);
  });

  it('works in both directions at once, as a proxy', async (t) => {
    const { origin, source, target, sink } = await chain(t);
    const ends = [origin, sink].flatMap((end) => [sendAll(end, pattern(2 * MIB)), assertStream(t, end, 2 * MIB)]);
    await Promise.all([source.pipeTo(target), target.pipeTo(source), ...ends]);
  });

  it('echoes when a socket is piped to itself', async (t) => {
    const [client, server] = await t.narrowTcp();
    await Promise.all([server.pipeTo(server), sendAll(client, pattern(MIB)), assertStream(t, client, MIB)]);
  });

  it('forwards from a pair to TCP', async (t) => {
    const [[origin, source], [target, sink]] = [await t.pair(), await t.tcp()];
    await Promise.all([source.pipeTo(target), origin.write(pattern(MIB)), origin.close(), assertStream(t, sink, MIB)]);
  });

  it('slows the origin, idly, while the sink does not read', async (t) => {
    const { origin, source, target, sink } = await chain(t);
    const piping = source.pipeTo(target);
    const { length } = await congest(t, [origin, source]);
    await assertIdle(t);
    assert.ok(target.queuedBytes <= 4 * MIB);
    await Promise.all([origin.shutdown(), piping, assertStream(t, sink, length)]);
  });

  it("keeps within the target's maxQueuedBytes", async (t) => {
    const [[origin, source], [target, sink]] = [await t.tcp(), await t.tcp({ maxQueuedBytes: 16 * KIB })];
    await Promise.all([source.pipeTo(target), sendAll(origin, pattern(MIB)), assertStream(t, sink, MIB)]);
  });

  it('follows a stream from bulk to small messages and back', async (t) => {
    const { origin, source, target, sink } = await chain(t);
    const piping = source.pipeTo(target);
    const sizes = [MIB, ...Array(20).fill(10), MIB, 1];
    for (const [offset, size] of sizes.entries()) {
      const [bytes] = await Promise.all([readExactly(sink, size), origin.write(pattern(size, offset))]);
      assertPattern(bytes, offset);
    }
    await Promise.all([origin.shutdown(), piping, assertRest(t, sink, '')]);
  });

  it('does not pass off a reset in the middle of bulk as the end', async (t) => {
    const { origin, source, target, sink } = await chain(t);
    const piping = rejectsWith(source.pipeTo(target), 'ECONNRESET');
    await Promise.all([readExactly(sink, MIB), origin.write(pattern(MIB))]);
    await Promise.all([origin.reset(), piping]);
    await assertCarries(target, sink);
  });

  for (const side of ['source', 'target'] as const) {
    it(`settles, and leaks nothing, when the ${side} is reset under back-pressure`, async (t) => {
      await assertNoLeak(t, async () => {
        const sockets = await chain(t);
        const piping = unlessInterrupted(sockets.source.pipeTo(sockets.target), 'ECANCELED');
        await congest(t, [sockets.origin, sockets.source]);
        await Promise.all([sockets[side].reset(), piping]);
        await Promise.all(Object.values(sockets).map((socket) => socket.reset()));
      });
    });
  }

  it('is the one read of its source', async (t) => {
    const { origin, source, target } = await chain(t);
    const piping = source.pipeTo(target);
    await rejectsWith(source.read(Buffer.alloc(1)), 'EBUSY');
    await rejectsWith(source.pipeTo(target), 'EBUSY');
    await Promise.all([origin.shutdown(), piping]);
  });

  it('does not pass off a reset as the end of the stream', async (t) => {
    const { origin, source, target, sink } = await chain(t);
    const piping = rejectsWith(source.pipeTo(target), 'ECONNRESET');
    await assertCarries(origin, sink);
    await Promise.all([origin.reset(), piping]);
    await assertCarries(target, sink);
  });

  it('does not pass off a local close as the end of the stream', async (t) => {
    const { origin, source, target, sink } = await chain(t);
    const piping = unlessInterrupted(source.pipeTo(target), 'ECANCELED');
    await assertCarries(origin, sink);
    await Promise.all([source.close(), piping]);
    await assertCarries(target, sink);
  });

  it('rejects when the sink resets', async (t) => {
    const { origin, source, target, sink } = await chain(t);
    const piping = rejectsWith(source.pipeTo(target), ...PEER_GONE);
    await congest(t, [origin, source]);
    await Promise.all([sink.reset(), piping]);
  });

  it('rejects when the target is closed, although the source is silent', async (t) => {
    const { origin, source, target, sink } = await chain(t);
    const piping = rejectsWith(source.pipeTo(target), 'ECANCELED', 'EBADF');
    await assertCarries(origin, sink);
    await Promise.all([target.close(), piping]);
    await assertCarries(origin, source);
  });

  it('loses nothing when it is aborted under back-pressure', async (t) => {
    const { origin, source, target, sink } = await chain(t);
    const controller = new AbortController();
    const piping = rejectsWith(source.pipeTo(target, { signal: controller.signal }), 'ABORT_ERR');
    const { length } = await congest(t, [origin, source]);
    controller.abort();
    await piping;
    void origin.shutdown();
    void target.shutdown();
    assertWholePattern(Buffer.concat(await Promise.all([readToEnd(t, sink), readToEnd(t, source)])), length);
  });

  it('can be aborted and started again, over and over', async (t) => {
    const { origin, source, target, sink } = await chain(t);
    const transfer = Promise.all([sendAll(origin, pattern(4 * MIB)), readToEnd(t, sink)]);
    const attempt = (ms: number) =>
      unlessInterrupted(source.pipeTo(target, { signal: t.loop.deadline(ms) }), 'ABORT_ERR');
    for (let round = 0; (await attempt(round / 4)) === undefined; round++);
    const [, bytes] = await transfer;
    assertPattern(bytes);
    assert.equal(bytes.length, 4 * MIB);
  });

  it('gives back its descriptors', async (t) => {
    await assertNoLeak(t, async () => {
      const sockets = await chain(t);
      const { origin, source, target, sink } = sockets;
      await rejectsWith(source.pipeTo(target, { timeout: 1 }), 'ETIMEDOUT');
      await Promise.all([source.pipeTo(target), sendAll(origin, pattern(MIB)), readToEnd(t, sink)]);
      await Promise.all(Object.values(sockets).map((socket) => socket.close()));
    });
  });

  it('refuses a target that is no socket, or is closed', async (t) => {
    const { origin, source, target } = await chain(t);
    await refusesArgument(() => source.pipeTo({} as Socket));
    await Promise.all([target.close(), sendAll(origin, 'kept')]);
    await rejectsWith(source.pipeTo(target), 'EBADF');
    await assertRest(t, source, 'kept');
  });
});
