// How a server stops, and what becomes of the connections that are not finished.
import assert from 'node:assert/strict';
import { errorCode, type ServeOptions, type Socket } from '@anyloop/core';
import { latch, rejectsWith, track } from '../toolkit/assertions.js';
import { pattern } from '../toolkit/bytes.js';
import { KNOWS_WHAT_IS_ACKNOWLEDGED, lopsided, PAST_EARLY_RESOLUTION } from '../toolkit/connections.js';
import { type Context, LOOPBACK } from '../toolkit/context.js';
import { assertStream, tooMuch } from '../toolkit/situations.js';
import { readToEnd } from '../toolkit/styles.js';
import { suite } from '../toolkit/suite.js';

/** Ways to read an upload. Each awaits `step` for a chunk. */
const uploadReaders: Record<string, (socket: Socket, step: () => unknown) => Promise<unknown>> = {
  async read(socket, step) {
    while (await socket.read(Buffer.alloc(100))) await step();
  },
  receive: (socket, step) => socket.receive(step),
  async iteration(socket, step) {
    for await (const _ of socket) await step();
  },
};

/** Operations to which a handler may pass the signal of `serve`. */
const interruptibleWaits: Record<string, (t: Context, socket: Socket, signal: AbortSignal) => Promise<unknown>> = {
  read: (_t, socket, signal) => socket.read(Buffer.alloc(1), { signal }),
  receive: (_t, socket, signal) => socket.receive(() => {}, { signal }),
  sleep: (t, _socket, signal) => t.loop.sleep(600_000, { signal }),
  throwIfAborted: (t, _socket, signal) => t.until(() => signal.aborted).then(() => signal.throwIfAborted()),
};

export const stopping = suite('stopping', (it) => {
  for (const [style, read] of Object.entries(uploadReaders)) {
    for (const cause of ['grace', 'loop.close']) {
      it(`${cause} cuts off a handler's ${style} with ECANCELED, waiting or between steps`, async (t) => {
        for (const betweenSteps of [false, true]) {
          const [loop, stop, started, outcome] = [t.newLoop(), new AbortController(), latch(), latch<unknown>()];
          const listener = await loop.listen({ host: LOOPBACK, port: 0 });
          const handler = (socket: Socket) => {
            const step = () => started.open() ?? (betweenSteps && socket.closed);
            return read(socket, step).then(() => outcome.open('a clean end'), outcome.open);
          };
          const server = listener.serve(handler, { signal: stop.signal, grace: 1 });
          await (await t.loop.connect(listener.address)).write('half an upload');
          await started.promise;
          await t.loop.sleep(1);
          await Promise.all([cause === 'grace' ? stop.abort() : loop.close(), server]);
          const error = await outcome.promise;
          // A read that starts on a closed socket is refused, as any operation is.
          const expected = style === 'read' && betweenSteps ? /ECANCELED|EBADF/ : /ECANCELED/;
          assert.match(`${errorCode(error) ?? error}`, expected);
        }
      });
    }
  }

  for (const [operation, wait] of Object.entries(interruptibleWaits)) {
    it(`the signal's own abort of ${operation} closes the socket normally, and is no error`, async (t) => {
      const [listener, stop, started] = [await t.listen(), new AbortController(), latch()];
      const errors: unknown[] = [];
      const handler = (socket: Socket, signal: AbortSignal) => {
        void socket.write(pattern(4 * tooMuch(t)));
        started.open();
        return wait(t, socket, signal);
      };
      const server = listener.serve(handler, { signal: stop.signal, onError: (error) => errors.push(error) });
      const [client] = await Promise.all([t.loop.connect(listener.address), started.promise]);
      stop.abort(new Error('time to stop'));
      await Promise.all([assertStream(t, client, 4 * tooMuch(t)), server]);
      assert.deepEqual(errors, []);
    });
  }

  it("a write that serve's signal cuts short resets its peer, and is not reported", async (t) => {
    const [listener, stop] = [await t.listen(), new AbortController()];
    const errors: unknown[] = [];
    const handler = (socket: Socket, signal: AbortSignal) => socket.write(pattern(16 * tooMuch(t)), { signal });
    const server = listener.serve(handler, { signal: stop.signal, onError: (error) => errors.push(error) });
    const client = await t.loop.connect(listener.address);
    await client.read(Buffer.alloc(1));
    stop.abort();
    await Promise.all([rejectsWith(readToEnd(t, client), 'ECONNRESET'), server]);
    assert.deepEqual(errors, []);
  });

  it("another signal's abort is a handler's failure, also while the server stops", async (t) => {
    const [listener, stop, reported] = [await t.listen(), new AbortController(), latch<unknown>()];
    const handler = async (socket: Socket) => {
      await socket.read(Buffer.alloc(1));
      stop.abort();
      await socket.read(Buffer.alloc(1), { signal: AbortSignal.abort() });
    };
    void listener.serve(handler, { signal: stop.signal, onError: reported.open });
    const client = await t.loop.connect(listener.address);
    await Promise.all([client.write('x'), rejectsWith(readToEnd(t, client), 'ECONNRESET')]);
    assert.equal(errorCode(await reported.promise), 'ABORT_ERR');
  });

  /** A server whose handler has returned, and whose only client has not acknowledged the reply. */
  const lingeringServer = async (t: Context, options: ServeOptions) => {
    const { sender, receiver, length } = lopsided(t);
    const listener = await t.listen(sender);
    const served: Socket[] = [];
    const server = track(listener.serve((socket) => served.push(socket) && socket.write(pattern(length)), options));
    const connect = () => t.loop.connect({ ...listener.address, ...receiver });
    const client = await connect();
    await t.until(() => served[0]?.bytesWritten === length);
    return { listener, server, served, client, connect, length };
  };

  it('a lingering socket counts for maxConnections', KNOWS_WHAT_IS_ACKNOWLEDGED, async (t) => {
    const { served, client, connect, length } = await lingeringServer(t, { maxConnections: 1 });
    const second = await connect();
    await t.loop.sleep(PAST_EARLY_RESOLUTION);
    assert.equal(served.length, 1);
    await Promise.all([assertStream(t, client, length), assertStream(t, second, length)]);
  });

  it('serve waits for a lingering socket', KNOWS_WHAT_IS_ACKNOWLEDGED, async (t) => {
    const { listener, server, client, length } = await lingeringServer(t, {});
    await Promise.all([listener.close(), t.loop.sleep(PAST_EARLY_RESOLUTION)]);
    assert.equal(server.settled, false);
    await Promise.all([assertStream(t, client, length), server.promise]);
  });

  it('grace resets a lingering socket', KNOWS_WHAT_IS_ACKNOWLEDGED, async (t) => {
    const stop = new AbortController();
    const { server, client } = await lingeringServer(t, { signal: stop.signal, grace: 5 });
    await t.loop.sleep(PAST_EARLY_RESOLUTION);
    stop.abort();
    await server.promise;
    assert.deepEqual(t.loop.holds(), []);
    await rejectsWith(readToEnd(t, client), 'ECONNRESET');
  });
});
