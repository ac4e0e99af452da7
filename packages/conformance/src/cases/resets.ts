import assert from 'node:assert/strict';
import { failsWith, latch, PEER_GONE, rejectsWith, unlessInterrupted } from '../toolkit/assertions.js';
import { assertPattern, pattern } from '../toolkit/bytes.js';
import { assertIdle } from '../toolkit/host.js';
import { assertCarries, congest, writeUntilFailure } from '../toolkit/situations.js';
import { readExactly, readers, readToEnd, writers } from '../toolkit/styles.js';
import { streamSuite } from '../toolkit/suite.js';

export const resets = streamSuite('resets', (it) => {
  for (const [style, reader] of Object.entries(readers)) {
    it(`${style} that is waiting gets ECONNRESET`, async (t) => {
      const [client, server] = await t.tcp();
      const reading = rejectsWith(readToEnd(t, server, reader), 'ECONNRESET');
      await t.loop.sleep(2);
      await Promise.all([client.reset(), reading]);
    });
  }

  it('bytes and a reset that came before the first read are never a clean end', async (t) => {
    const [client, server] = await t.tcp();
    await client.write(pattern(100));
    await client.reset();
    await t.quiet();
    const chunks: Buffer[] = [];
    const reading = readers.read(t, server, (chunk) => chunks.push(chunk));
    await rejectsWith(reading, 'ECONNRESET');
    assertPattern(Buffer.concat(chunks));
  });

  it('bytes and a reset that come while a handler is pending are never a clean end', async (t) => {
    const [client, server] = await t.tcp();
    const [paused, release] = [latch(), latch()];
    const receiving = server.receive(() => paused.open() ?? release.promise);
    const failed = rejectsWith(receiving, 'ECONNRESET');
    await Promise.all([client.write('a'), paused.promise]);
    await client.write('b');
    await client.reset();
    await t.quiet();
    release.open();
    await failed;
  });

  it('a reset that a read saw is latched for every later read and write', async (t) => {
    const [client, server] = await t.tcp();
    await client.reset();
    for (const reader of Object.values(readers)) await rejectsWith(readToEnd(t, server, reader), 'ECONNRESET');
    await rejectsWith(server.write('x'), 'ECONNRESET');
    await failsWith(() => server.tryWrite(Buffer.from('x')), 'ECONNRESET');
  });

  it('a reset that a write saw is latched for reading', async (t) => {
    const [client, server] = await t.tcp();
    await client.reset();
    await rejectsWith(writeUntilFailure(t, server), 'ECONNRESET');
    await rejectsWith(readToEnd(t, server), 'ECONNRESET');
  });

  it('a reset that races reads and writes of every style is never a clean end', async (t) => {
    for (const reader of Object.values(readers)) {
      for (const writer of [writers.write, writers.tryWrite]) {
        const [client, server] = await t.tcp();
        const reading = rejectsWith(readToEnd(t, server, reader), 'ECONNRESET');
        await t.loop.sleep(1);
        const resetting = client.reset();
        await Promise.all([unlessInterrupted(writer(t, server, pattern(10)), ...PEER_GONE), resetting, reading]);
      }
    }
  });

  it('tryRead does not take a reset that a send has just met for the end', async (t) => {
    const [client, server] = await t.tcp();
    await client.reset();
    await t.quiet();
    void server.write('x');
    await new Promise(setImmediate);
    await rejectsWith(readToEnd(t, server, readers.tryRead), 'ECONNRESET');
  });

  it('a reset that a shutdown met is not a clean end for reading', async (t) => {
    const [client, server] = await t.tcp();
    await client.reset();
    await t.quiet();
    await Promise.allSettled([server.shutdown()]);
    await rejectsWith(readToEnd(t, server), 'ECONNRESET');
  });

  it('a reset fails both a blocked write and a waiting read', async (t) => {
    const { writer, reader, write } = await congest(t);
    const read = rejectsWith(writer.read(Buffer.alloc(1)), 'ECONNRESET');
    await t.quiet();
    await Promise.all([reader.reset(), read, rejectsWith(write.promise, ...PEER_GONE)]);
  });

  it('a reset fails a close that is waiting to send', async (t) => {
    const { writer, reader } = await congest(t);
    await Promise.all([rejectsWith(writer.close(), ...PEER_GONE), t.quiet().then(() => reader.reset())]);
  });

  it('reset drops what is queued, at once', async (t) => {
    const { writer, reader, write } = await congest(t);
    const waits = [write.promise, writer.write('queued'), writer.read(Buffer.alloc(1))];
    await Promise.all([...waits.map((wait) => rejectsWith(wait, 'ECANCELED')), writer.reset()]);
    assert.equal(writer.queuedBytes, 0);
    await rejectsWith(readToEnd(t, reader), 'ECONNRESET');
  });

  it('reset cuts short a close that is waiting to send', async (t) => {
    const { writer, reader } = await congest(t);
    const close = Promise.allSettled([writer.close()]);
    await t.quiet();
    await Promise.all([writer.reset(), close]);
    await rejectsWith(readToEnd(t, reader), 'ECONNRESET');
  });

  it('reset with a read in the kernel still resets the peer', async (t) => {
    const [client, server] = await t.tcp();
    const receiving = client.receive(() => {});
    await t.quiet();
    await client.reset();
    await rejectsWith(receiving, 'ECANCELED');
    await rejectsWith(readToEnd(t, server), 'ECONNRESET');
  });

  for (const end of ['reset', 'close'] as const) {
    it(`a socket that only writes is given up after its peer's ${end}`, async (t) => {
      const [client, server] = await t.tcp();
      await client[end]();
      const error = await rejectsWith(writeUntilFailure(t, server), ...PEER_GONE);
      assert.equal(((await server.closed) as NodeJS.ErrnoException).code, error.code);
      await t.until(() => t.loop.metrics().open.socket === 0);
    });
  }

  it('input that had arrived is still readable after a write has found the peer gone', {
    lacks: ['resetDropsInput'],
  }, async (t) => {
    const [listener, other] = [await t.listen(), t.newLoop()];
    const [client, server] = await Promise.all([other.connect(listener.address), listener.accept()]);
    // Closing only the socket could leave it lingering, and taking what is written to it.
    await Promise.all([client.write('last words'), other.close(), server.readable()]);
    await t.quiet();
    await rejectsWith(writeUntilFailure(t, server), ...PEER_GONE);
    assert.equal((await readExactly(server, 10)).toString(), 'last words');
  });

  it('a reset that only close finds is given by closed', async (t) => {
    const [client, server] = await t.tcp();
    await server.write('never read');
    await client.reset();
    await t.quiet();
    await Promise.allSettled([server.close()]);
    assert.equal(((await server.closed) as NodeJS.ErrnoException | undefined)?.code, 'ECONNRESET');
  });

  it('closed gives the reset that broke the socket', async (t) => {
    const [client, server] = await t.tcp();
    await client.reset();
    await rejectsWith(readToEnd(t, server), 'ECONNRESET');
    void server.close();
    assert.equal(((await server.closed) as NodeJS.ErrnoException).code, 'ECONNRESET');
  });

  it('sockets that were reset or hung up on while nobody reads do not spin', async (t) => {
    for (const end of ['reset', 'close'] as const) {
      const [client, server] = await t.tcp();
      await assertCarries(client, server);
      await client.write('unread');
      await server.shutdown();
      await client[end]();
    }
    await assertIdle(t);
  });

  it('a connection that is reset before it is accepted does not break the listener', async (t) => {
    const listener = await t.listen();
    await (await t.loop.connect(listener.address)).reset();
    await t.quiet();
    const served = latch<string>();
    void listener.serve(async (socket) => served.open((await readToEnd(t, socket)).toString()));
    const client = await t.loop.connect(listener.address);
    await Promise.all([client.write('second'), client.close()]);
    assert.equal(await served.promise, 'second');
  });

  it('idleTimeout resets a silent socket with ETIMEDOUT', async (t) => {
    const [client, server] = await t.tcp();
    const start = t.loop.now();
    server.setOptions({ idleTimeout: 20 });
    await rejectsWith(server.read(Buffer.alloc(1)), 'ETIMEDOUT');
    assert.ok(t.loop.now() - start >= 20);
    assert.equal(((await server.closed) as NodeJS.ErrnoException).code, 'ETIMEDOUT');
    await rejectsWith(readToEnd(t, client), 'ECONNRESET');
  });

  it('idleTimeout counts from the last byte that moved', async (t) => {
    const [client] = await t.tcp();
    client.setOptions({ idleTimeout: 150 });
    const read = rejectsWith(client.read(Buffer.alloc(1)), 'ETIMEDOUT');
    await t.quiet();
    const lastByte = t.loop.now();
    // On a stalled machine the socket may have timed out by now, and then there is nothing to measure.
    const [write] = await Promise.allSettled([client.write('x'), read]);
    await read;
    assert.ok(write.status === 'rejected' || t.loop.now() - lastByte >= 149, 'The write did not restart the wait');
  });

  it('idleTimeout frees a writer whose peer has stopped reading', async (t) => {
    const { writer, write } = await congest(t);
    writer.setOptions({ idleTimeout: 20 });
    await rejectsWith(write.promise, 'ETIMEDOUT');
  });

  it('idleTimeout 0 turns it off', async (t) => {
    const [client, server] = await t.tcp();
    server.setOptions({ idleTimeout: 5 });
    server.setOptions({ idleTimeout: 0 });
    await t.quiet();
    await assertCarries(client, server);
  });
});
