import assert from 'node:assert/strict';
import { closeSync, openSync, readSync, writeSync } from 'node:fs';
import type { Socket } from '@anyloop/core';
import { BAD_ARGUMENT, throwsWith } from '../toolkit/assertions.js';
import type { Context } from '../toolkit/context.js';
import { EventLog } from '../toolkit/events.js';
import { assertIdle, openFifo, statDescriptor } from '../toolkit/host.js';
import { assertCarries } from '../toolkit/situations.js';
import { POSIX_HOST, suite } from '../toolkit/suite.js';

/** Stands in for a C library: its sockets belong to another loop, so to `t.loop` their descriptors are bare. */
async function library(t: Context): Promise<() => Promise<[own: Socket, peer: Socket]>> {
  const loop = t.newLoop();
  const listener = await t.listen();
  return async () => {
    const own = await loop.connect(listener.address);
    return [own, await listener.accept()];
  };
}

async function foreignSocket(t: Context): Promise<[own: Socket, peer: Socket]> {
  return (await library(t))();
}

export const descriptors = suite(
  'descriptors',
  (it) => {
    it('level repeats for a bare socket until it is drained', async (t) => {
      const [own, peer] = await foreignSocket(t);
      const log = new EventLog(t, own.fd, { readable: true });
      await log.assertNotRepeating();
      void peer.write('x');
      for (let round = 0; round < 5; round++) assert.equal((await log.next()).readable, true);
      assert.equal(own.tryRead(Buffer.alloc(8)), 1);
      await log.assertNotRepeating();
    });

    it('oneshot waits for update, which replaces the interest', async (t) => {
      const [own, peer] = await foreignSocket(t);
      const log = new EventLog(t, own.fd, { writable: true, trigger: 'oneshot' });
      assert.equal((await log.next()).writable, true);
      await peer.write('x');
      await log.assertSilent();
      log.watcher.update({ readable: true });
      assert.deepEqual(await log.next(), { readable: true, writable: false, hangup: false, error: false });
    });

    it('edge fires for each arrival, and does not repeat', { needs: ['descriptorEdge'] }, async (t) => {
      const [own, peer] = await foreignSocket(t);
      const log = new EventLog(t, own.fd, { readable: true, trigger: 'edge' });
      for (let round = 0; round < 2; round++) {
        await Promise.all([log.next(), peer.write('x')]);
        await log.assertNotRepeating();
        while (own.tryRead(Buffer.alloc(8)));
      }
    });

    it('without descriptorEdge, asking for it is ENOTSUP', { lacks: ['descriptorEdge'] }, async (t) => {
      const [own] = await foreignSocket(t);
      throwsWith(() => t.loop.watch(own.fd, { readable: true, trigger: 'edge' }, () => {}), 'ENOTSUP');
    });

    it('a reset is reported, and the error is left for the owner', { needs: ['hangupEvents'] }, async (t) => {
      const [own, peer] = await foreignSocket(t);
      const log = new EventLog(t, own.fd, { readable: true });
      const [event] = await Promise.all([log.next(({ error, hangup }) => error || hangup), peer.reset()]);
      assert.deepEqual([event.readable, event.writable], [true, false]);
      throwsWith(() => own.tryRead(Buffer.alloc(1)), 'ECONNRESET');
    });

    it('an empty interest is silent and idle after a hangup', async (t) => {
      const [own, peer] = await foreignSocket(t);
      const log = new EventLog(t, own.fd, {});
      await peer.reset();
      await assertIdle(t);
      assert.equal(log.count, 0);
    });

    it("a descriptor has one watcher, whether it is named by number or as the loop's socket", async (t) => {
      const [own, peer] = await foreignSocket(t);
      t.loop.watch(own.fd, {}, () => {});
      throwsWith(() => t.loop.watch(own.fd, {}, () => {}), 'EBUSY');
      t.loop.watch(peer, {}, () => {});
      throwsWith(() => t.loop.watch(peer.fd, {}, () => {}), 'EBUSY');
    });

    it('closing the watcher or the loop never closes the descriptor', async (t) => {
      const [own, peer] = await foreignSocket(t);
      await t.loop.watch(own.fd, { readable: true }, () => {}).close();
      const other = t.newLoop();
      other.watch(own.fd, { readable: true }, () => {});
      await t.quiet();
      await other.close();
      await assertCarries(peer, own);
    });

    it('a descriptor that is closed right after its watcher is really closed', async (t) => {
      const [own, peer] = await foreignSocket(t);
      const watcher = t.loop.watch(own.fd, { readable: true }, () => {});
      await t.quiet();
      void watcher.close();
      await own.reset();
      await assert.rejects(peer.read(Buffer.alloc(1)), { code: 'ECONNRESET' });
    });

    for (const order of ['before', 'after']) {
      it(`a reused number is watched afresh, with the old watcher closed ${order}`, async (t) => {
        const connect = await library(t);
        const [old, oldPeer] = await connect();
        const stale = new EventLog(t, old.fd, { readable: true });
        await t.quiet();
        await old.reset();
        if (order === 'before') await stale.watcher.close();
        const [own, peer] = await connect();
        const fresh = new EventLog(t, own.fd, { readable: true });
        await stale.watcher.close();
        const staleEvents = stale.count;
        await oldPeer.reset();
        await fresh.assertSilent();
        await Promise.all([fresh.next(), peer.write('x')]);
        assert.equal(stale.count, staleEvents);
      });
    }

    it('a number that is not open is refused', async (t) => {
      throwsWith(() => t.loop.watch(900, { readable: true }, () => {}), 'EBADF', 'ENOTSOCK');
      for (const fd of [-1, 1.5, Number.NaN, 2 ** 53]) {
        throwsWith(() => t.loop.watch(fd, { readable: true }, () => {}), 'EBADF', ...BAD_ARGUMENT);
      }
    });

    it('a FIFO reports bytes, and the close of its last writer', { needs: POSIX_HOST }, async (t) => {
      const { readEnd, writeEnd } = openFifo(t);
      t.defer(() => closeSync(readEnd));
      const log = new EventLog(t, readEnd, { readable: true });
      writeSync(writeEnd, 'x');
      await log.next();
      assert.equal(readSync(readEnd, Buffer.alloc(8)), 1);
      await log.assertNotRepeating();
      closeSync(writeEnd);
      assert.equal((await log.next()).readable, true);
      await log.watcher.close();
    });

    it('a regular file is always ready, or is refused with ENOTSUP', { needs: POSIX_HOST }, async (t) => {
      const fd = openSync(t.path('file'), 'w+');
      t.defer(() => closeSync(fd));
      try {
        const log = new EventLog(t, fd, { readable: true, trigger: 'oneshot' });
        assert.equal((await log.next()).readable, true);
        await log.watcher.close();
      } catch (error) {
        assert.equal((error as NodeJS.ErrnoException).code, 'ENOTSUP');
      }
    });

    it('socket.fd is the socket', { needs: POSIX_HOST }, async (t) => {
      const [client] = await t.tcp();
      assert.equal(statDescriptor(client.fd).isSocket(), true);
    });
  },
  { needs: ['descriptors'] },
);
