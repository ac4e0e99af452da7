// A timeout is about the peer. It must not fire because this process was busy, or because the peer is merely slow.
import assert from 'node:assert/strict';
import type { Address, Socket } from '@anyloop/core';
import { track } from '../toolkit/assertions.js';
import { KIB, pattern } from '../toolkit/bytes.js';
import { KNOWS_WHAT_IS_ACKNOWLEDGED } from '../toolkit/connections.js';
import type { Context } from '../toolkit/context.js';
import { program } from '../toolkit/guests.js';
import { readExactly } from '../toolkit/styles.js';
import { type Conditions, streamSuite } from '../toolkit/suite.js';

const TIMEOUT = 40;

/** How far the case and its worker have got, in memory that both threads see. */
const [CONNECTED, ASKED, ANSWERED] = [0, 1, 2];

const answerWhenAsked = program<{ address: Address; step: Int32Array; answer: string }>(
  'answer when asked',
  async (t, { address, step, answer }) => {
    const socket = await t.connect(address);
    await socket.write('.');
    Atomics.wait(step, 0, CONNECTED);
    if (answer === 'connection') await t.loop.connect(address);
    else await socket.write('!');
    Atomics.store(step, 0, ANSWERED);
    Atomics.notify(step, 0);
    await t.loop.sleep(600_000);
  },
);

/** A socket, and a function that blocks this thread until its peer has answered and the timeout has long passed. */
async function withAnsweringPeer(t: Context, answer: 'byte' | 'connection') {
  const listener = await t.listen();
  const step = new Int32Array(new SharedArrayBuffer(4));
  t.thread(answerWhenAsked, { address: listener.address, step, answer });
  const socket = await t.accept(listener);
  await readExactly(socket, 1);
  const stall = () => {
    Atomics.store(step, 0, ASKED);
    Atomics.notify(step, 0);
    Atomics.wait(step, 0, ASKED, 10_000);
    Atomics.wait(step, 0, ANSWERED, 2 * TIMEOUT);
  };
  return { listener, socket, stall };
}

/**
 * Starts a wait and stalls in one callback, so that a slow machine cannot let the timeout pass before the stall. It is
 * an immediate, because after those Node looks at its timers first and at its sockets second.
 */
function stalling<T>(stall: () => void, wait: () => Promise<T>): Promise<T> {
  return new Promise((resolve) =>
    setImmediate(() => {
      resolve(wait());
      stall();
    }),
  );
}

/** Ways to wait for a byte, for no longer than `TIMEOUT`. */
const timedWaits: Record<string, (socket: Socket) => Promise<unknown>> = {
  "read's timeout": (socket) => socket.read(Buffer.alloc(1), { timeout: TIMEOUT }),
  "readable's timeout": (socket) => socket.readable({ timeout: TIMEOUT }),
  "receive's timeout": (socket) => socket.receive(() => void socket.close(), { timeout: TIMEOUT }),
  idleTimeout(socket) {
    socket.setOptions({ idleTimeout: TIMEOUT });
    return socket.read(Buffer.alloc(1));
  },
};

const GUESTS: Conditions = { guests: true };

export const timeouts = streamSuite('timeouts', (it) => {
  for (const [limit, wait] of Object.entries(timedWaits)) {
    it(`${limit} gives way to a byte that arrived during a stall`, GUESTS, async (t) => {
      const { socket, stall } = await withAnsweringPeer(t, 'byte');
      await stalling(stall, () => wait(socket));
    });
  }

  it("accept's timeout gives way to a client that arrived during a stall", GUESTS, async (t) => {
    const { listener, stall } = await withAnsweringPeer(t, 'connection');
    await stalling(stall, () => listener.accept({ timeout: TIMEOUT }));
  });

  it('idleTimeout counts bytes that drain from the kernel as movement', KNOWS_WHAT_IS_ACKNOWLEDGED, async (t) => {
    const listener = await t.listen({ receiveBufferSize: 4 * KIB });
    const connecting = t.connect({ ...listener.address, sendBufferSize: 200 * KIB });
    const [writer, reader] = await Promise.all([connecting, t.accept(listener)]);
    await writer.write(pattern(190 * KIB));
    const idleTimeout = 400;
    writer.setOptions({ idleTimeout });
    const closed = track(writer.closed);
    let [lastRead, longestPause] = [t.loop.now(), 0];
    // Smaller reads would come from what the reader has read ahead, and take nothing from the kernel.
    for (let round = 0; round < 3 && !closed.settled; round++) {
      await t.loop.sleep(idleTimeout / 2);
      await Promise.allSettled([readExactly(reader, 60 * KIB)]);
      [lastRead, longestPause] = [t.loop.now(), Math.max(longestPause, t.loop.now() - lastRead)];
    }
    // On a machine that stalled the reader for that long, the connection did stand still.
    assert.ok(!closed.settled || longestPause > 0.9 * idleTimeout, 'A peer that read steadily was taken for idle');
  });
});
