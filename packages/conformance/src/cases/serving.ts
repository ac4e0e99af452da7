import assert from 'node:assert/strict';
import { once } from 'node:events';
import { closeSync, openSync } from 'node:fs';
import { devNull } from 'node:os';
import { errorCode, type Socket } from '@anyloop/core';
import { latch, rejectsWith, track } from '../toolkit/assertions.js';
import { MIB, pattern } from '../toolkit/bytes.js';
import type { Context } from '../toolkit/context.js';
import { program } from '../toolkit/guests.js';
import { assertIdle, assertNoLeak } from '../toolkit/host.js';
import { assertCarries, assertRest, assertStream, congest, echo, writeUntilFailure } from '../toolkit/situations.js';
import { readExactly, readers, readToEnd } from '../toolkit/styles.js';
import { POSIX_HOST, suite } from '../toolkit/suite.js';

const serveWithDefaultErrors = program('serve with default errors', async (t) => {
  const listener = await t.listen();
  const serving = listener.serve(async (socket) => {
    await socket.write('>');
    await socket.read(Buffer.alloc(1));
    throw new Error('a bug in the handler');
  });
  const [rude, polite] = [await t.loop.connect(listener.address), await t.loop.connect(listener.address)];
  await Promise.all([readExactly(rude, 1), readExactly(polite, 1)]);
  await Promise.all([rude.reset(), polite.write('x'), listener.close(), serving]);
});

/** Failures of a handler's own dependencies, whose codes are also those that a served peer can cause. */
const upstreamFailures: Record<string, (t: Context) => Promise<unknown>> = {
  async ECONNREFUSED(t) {
    const gone = await t.listen();
    await gone.close();
    await t.loop.connect(gone.address);
  },
  async ECONNRESET(t) {
    const [upstream, database] = await t.tcp();
    await Promise.all([database.reset(), readToEnd(t, upstream)]);
  },
  ETIMEDOUT: async (t) => (await t.tcp())[0].read(Buffer.alloc(1), { timeout: 1 }),
  EPIPE: () => Promise.reject(Object.assign(new Error('from another library'), { code: 'EPIPE' })),
};

const serveWithFailingUpstream = program('serve with a failing upstream', async (t) => {
  for (const fail of Object.values(upstreamFailures)) {
    const listener = await t.listen();
    void listener.serve(() => fail(t));
    await Promise.allSettled([t.loop.connect(listener.address).then((client) => readToEnd(t, client))]);
  }
  await t.end();
});

/** What a handler may be doing when its own peer, which never reads or writes, makes it fail. */
const peerFailures: ((t: Context, socket: Socket, peer: Socket) => Promise<unknown>)[] = [
  (_t, socket) => socket.read(Buffer.alloc(1), { timeout: 1 }),
  (t, socket) => Promise.all([socket.setOptions({ idleTimeout: 1 }), readToEnd(t, socket, readers.iteration)]),
  (t, socket) => Promise.all([socket.setOptions({ maxQueuedBytes: 1 }), congest(t, [socket, socket])]),
  (t, socket, peer) => peer.close().then(() => writeUntilFailure(t, socket)),
  (_t, socket, peer) => Promise.all([socket.write(pattern(32 * MIB)), peer.reset()]),
  async (t, socket, peer) => Promise.all([socket.pipeTo((await t.tcp())[0]), peer.reset()]),
];

const serveFailingPeers = program('serve failing peers', async (t) => {
  for (const fail of peerFailures) {
    const listener = await t.listen();
    const connecting = t.loop.connect(listener.address);
    await listener.serve(async (socket) => {
      void listener.close();
      await fail(t, socket, await connecting);
    });
  }
  await t.end();
});

const serveWithThrowingOnError = program('serve with a throwing onError', async (t, _input, report) => {
  process.on('uncaughtException', () => {});
  const listener = await t.listen();
  let served = 0;
  const fail = () => assert.fail('thrown on purpose');
  void listener.serve((socket) => (served++ === 0 ? socket.read(Buffer.alloc(1)).then(fail) : echo(socket)), {
    onError: fail,
  });
  const first = await t.loop.connect(listener.address);
  await Promise.allSettled([first.write('x'), readToEnd(t, first)]);
  const second = await t.loop.connect(listener.address);
  await assertCarries(second, second);
  report('still serving');
});

/** Opens descriptors until there are none left, and gives the function that closes them. */
function hoardDescriptors(): () => void {
  const hoard: number[] = [];
  assert.throws(() => {
    for (;;) hoard.push(openSync(devNull, 'r'));
  });
  return () => hoard.forEach(closeSync);
}

const iterateWithoutDescriptors = program('iterate without descriptors', async (t, _input, report) => {
  const listener = await t.listen();
  await t.quiet();
  const release = hoardDescriptors();
  report(listener.address);
  const waiting = latch();
  t.loop.watch(listener, { readable: true, trigger: 'oneshot' }, () => waiting.open());
  await waiting.promise;
  void assertIdle(t).then(release);
  for await (const socket of listener) void echo(socket);
});

const serveWithoutDescriptors = program('serve without descriptors', async (t, _input, report) => {
  const listener = await t.listen();
  const firstError = latch<unknown>();
  void listener.serve(echo, { onError: firstError.open });
  await t.quiet();
  const release = hoardDescriptors();
  report(listener.address);
  const code = errorCode(await firstError.promise);
  await assertIdle(t);
  release();
  report(code);
});

export const serving = suite('serving', (it) => {
  it('a socket is closed, after its writes, when its handler resolves', async (t) => {
    const listener = await t.listen();
    void listener.serve(async (socket) => void socket.write(pattern(MIB)));
    await assertStream(t, await t.loop.connect(listener.address), MIB);
  });

  it('a socket is reset when its handler rejects, and onError is told', async (t) => {
    const listener = await t.listen();
    const error = new Error('from the handler');
    const reported = latch<unknown[]>();
    let served: Socket | undefined;
    const handler = async (socket: Socket) => {
      served = socket;
      await socket.read(Buffer.alloc(1));
      throw error;
    };
    void listener.serve(handler, { onError: (...report) => reported.open(report) });
    const client = await t.loop.connect(listener.address);
    await client.write('x');
    await rejectsWith(readToEnd(t, client), 'ECONNRESET');
    const [reportedError, reportedSocket] = await reported.promise;
    assert.ok(reportedError === error && reportedSocket === served);
  });

  it('accepting goes on whatever is thrown', async (t) => {
    const listener = await t.listen();
    const oddities = [undefined, null, 'text', 0, Object.create(null)];
    const reported: unknown[] = [];
    const handler = (socket: Socket) => {
      if (reported.length < oddities.length) throw oddities[reported.length];
      return echo(socket);
    };
    void listener.serve(handler, { onError: (error) => reported.push(error) });
    for (const _ of oddities) {
      const visit = t.loop.connect(listener.address).then((client) => readToEnd(t, client));
      await rejectsWith(visit, 'ECONNRESET');
    }
    const client = await t.loop.connect(listener.address);
    await assertCarries(client, client);
    assert.deepEqual(reported, oddities);
  });

  it('accepting goes on when onError throws', { guests: true }, async (t) => {
    assert.equal(await t.spawn(serveWithThrowingOnError, undefined).next(), 'still serving');
  });

  it("by default a peer's errors are dropped and the rest are printed", { guests: true }, async (t) => {
    const { code, errors } = await t.spawn(serveWithDefaultErrors, undefined).exited;
    assert.equal(code, 0, errors);
    assert.match(errors, /a bug in the handler/);
    assert.doesNotMatch(errors, /ECONNRESET/);
  });

  it("by default the same errors are printed if they are another socket's", { guests: true }, async (t) => {
    const { errors } = await t.spawn(serveWithFailingUpstream, undefined).exited;
    for (const code of Object.keys(upstreamFailures)) assert.match(errors, new RegExp(code));
  });

  it("by default nothing is printed of a peer's silence, slowness or leaving", { guests: true }, async (t) => {
    assert.deepEqual(await t.spawn(serveFailingPeers, undefined).exited, { code: 0, errors: '' });
  });

  it('a slow handler does not hold up the next client', async (t) => {
    const listener = await t.listen();
    void listener.serve(echo);
    const [idle, busy] = [await t.loop.connect(listener.address), await t.loop.connect(listener.address)];
    await assertCarries(busy, busy);
    await assertCarries(idle, idle);
  });

  it('serve resolves once the listener is closed and the handlers are done', async (t) => {
    const listener = await t.listen();
    const server = track(listener.serve(echo));
    const client = await t.loop.connect(listener.address);
    await assertCarries(client, client);
    await listener.close();
    await assertCarries(client, client);
    assert.equal(server.settled, false);
    await Promise.all([client.close(), server.promise]);
    await t.until(() => t.loop.metrics().open.socket === 0);
  });

  it('the signal closes the listener and reaches the handlers', async (t) => {
    const listener = await t.listen();
    const stop = new AbortController();
    const handler = async (socket: Socket, signal: AbortSignal) => {
      await Promise.all([socket.write('>'), once(signal, 'abort')]);
      await socket.write('goodbye');
    };
    const server = listener.serve(handler, { signal: stop.signal });
    const client = await t.loop.connect(listener.address);
    await readExactly(client, 1);
    stop.abort();
    await Promise.all([assertRest(t, client, 'goodbye'), server]);
    await rejectsWith(t.loop.connect(listener.address), 'ECONNREFUSED');
  });

  it('a signal that has fired already ends serve at once', async (t) => {
    const listener = await t.listen();
    await listener.serve(echo, { signal: AbortSignal.abort() });
    await rejectsWith(listener.accept(), 'EBADF');
  });

  it('sockets that remain after the grace are reset', async (t) => {
    const listener = await t.listen();
    const stop = new AbortController();
    const server = listener.serve(echo, { signal: stop.signal, grace: 30, onError: () => {} });
    const client = await t.loop.connect(listener.address);
    await assertCarries(client, client);
    const start = t.loop.now();
    stop.abort();
    await Promise.all([rejectsWith(readToEnd(t, client), 'ECONNRESET'), server]);
    assert.ok(t.loop.now() - start >= 30);
  });

  it('maxConnections pauses accepting until a connection ends', async (t) => {
    const listener = await t.listen();
    void listener.serve((socket) => socket.write('>').then(() => echo(socket)), { maxConnections: 1 });
    const first = await t.loop.connect(listener.address);
    await readExactly(first, 1);
    const greeting = track(readExactly(await t.loop.connect(listener.address), 1));
    await assertIdle(t);
    assert.equal(greeting.settled, false);
    await Promise.all([first.close(), greeting.promise]);
  });

  it('closing the loop ends serve', async (t) => {
    const listener = await t.listen();
    const server = listener.serve(echo);
    const client = await t.newLoop().connect(listener.address);
    await assertCarries(client, client);
    await Promise.all([t.loop.close(), server]);
  });

  it('served sockets give back their descriptors, however they end', async (t) => {
    const listener = await t.listen();
    void listener.serve(echo);
    await assertNoLeak(t, async () => {
      for (const end of ['close', 'reset', 'close', 'reset'] as const) {
        const client = await t.loop.connect(listener.address);
        await assertCarries(client, client);
        await client[end]();
      }
      await t.until(() => t.loop.metrics().open.socket === 0);
    });
  });

  it('iterating waits out EMFILE idly', { needs: POSIX_HOST, lacks: ['eagerAccept'], guests: true }, async (t) => {
    const guest = t.spawn(iterateWithoutDescriptors, undefined, { descriptorLimit: 128 });
    const client = await t.loop.connect(await guest.next<{ host: string; port: number }>());
    await Promise.race([assertCarries(client, client), guest.finished()]);
  });

  it('EMFILE is reported, waited out idly, and passes', {
    needs: POSIX_HOST,
    lacks: ['eagerAccept'],
    guests: true,
  }, async (t) => {
    const guest = t.spawn(serveWithoutDescriptors, undefined, { descriptorLimit: 128 });
    const address = await guest.next<{ host: string; port: number }>();
    await t.loop.connect(address);
    assert.equal(await guest.next(), 'EMFILE');
    const client = await t.loop.connect(address);
    await assertCarries(client, client);
  });
});
