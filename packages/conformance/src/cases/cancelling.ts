import assert from 'node:assert/strict';
import { getEventListeners } from 'node:events';
import type { Options, Socket } from '@anyloop/core';
import { rejectsWith, track, unlessInterrupted } from '../toolkit/assertions.js';
import { assertPattern, assertWholePattern, KIB, pattern, seededRandom } from '../toolkit/bytes.js';
import type { Context } from '../toolkit/context.js';
import { assertNoLeak } from '../toolkit/host.js';
import { abortSoon, assertCarries, assertRest, assertStream, congest, sendAll } from '../toolkit/situations.js';
import { readExactly } from '../toolkit/styles.js';
import { streamSuite } from '../toolkit/suite.js';

type Wait = (options: Options) => Promise<unknown>;

/** For each operation that waits, a way to start it so that it would wait for ever. */
const endlessWaits: Record<string, (t: Context) => Promise<Wait>> = {
  read: (t) =>
    t.tcp().then(
      ([socket]) =>
        (options) =>
          socket.read(Buffer.alloc(1), options),
    ),
  receive: (t) =>
    t.tcp().then(
      ([socket]) =>
        (options) =>
          socket.receive(() => {}, options),
    ),
  readable: (t) =>
    t.tcp().then(
      ([socket]) =>
        (options) =>
          socket.readable(options),
    ),
  writable: (t) =>
    congest(t).then(
      ({ writer }) =>
        (options) =>
          writer.writable(options),
    ),
  write: (t) =>
    congest(t).then(
      ({ writer }) =>
        (options) =>
          writer.write('x', options),
    ),
  accept: (t) => t.listen().then((listener) => (options) => listener.accept(options)),
  sleep: async (t) => (options) => t.loop.sleep(600_000, options),
};

/** Runs an operation whose signal fires at about the time when it would succeed. */
function racingAbort<T>(t: Context, moment: number, start: (options: Options) => Promise<T>): Promise<T | undefined> {
  const { signal, arm } = abortSoon(t, moment);
  const operation = unlessInterrupted(start({ signal }), 'ABORT_ERR');
  arm();
  return operation;
}

/** Writes the `pattern` stream in pieces, with pauses, so that reads often find nothing. */
async function trickle(t: Context, socket: Socket, pieces: number, size: number): Promise<void> {
  for (let piece = 0; piece < pieces; piece++) {
    await socket.write(pattern(size, piece * size));
    if (piece % 3 === 0) await t.loop.sleep(0);
  }
  await socket.shutdown();
}

export const cancelling = streamSuite('cancelling', (it) => {
  for (const [operation, prepare] of Object.entries(endlessWaits)) {
    it(`${operation} rejects with an AbortError that carries the reason`, async (t) => {
      const wait = await prepare(t);
      const controller = new AbortController();
      const reason = new Error('the reason');
      t.loop.timer(2, () => controller.abort(reason));
      for (const _ of ['while it waits', 'before it starts']) {
        const error = await rejectsWith(wait({ signal: controller.signal }), 'ABORT_ERR');
        assert.ok(error.name === 'AbortError' && error.cause === reason);
      }
    });

    it(`${operation} rejects with ETIMEDOUT, and not early`, async (t) => {
      const wait = await prepare(t);
      const start = t.loop.now();
      await rejectsWith(wait({ timeout: 10 }), 'ETIMEDOUT');
      assert.ok(t.loop.now() - start >= 10);
      assert.deepEqual(
        t.loop
          .holds()
          .flatMap((hold) => hold.operations)
          .filter((name) => name !== 'write'),
        [],
      );
    });
  }

  it('a signal that has fired already consumes and sends nothing', async (t) => {
    const [client, server] = await t.tcp();
    const signal = AbortSignal.abort();
    await rejectsWith(client.write('never', { signal }), 'ABORT_ERR');
    await sendAll(client, 'kept');
    await server.readable();
    await rejectsWith(server.read(Buffer.alloc(8), { signal }), 'ABORT_ERR');
    await assertRest(t, server, 'kept');
  });

  it("an aborted read's buffer is untouched, and the next read gets the bytes", async (t) => {
    const [client, server] = await t.tcp();
    const buffer = Buffer.alloc(16);
    await rejectsWith(server.read(buffer, { timeout: 5 }), 'ETIMEDOUT');
    await sendAll(client, 'late');
    await t.quiet();
    await assertRest(t, server, 'late');
    assert.deepEqual(buffer, Buffer.alloc(16));
  });

  it('bytes that arrive as a read is aborted are not lost', async (t) => {
    const [client, server] = await t.tcp();
    const buffer = Buffer.alloc(1);
    for (let round = 0; round < 24; round++) {
      const controller = new AbortController();
      const read = unlessInterrupted(server.read(buffer, { signal: controller.signal }), 'ABORT_ERR');
      await t.loop.sleep(1);
      const byte = pattern(1, round);
      if (round % 2 === 0 || client.tryWrite(byte) === null) await client.write(byte);
      controller.abort();
      assertPattern((await read) ? buffer : await readExactly(server, 1), round);
    }
  });

  it('reads that are aborted at random leave no gap and no repeat', async (t) => {
    const [client, server] = await t.tcp();
    const random = seededRandom(6);
    const sending = trickle(t, client, 200, 700);
    let offset = 0;
    for (let count: number | undefined; count !== 0; offset += count ?? 0) {
      const buffer = Buffer.alloc(1 + random(2000));
      count = await racingAbort(t, random(4), (options) => server.read(buffer, options));
      assertPattern(buffer.subarray(0, count ?? 0), offset);
    }
    await sending;
    assert.equal(offset, 200 * 700);
  });

  it('receives that are aborted at random leave no gap and no repeat', async (t) => {
    const [client, server] = await t.tcp();
    const random = seededRandom(7);
    const sending = trickle(t, client, 100, 20 * KIB);
    const chunks: Buffer[] = [];
    const receive = (options: Options) => server.receive((chunk) => chunks.push(chunk), options);
    while ((await racingAbort(t, random(4), receive)) !== 'end');
    await sending;
    assertWholePattern(Buffer.concat(chunks), 100 * 20 * KIB);
  });

  it('the timeout of receive is a total, which chunks do not restart', async (t) => {
    const [client, server] = await t.tcp();
    const receiving = track(server.receive(() => {}, { timeout: 20 }));
    while (!receiving.settled) await Promise.all([client.write('x'), t.loop.sleep(1)]);
    await rejectsWith(receiving.promise, 'ETIMEDOUT');
  });

  it('receive can be aborted while its handler is pending', async (t) => {
    const [client, server] = await t.tcp();
    const controller = new AbortController();
    const hang = () => new Promise(() => t.loop.timer(1, () => controller.abort()));
    void client.write('x');
    await rejectsWith(server.receive(hang, { signal: controller.signal }), 'ABORT_ERR');
    await assertCarries(client, server);
  });

  it("a finished operation's signal and timeout do not touch the next", async (t) => {
    const [client, server] = await t.tcp();
    const controller = new AbortController();
    const options = { signal: controller.signal, timeout: 10_000 };
    await Promise.all([server.read(Buffer.alloc(1), options), client.write('a', options)]);
    server.unread(Buffer.from('a'));
    await server.read(Buffer.alloc(1), { timeout: 5 });
    const next = track(readExactly(server, 1));
    controller.abort();
    await t.quiet();
    await client.write('b');
    assert.equal((await next.promise).toString(), 'b');
  });

  it('finished operations leave no listener on a long-lived signal', async (t) => {
    const listener = await t.listen();
    const { signal } = new AbortController();
    const connecting = t.loop.connect({ ...listener.address, signal });
    const [client, server] = await Promise.all([connecting, listener.accept({ signal })]);
    await Promise.all([server.read(Buffer.alloc(1), { signal }), client.write('x', { signal })]);
    await Promise.all([client.writable({ signal }), t.loop.sleep(1, { signal })]);
    await Promise.all([server.receive(() => {}, { signal }), client.close({ signal })]);
    await listener.close();
    assert.equal(getEventListeners(signal, 'abort').length, 0);
  });

  it('aborting one of several accepts leaves the others in order', async (t) => {
    const listener = await t.listen();
    const [first, second, third] = [listener.accept(), listener.accept({ timeout: 1 }), listener.accept()];
    await rejectsWith(second, 'ETIMEDOUT');
    for (const accept of [first, third]) await assertCarries(await t.loop.connect(listener.address), await accept);
  });

  it('accepts that are aborted at random lose no client', async (t) => {
    const listener = await t.listen();
    await assertNoLeak(t, async () => {
      for (let round = 0; round < 16; round++) {
        const accept = racingAbort(t, round, (options) => listener.accept(options));
        const client = await t.loop.connect(listener.address);
        const server = (await accept) ?? (await listener.accept());
        await assertCarries(client, server);
        await Promise.all([client.close(), server.close()]);
      }
    });
  });

  it('connects that are aborted at random leak nothing', async (t) => {
    const listener = await t.listen();
    void listener.serve((socket) => socket.receive(() => {}));
    await assertNoLeak(t, async () => {
      for (let round = 0; round < 24; round++) {
        const address = { host: round % 3 ? listener.address.host : 'localhost', port: listener.address.port };
        const client = await racingAbort(t, round, (options) => t.loop.connect({ ...address, ...options }));
        await client?.close();
      }
      await t.quiet();
      await t.until(() => t.loop.metrics().open.socket === 0);
    });
  });

  it('connects that a full backlog holds up time out, and leak nothing', async (t) => {
    await assertNoLeak(t, async () => {
      const listener = await t.listen({ backlog: 1 });
      const connect = () => t.loop.connect({ ...listener.address, timeout: 30 });
      // Linux ignores the clients that do not fit, Windows refuses them, and FreeBSD resets them.
      const outcomes = ['ETIMEDOUT', 'ECONNREFUSED', 'ECONNRESET'];
      const attempts = Array.from({ length: 8 }, () => unlessInterrupted(connect(), ...outcomes));
      for (const client of await Promise.all(attempts)) await client?.reset();
      await listener.close();
    });
  });

  it('aborting a write that has not started withdraws it', async (t) => {
    const { writer, reader, length } = await congest(t);
    const controller = new AbortController();
    void writer.write(pattern(10, length));
    const withdrawn = writer.write('withdrawn', { signal: controller.signal });
    void writer.write(pattern(10, length + 10));
    controller.abort();
    await rejectsWith(withdrawn, 'ABORT_ERR');
    await Promise.all([writer.close(), assertStream(t, reader, length + 20)]);
  });

  it('thousands of withdrawn writes leave those around them whole and in order', async (t) => {
    const { writer, reader, length } = await congest(t);
    for (let index = 0; index < 10_000; index++) {
      const controller = new AbortController();
      void writer.write('withdrawn', { signal: controller.signal });
      if (index % 1000 === 500) void writer.write(pattern(1, length + (index - 500) / 1000));
      controller.abort('not wanted');
    }
    void writer.write(pattern(10, length + 10));
    await Promise.all([writer.close(), assertStream(t, reader, length + 20)]);
  });

  it('aborting a write in the turn that made it withdraws it', async (t) => {
    const [client, server] = await t.tcp();
    const controller = new AbortController();
    const withdrawn = client.write('withdrawn', { signal: controller.signal });
    controller.abort();
    await rejectsWith(withdrawn, 'ABORT_ERR');
    assert.equal(client.queuedBytes, 0);
    await assertCarries(client, server);
  });

  it('aborting a write that has started fails the write side', async (t) => {
    const controller = new AbortController();
    const { writer, reader, write } = await congest(t, undefined, controller.signal);
    const behind = writer.write('must not follow half a message');
    controller.abort();
    await rejectsWith(write.promise, 'ABORT_ERR');
    for (const later of [behind, writer.write('x'), writer.shutdown(), writer.close()]) await assert.rejects(later);
    const chunks: Buffer[] = [];
    await rejectsWith(
      reader.receive((chunk) => chunks.push(chunk)),
      'ECONNRESET',
    );
    assertPattern(Buffer.concat(chunks));
  });

  it("an aborted write's buffer is not read again", async (t) => {
    const { writer, reader, length } = await congest(t);
    const controller = new AbortController();
    const bytes = pattern(length, length);
    const write = writer.write(bytes, { signal: controller.signal });
    const head = await readExactly(reader, length + 1);
    controller.abort();
    await unlessInterrupted(write, 'ABORT_ERR');
    bytes.fill(0);
    const chunks = [head];
    await unlessInterrupted(
      reader.receive((chunk) => chunks.push(chunk), { timeout: 50 }),
      'ETIMEDOUT',
      'ECONNRESET',
    );
    assertPattern(Buffer.concat(chunks));
  });
});
