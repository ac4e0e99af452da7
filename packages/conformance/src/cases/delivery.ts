// What closing promises about bytes whose write has resolved, and which the peer has not acknowledged yet.
import assert from 'node:assert/strict';
import { errorCode, type Loop, type Socket } from '@anyloop/core';
import { PEER_GONE, rejectsWith, track } from '../toolkit/assertions.js';
import { KIB, pattern } from '../toolkit/bytes.js';
import {
  connections,
  KNOWS_WHAT_IS_ACKNOWLEDGED,
  PAST_EARLY_RESOLUTION,
  unacknowledgedWrite,
} from '../toolkit/connections.js';
import type { Context } from '../toolkit/context.js';
import { assertIdle } from '../toolkit/host.js';
import { assertCarries, assertRest, assertStream, congest, sendAll } from '../toolkit/situations.js';
import { readExactly, readers, readToEnd } from '../toolkit/styles.js';
import { BARE_STREAM, streamSuite } from '../toolkit/suite.js';

const waysToClose: Record<string, (socket: Socket, loop: Loop) => Promise<unknown>> = {
  close: (socket) => socket.close(),
  'loop.close': (_socket, loop) => loop.close(),
  'close and then loop.close': (socket, loop) => socket.close().then(() => loop.close()),
  'shutdown and then loop.close': (socket, loop) => socket.shutdown().then(() => loop.close()),
};

async function assertClosedWith(socket: Socket, ...codes: string[]): Promise<void> {
  const code = errorCode(await socket.closed);
  assert.ok(codes.includes(code ?? ''), `Expected closed to give ${codes.join(' or ')}, but it gave ${code}`);
}

/** What a socket may have been doing before it fell idle. */
const pasts: Record<string, (t: Context, socket: Socket, peer: Socket) => Promise<unknown>> = {
  'has never been used': async () => {},
  'has read and written': async (_t, socket, peer) => {
    await assertCarries(socket, peer);
    await assertCarries(peer, socket);
  },
  'has given up a read': (_t, socket) => rejectsWith(socket.read(Buffer.alloc(1), { timeout: 1 }), 'ETIMEDOUT'),
  'has shut down': (t, socket, peer) => Promise.all([socket.shutdown(), assertRest(t, peer, '')]),
};

export const delivery = streamSuite('delivery', (it) => {
  for (const [way, close] of Object.entries(waysToClose)) {
    it(`${way} loses nothing to a peer that speaks late and reads later`, KNOWS_WHAT_IS_ACKNOWLEDGED, async (t) => {
      const loop = t.newLoop();
      const { writer, reader, length } = await unacknowledgedWrite(t, loop);
      const closing = track(close(writer, loop));
      await t.loop.sleep(PAST_EARLY_RESOLUTION);
      await reader.write('a late note');
      await t.quiet();
      await Promise.all([assertStream(t, reader, length), closing.promise]);
    });
  }

  it('close loses nothing that was written before the socket was handed over', {
    ...BARE_STREAM,
    needs: ['handOver', 'adopt', 'bufferSizes', 'unixSockets'],
  }, async (t) => {
    const { writer, reader, length } = await unacknowledgedWrite(t);
    const closing = track(
      t
        .newLoop()
        .adopt((await writer.handOver()).fd)
        .close(),
    );
    await t.quiet();
    await reader.write('a late note');
    await t.quiet();
    await Promise.all([assertStream(t, reader, length), closing.promise]);
  });

  it('loop.close waits, idly, until the peer has acknowledged everything', KNOWS_WHAT_IS_ACKNOWLEDGED, async (t) => {
    const loop = t.newLoop();
    const { reader, length } = await unacknowledgedWrite(t, loop);
    const closing = track(loop.close());
    await t.loop.sleep(PAST_EARLY_RESOLUTION);
    await assertIdle(t);
    assert.equal(closing.settled, false);
    await Promise.all([assertStream(t, reader, length), closing.promise]);
  });

  it('loop.close stops waiting, and resolves, when the peer resets', KNOWS_WHAT_IS_ACKNOWLEDGED, async (t) => {
    const loop = t.newLoop();
    const { reader } = await unacknowledgedWrite(t, loop);
    await Promise.all([loop.close(), t.loop.sleep(PAST_EARLY_RESOLUTION).then(() => reader.reset())]);
  });

  it('close rejects when the peer resets with bytes unacknowledged', KNOWS_WHAT_IS_ACKNOWLEDGED, async (t) => {
    const { writer, reader } = await unacknowledgedWrite(t);
    await Promise.all([rejectsWith(writer.close(), ...PEER_GONE), reader.reset()]);
    await assertClosedWith(writer, ...PEER_GONE);
  });

  it('close rejects when the peer had reset with bytes unacknowledged', KNOWS_WHAT_IS_ACKNOWLEDGED, async (t) => {
    const { writer, reader } = await unacknowledgedWrite(t);
    await reader.reset();
    await t.quiet();
    await rejectsWith(writer.close(), ...PEER_GONE);
  });

  it('close rejects when a peer that has half-closed resets', KNOWS_WHAT_IS_ACKNOWLEDGED, async (t) => {
    const { writer, reader } = await unacknowledgedWrite(t);
    await Promise.all([reader.shutdown(), assertRest(t, writer, '')]);
    await Promise.all([rejectsWith(writer.close(), ...PEER_GONE), reader.reset()]);
  });

  it('close resolves although the peer resets, if nothing was written', async (t) => {
    const [client, server] = await t.tcp();
    await Promise.all([client.close(), server.reset()]);
  });

  it('reset cuts short the lingering of a close', KNOWS_WHAT_IS_ACKNOWLEDGED, async (t) => {
    const { writer, reader } = await unacknowledgedWrite(t);
    track(writer.close());
    await t.loop.sleep(PAST_EARLY_RESOLUTION);
    await writer.reset();
    assert.deepEqual(t.loop.holds(), []);
    await rejectsWith(readToEnd(t, reader), 'ECONNRESET');
  });

  for (const [past, live] of Object.entries(pasts)) {
    it(`closed tells of a reset to an idle socket that ${past}`, async (t) => {
      const [client, server] = await t.tcp();
      await live(t, client, server);
      const closed = assertClosedWith(client, 'ECONNRESET');
      await t.quiet();
      await Promise.all([server.reset(), closed]);
    });
  }

  it('closed tells of a reset that came before it was asked for', async (t) => {
    const [client, server] = await t.tcp();
    await server.reset();
    await t.quiet();
    await assertClosedWith(client, 'ECONNRESET');
  });

  it('closed tells of a reset behind unread bytes, which stay readable', async (t) => {
    const [client, server] = await t.tcp();
    const closed = assertClosedWith(client, 'ECONNRESET');
    await server.write('last words');
    await t.quiet();
    await Promise.all([server.reset(), closed]);
    assert.equal((await readExactly(client, 10)).toString(), 'last words');
    await rejectsWith(readToEnd(t, client), 'ECONNRESET');
  });

  it('asking for closed holds nothing, and takes nothing from any style of reading', async (t) => {
    for (const reader of Object.values(readers)) {
      const [client, server] = await t.tcp();
      const closed = track(server.closed);
      await sendAll(client, 'all here');
      await t.loop.sleep(2);
      assert.deepEqual(t.loop.holds(), []);
      assert.equal((await readToEnd(t, server, reader)).toString(), 'all here');
      assert.equal(closed.settled, false);
    }
    await assertIdle(t);
  });

  it('asking for closed leaves a peer that floods slowed', async (t) => {
    const [client, server] = await t.narrowTcp();
    track(server.closed);
    const { length } = await congest(t, [client, server]);
    await assertIdle(t);
    await Promise.all([client.shutdown(), assertStream(t, server, length)]);
  });

  for (const [kind, open] of Object.entries(connections)) {
    for (const style of ['read', 'receive', 'iteration'] as const) {
      it(`${style} on ${kind} is cut off by reset with ECANCELED, never with an end`, async (t) => {
        const [peer, socket] = await open(t);
        await assertCarries(peer, socket);
        const reading = rejectsWith(readToEnd(t, socket, readers[style]), 'ECANCELED');
        await t.loop.sleep(2);
        await Promise.all([socket.reset(), reading]);
      });
    }
  }

  it('an iterator that is reset between two steps gets ECANCELED at the next', async (t) => {
    const [client, server] = await t.tcp();
    const chunks = server[Symbol.asyncIterator]();
    await Promise.all([chunks.next(), client.write(pattern(KIB))]);
    await server.reset();
    await rejectsWith(chunks.next(), 'ECANCELED');
  });

  it('receive gets ECANCELED from a reset while its handler is pending', async (t) => {
    const [client, server] = await t.tcp();
    void client.write('x');
    const resetLater = () => t.loop.sleep(1).then(() => server.reset());
    await rejectsWith(server.receive(resetLater), 'ECANCELED');
  });

  it('a reader that reset has cut off is no unhandled rejection', async (t) => {
    const [[, first], [, second]] = [await t.tcp(), await t.tcp()];
    void first.receive(() => {});
    void second.read(Buffer.alloc(1));
    await Promise.all([first.reset(), second.reset()]);
    await t.quiet();
  });
});
