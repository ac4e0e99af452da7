// What becomes of written bytes in each way that a process or a worker can end.
import assert from 'node:assert/strict';
import { closeSync, openSync, readFileSync, writeFileSync } from 'node:fs';
import type { Address, Socket } from '@anyloop/core';
import { assertPattern, MIB, pattern } from '../toolkit/bytes.js';
import { chatter, connectLopsided, KNOWS_WHAT_IS_ACKNOWLEDGED, listeners, lopsided } from '../toolkit/connections.js';
import type { Context } from '../toolkit/context.js';
import { type Guest, type Program, program } from '../toolkit/guests.js';
import { openFifo } from '../toolkit/host.js';
import { assertRest } from '../toolkit/situations.js';
import { readExactly } from '../toolkit/styles.js';
import { BARE_STREAM, type Conditions, POSIX_HOST, suite } from '../toolkit/suite.js';

/** Long enough for a guest that is going to leave too early to have left. */
const HEAD_START = 150;

const hosts: Record<string, <Input>(t: Context, program: Program<Input>, input: Input) => Guest> = {
  process: (t, program, input) => t.spawn(program, input),
  worker: (t, program, input) => t.thread(program, input),
};

/** What a program may do last, after it has awaited a write. */
const lastSteps: Record<string, (t: Context, socket: Socket) => Promise<unknown>> = {
  'a write': async () => {},
  shutdown: (_t, socket) => socket.shutdown(),
  close: (_t, socket) => socket.close(),
  'loop.close and process.exit': (t) => t.loop.close().then(() => process.exit()),
};

const upload = program<{ address: Address; last: string }>('upload', async (t, { address, last }, report) => {
  const socket = await connectLopsided(t, address);
  await socket.write(pattern(lopsided(t).length));
  report('written');
  await lastSteps[last]?.(t, socket);
});

const leaveIdleSocket = program<Address>('leave an idle socket', async (t, address) => {
  const socket = await t.connect(address);
  void socket.closed;
  await socket.write('goodbye');
});

/** Ways to end at once, without a turn's end. */
const abruptEnds: Record<string, () => void> = {
  'process.exit': () => process.exit(),
  'an uncaught exception': () => process.nextTick(() => assert.fail('thrown on purpose')),
};

/** Writes in three turns in a row, so that a backend may still be busy with one when the last comes. */
async function writeLastWords(socket: Socket): Promise<void> {
  for (const text of ['one, ', 'two, ']) {
    void socket.write(text);
    await new Promise(setImmediate);
  }
  void socket.write([Buffer.from('and '), Buffer.from('three')], { timeout: 60_000 });
}

const LAST_WORDS = 'one, two, and three';

const endOnSocket = program<{ address: Address; end: string }>('end on a socket', async (t, { address, end }) => {
  await writeLastWords(await t.connect(address));
  abruptEnds[end]?.();
});

const endOnDescriptor = program<string>('end on a descriptor', async (t, path) => {
  await writeLastWords(t.loop.adopt(openSync(path, 'w')));
  process.exit();
});

const BUSY_CONNECTIONS = 4;

const endWhileBusy = program<Address>('end while busy', async (t, address, report) => {
  const sockets: Socket[] = [];
  while (sockets.length < BUSY_CONNECTIONS) sockets.push(await t.connect(address));
  await Promise.all(sockets.map((socket) => chatter(socket)));
  report('ready');
  await sockets[0]?.receive((chunk) => {
    for (const socket of sockets) void socket.write(chunk);
    if (chunk.includes('!')) process.exit();
    // The next message arrives while this handler runs, so it may be delivered before these writes are known to be done.
    report('working');
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, HEAD_START);
  });
});

const exitWhileBlocked = program<Address>('exit while blocked', async (t, address) => {
  void (await t.connect(address)).write(pattern(32 * MIB));
  process.exit();
});

/** Writes that are not awaited, and fail through no peer's doing. */
const carelessWrites: Record<string, (t: Context, socket: Socket) => unknown> = {
  'a write': (_t, socket) => socket.write('report'),
  'a write and close': (_t, socket) => [socket.write('report'), socket.close()],
  'a write with options and loop.close': (t, socket) => [socket.write('report', { timeout: 60_000 }), t.loop.close()],
};

const writeCarelessly = program<{ path: string; way: string }>('write carelessly', async (t, { path, way }) => {
  // A descriptor that is open only for reading refuses writes on every system, as a full disk would.
  carelessWrites[way]?.(t, t.loop.adopt(openSync(path, 'r')));
});

const handleFailedWrite = program<string>('handle a failed write', async (t, path) => {
  await assert.rejects(t.loop.adopt(openSync(path, 'r')).write('report'));
  await t.loop.close();
});

const ADOPTS: Conditions = { ...BARE_STREAM, needs: ['adopt'] };

export const exiting = suite(
  'exiting',
  (it) => {
    for (const [host, start] of Object.entries(hosts)) {
      for (const last of host === 'worker' ? ['a write'] : Object.keys(lastSteps)) {
        it(
          `a ${host} that ends after ${last} loses nothing to input that it never read`,
          KNOWS_WHAT_IS_ACKNOWLEDGED,
          async (t) => {
            const { receiver, length } = lopsided(t);
            const listener = await t.listen(receiver);
            const guest = start(t, upload, { address: listener.address, last });
            const socket = await t.accept(listener);
            await guest.next();
            await socket.write('an early note');
            await t.loop.sleep(HEAD_START);
            await socket.write('a late note');
            await t.quiet();
            assertPattern(await readExactly(socket, length));
            await Promise.all([socket.close().catch(() => {}), guest.finished()]);
          },
        );
      }

      it(`a ${host} ends although a peer that has everything stays connected`, async (t) => {
        const listener = await t.listen();
        const guest = start(t, leaveIdleSocket, listener.address);
        const socket = await t.accept(listener);
        await guest.finished();
        await assertRest(t, socket, 'goodbye');
      });

      for (const [kind, listen] of Object.entries(listeners)) {
        it(`process.exit in a ${host} sends writes of several turns to ${kind}`, async (t) => {
          const listener = await listen(t);
          start(t, endOnSocket, { address: listener.address, end: 'process.exit' });
          await assertRest(t, await t.accept(listener), LAST_WORDS);
        });
      }
    }

    it('a process that has shut down loses nothing to a greeting, whether or not it can tell what has arrived', async (t) => {
      const { receiver, length } = lopsided(t);
      const listener = await t.listen(receiver);
      t.spawn(upload, { address: listener.address, last: 'shutdown' });
      const socket = await t.accept(listener);
      await Promise.all([socket.write('a greeting'), t.loop.sleep(HEAD_START)]);
      assertPattern(await readExactly(socket, length));
    });

    it(
      'a process that waits for an acknowledgement ends when the peer resets',
      KNOWS_WHAT_IS_ACKNOWLEDGED,
      async (t) => {
        const listener = await t.listen(lopsided(t).receiver);
        const guest = t.spawn(upload, { address: listener.address, last: 'shutdown' });
        const socket = await t.accept(listener);
        await guest.next();
        await t.loop.sleep(HEAD_START);
        await Promise.all([socket.reset(), guest.exited]);
      },
    );

    it('an uncaught exception sends writes of several turns', async (t) => {
      const listener = await t.listen();
      t.spawn(endOnSocket, { address: listener.address, end: 'an uncaught exception' });
      await assertRest(t, await t.accept(listener), LAST_WORDS);
    });

    it('process.exit sends a write behind one that is under way, on sockets that have been busy', async (t) => {
      const listener = await t.listen();
      const guest = t.spawn(endWhileBusy, listener.address);
      const sockets: Socket[] = [];
      while (sockets.length < BUSY_CONNECTIONS) sockets.push(await t.accept(listener));
      await Promise.all(sockets.map((socket) => chatter(socket)));
      for (const text of '?!') await guest.next().then(() => sockets[0]?.write(text));
      await Promise.all(sockets.map((socket) => assertRest(t, socket, '?!')));
    });

    it('process.exit does not wait for a peer that does not read', async (t) => {
      const listener = await t.listen();
      await Promise.all([t.spawn(exitWhileBlocked, listener.address).finished(), t.accept(listener)]);
    });

    it('process.exit sends writes of several turns to a file', ADOPTS, async (t) => {
      await t.spawn(endOnDescriptor, t.path('output')).finished();
      assert.equal(readFileSync(t.path('output'), 'utf8'), LAST_WORDS);
    });

    it('process.exit sends writes of several turns to a FIFO', {
      ...ADOPTS,
      needs: ['adopt', ...POSIX_HOST],
    }, async (t) => {
      const { readEnd, writeEnd } = openFifo(t);
      await t.spawn(endOnDescriptor, t.path('fifo')).finished();
      closeSync(writeEnd);
      await assertRest(t, t.loop.adopt(readEnd), LAST_WORDS);
    });

    for (const way of Object.keys(carelessWrites)) {
      it(`a failure that no peer caused ends a process that did not await ${way}`, ADOPTS, async (t) => {
        writeFileSync(t.path('output'), '');
        const { code, errors } = await t.spawn(writeCarelessly, { path: t.path('output'), way }).exited;
        assert.notEqual(code, 0);
        assert.match(errors, /EBADF|EPERM|EACCES/);
      });
    }

    it('a failure that the program has handled is not raised again', ADOPTS, async (t) => {
      writeFileSync(t.path('output'), '');
      await t.spawn(handleFailedWrite, t.path('output')).finished();
    });
  },
  { guests: true, layered: true },
);
