import assert from 'node:assert/strict';
import { failsWith, PEER_GONE, rejectsWith, track } from '../toolkit/assertions.js';
import { assertPattern, assertWholePattern, KIB, MIB, pattern } from '../toolkit/bytes.js';
import { LOOPBACK } from '../toolkit/context.js';
import { assertIdle, assertNoLeak } from '../toolkit/host.js';
import { assertCarries, assertRest, assertStream, congest, writeUntilFailure } from '../toolkit/situations.js';
import { readers, readToEnd } from '../toolkit/styles.js';
import { streamSuite } from '../toolkit/suite.js';

export const closing = streamSuite('closing', (it) => {
  it('close sends what is queued, then the end', async (t) => {
    const [client, server] = await t.narrowTcp();
    await Promise.all([client.write(pattern(4 * MIB)), client.close(), assertStream(t, server, 4 * MIB)]);
  });

  it('close waits for a blocked write, without spinning', async (t) => {
    const { writer, reader, length } = await congest(t);
    const close = track(writer.close());
    await assertIdle(t);
    assert.equal(close.settled, false);
    await Promise.all([close.promise, assertStream(t, reader, length)]);
  });

  it('close is prompt against an idle peer', async (t) => {
    const [client, server] = await t.tcp();
    void client.write('goodbye');
    await client.close({ timeout: 2000 });
    assert.equal(await client.closed, undefined);
    await assertRest(t, server, 'goodbye');
  });

  it('unread input does not destroy a large reply', async (t) => {
    const [client, server] = await t.narrowTcp();
    await client.write('?');
    await t.quiet();
    void server.write(pattern(MIB));
    const chunks: Buffer[] = [];
    await Promise.all([server.close(), client.receive((chunk) => chunks.push(chunk) && t.loop.sleep(1))]);
    assertWholePattern(Buffer.concat(chunks), MIB);
  });

  it('unread input does not destroy a small reply', async (t) => {
    const [client, server] = await t.tcp();
    await client.write('never read');
    await t.quiet();
    void server.write('reply');
    await server.close();
    await assertRest(t, client, 'reply');
  });

  it('input that keeps coming during close does not destroy the reply', async (t) => {
    const [client, server] = await t.narrowTcp();
    void server.write(pattern(MIB));
    const close = server.close();
    const chunks: Buffer[] = [];
    // Talking on until the very end would earn a reset from any system, so the client stops a little before.
    const talkBack = () => (client.bytesRead < MIB / 2 ? client.write(pattern(KIB)) : undefined);
    await client.receive((chunk) => chunks.push(chunk) && talkBack());
    assertWholePattern(Buffer.concat(chunks), MIB);
    await close;
  });

  it('two sockets that both close with blocked writes do not wait for each other', async (t) => {
    const { writer, reader } = await congest(t);
    await congest(t, [reader, writer]);
    await Promise.allSettled([writer.close(), reader.close()]);
    assert.equal(t.loop.metrics().open.socket, 0);
  });

  it('close cancels a waiting read, and the peer sees the end promptly', async (t) => {
    const [client, server] = await t.tcp();
    const read = rejectsWith(server.read(Buffer.alloc(KIB)), 'ECANCELED');
    await t.quiet();
    await Promise.all([server.close(), read, assertRest(t, client, '')]);
  });

  it('a socket that takes the number of one closed with a send under way gets none of its bytes', async (t) => {
    for (let round = 0; round < 8; round++) {
      const [old, oldPeer] = await t.tcp();
      track(old.read(Buffer.alloc(1)));
      void old.write('for the old peer');
      if (round % 2) await new Promise(setImmediate);
      void old.reset();
      const [client, server] = await t.tcp();
      void oldPeer.write('for the old socket');
      await assertCarries(client, server);
      await assertCarries(server, client);
    }
  });

  it('close cancels a read that was started in the same turn', async (t) => {
    const [client, server] = await t.tcp();
    await Promise.all([rejectsWith(server.read(Buffer.alloc(1)), 'ECANCELED'), server.close()]);
    await assertRest(t, client, '');
  });

  it('what a close has cancelled may be awaited after it', async (t) => {
    const [listener, [, server]] = [await t.listen(), await t.tcp()];
    const waits = [server.read(Buffer.alloc(1)), server.readable(), listener.accept()];
    await Promise.all([server.close(), listener.close()]);
    await t.quiet();
    for (const wait of waits) await rejectsWith(wait, 'ECANCELED');
  });

  it('close cancels waiting readable and writable calls', async (t) => {
    const { writer } = await congest(t);
    const waits = [writer.readable(), writer.writable()].map((wait) => rejectsWith(wait, 'ECANCELED'));
    void writer.close();
    await Promise.all(waits);
  });

  it("close resolves receive with 'closed'", async (t) => {
    const [, server] = await t.tcp();
    const receiving = server.receive(() => {});
    await t.quiet();
    assert.deepEqual(await Promise.all([receiving, server.close()]), ['closed', undefined]);
  });

  it('operations after close fail with EBADF', async (t) => {
    const [client] = await t.tcp();
    await client.close();
    const buffer = Buffer.alloc(1);
    for (const operation of [
      () => client.read(buffer),
      () => client.receive(() => {}),
      () => client.write('x'),
      () => client.shutdown(),
      () => client.tryRead(buffer),
      () => client.tryWrite(buffer),
      () => client.readable(),
      () => client.writable(),
      () => client.setOptions({ noDelay: true }),
      () => t.loop.watch(client, { readable: true }, () => {}),
    ]) {
      await failsWith(operation, 'EBADF');
    }
    assert.equal(client.fd, -1);
  });

  it('operations fail with EBADF from the call of close on', async (t) => {
    const [client, server] = await t.tcp();
    const close = client.close();
    await Promise.all([rejectsWith(client.write('late'), 'EBADF'), rejectsWith(client.read(Buffer.alloc(1)), 'EBADF')]);
    await Promise.all([close, assertRest(t, server, '')]);
  });

  it('a second close resolves, and does not close a newer socket', async (t) => {
    const [old] = await t.tcp();
    await Promise.all([old.close(), old.close()]);
    const [client, server] = await t.tcp();
    await Promise.all([old.close(), old.reset()]);
    await assertCarries(client, server);
  });

  for (const [limit, code] of [
    ['timeout', 'ETIMEDOUT'],
    ['signal', 'ABORT_ERR'],
  ] as const) {
    it(`a close whose ${limit} fires resets the socket and rejects`, async (t) => {
      const { writer, reader, write } = await congest(t);
      await rejectsWith(writer.close(limit === 'timeout' ? { timeout: 10 } : { signal: t.loop.deadline(10) }), code);
      await assert.rejects(write.promise);
      await rejectsWith(readToEnd(t, reader), 'ECONNRESET');
    });
  }

  it('closed stays pending until the socket is closed here', async (t) => {
    const [client, server] = await t.tcp();
    const closed = track(server.closed);
    await Promise.all([client.close(), assertRest(t, server, '')]);
    assert.equal(closed.settled, false);
    await server.close();
    assert.equal(await closed.promise, undefined);
  });

  it('asyncDispose closes every kind of resource', async (t) => {
    const [client, server] = await t.tcp();
    const watcher = t.loop.watch(server, {}, () => {});
    const file = await t.loop.open(t.path('file'), 'w');
    const timer = t.loop.timer(60_000, () => {});
    for (const resource of [watcher, client, server, await t.listen(), file, timer]) {
      assert.equal(resource.unref().ref(), resource);
      await resource[Symbol.asyncDispose]();
    }
    assert.deepEqual(Object.values(t.loop.metrics().open).filter(Boolean), []);
    await t.loop[Symbol.asyncDispose]();
    await rejectsWith(t.listen(), 'EBADF');
  });

  it('closed and reset sockets give back their descriptors', async (t) => {
    await assertNoLeak(t, async () => {
      for (const reader of Object.values(readers)) {
        const [client, server] = await t.tcp();
        const reading = readToEnd(t, server, reader);
        await Promise.all([client.write('x'), client.close(), reading]);
        await server.reset();
      }
    });
  });

  it('loop.close cancels all that waits, and flushes writes', async (t) => {
    const listener = await t.listen();
    const loop = t.newLoop();
    const [client, server] = await Promise.all([loop.connect(listener.address), listener.accept()]);
    const own = await loop.listen({ host: LOOPBACK, port: 0 });
    const waits = [client.read(Buffer.alloc(1)), own.accept(), loop.sleep(60_000)];
    const cancelled = waits.map((wait) => rejectsWith(wait, 'ECANCELED'));
    loop.timer(10, () => assert.fail('A timer outlived its loop'));
    void client.write('last words');
    await Promise.all([loop.close(), ...cancelled]);
    await assertRest(t, server, 'last words');
    await rejectsWith(t.loop.connect(own.address), 'ECONNREFUSED');
    await t.quiet();
  });

  it('loop.close cancels a connect and a listen that are under way', async (t) => {
    const listener = await t.listen();
    void listener.serve(() => {});
    await assertNoLeak(t, async () => {
      const loop = t.newLoop();
      const { port } = listener.address;
      const starting = [
        loop.connect(listener.address),
        loop.connect({ host: 'localhost', port }),
        loop.listen({ host: 'localhost', port: 0 }),
        loop.open(t.path('file'), 'w'),
      ];
      await Promise.all([Promise.allSettled(starting), loop.close()]);
      assert.deepEqual(Object.values(loop.metrics().open).filter(Boolean), []);
    });
  });

  it('loop.close resolves although a socket had failed', async (t) => {
    const [client, server] = await t.tcp();
    await server.reset();
    await rejectsWith(writeUntilFailure(t, client), ...PEER_GONE);
    await Promise.all([t.loop.close(), t.loop.close()]);
    assert.equal(client.fd, -1);
  });

  it('a closed loop refuses everything with EBADF', async (t) => {
    const { address } = await t.listen();
    const loop = t.newLoop();
    await loop.close();
    for (const operation of [
      () => loop.listen({ host: LOOPBACK, port: 0 }),
      () => loop.connect(address),
      () => loop.pair(),
      () => loop.open(t.path('file'), 'w'),
      () => loop.sleep(1),
      () => loop.timer(1, () => {}),
    ]) {
      await failsWith(operation, 'EBADF');
    }
  });

  it('closed loops give back their descriptors', async (t) => {
    await assertNoLeak(t, async () => {
      const loop = t.newLoop();
      const listener = await loop.listen({ host: LOOPBACK, port: 0 });
      const [client, server] = await Promise.all([loop.connect(listener.address), listener.accept()]);
      await assertCarries(client, server);
      await Promise.all([server.receive((chunk) => assertPattern(chunk)), loop.close()]);
    });
  });
});
