import assert from 'node:assert/strict';
import { AsyncLocalStorage } from 'node:async_hooks';
import type { Trigger } from '@anyloop/core';
import { BAD_ARGUMENT, latch, rejectsWith, throwsWith } from '../../toolkit/assertions.js';
import { assertWholePattern, pattern } from '../../toolkit/bytes.js';
import { program } from '../../toolkit/guests.js';
import { suite } from '../../toolkit/suite.js';
import { next, nextTexts, udp, udpPair } from './helpers.js';

const receiveUnreferenced = program('receive datagrams unreferenced', async (t) => {
  const [first, second] = await udpPair(t);
  await udp(t);
  void first.unref().receive(() => {});
  void second.read(Buffer.alloc(1), { ref: false });
});

export const datagramReceiving = suite(
  'receiving datagrams',
  (it) => {
    it('receive gives each datagram with its sender, to keep', async (t) => {
      const receiver = await udp(t);
      const senders = await udpPair(t);
      const got: unknown[] = [];
      const expected: unknown[] = [];
      void receiver.receive((data, from) => void got.push([data, from]));
      for (let index = 0; index < 20; index++) {
        const [data, sender] = [pattern(index * 400, index), senders[index % 2 ? 1 : 0]];
        expected.push([data, sender.address]);
        await sender.send(data, receiver.address);
        await t.until(() => got.length > index);
      }
      assert.deepEqual(got, expected);
    });

    it('a long datagram is cut to the buffer and flagged, and the next is whole', async (t) => {
      const [sender, receiver] = await udpPair(t);
      for (const size of [2000, 100, 2000]) void sender.send(pattern(size), receiver.address);
      const buffer = Buffer.alloc(100);
      assert.deepEqual(await receiver.read(buffer), { bytes: 100, from: sender.address, truncated: true });
      assertWholePattern(buffer, 100);
      assert.equal((await receiver.read(buffer)).truncated, false);
      assertWholePattern(await next(receiver), 2000);
    });

    it('handlers overlap up to the concurrency', async (t) => {
      const [sender, receiver] = await udpPair(t);
      const started: string[] = [];
      const finishers: (() => void)[] = [];
      const handler = (data: Buffer) => {
        started.push(String(data));
        return new Promise<void>((finish) => finishers.push(finish));
      };
      void receiver.receive(handler, { concurrency: 2 });
      for (const text of 'abcd') void sender.send(text, receiver.address);
      await t.until(() => started.length === 2);
      await t.quiet();
      assert.deepEqual(started, ['a', 'b']);
      finishers[1]?.();
      await t.until(() => started.length === 3);
      await t.quiet();
      assert.deepEqual(started, ['a', 'b', 'c']);
    });

    it('a handler that answers takes up room only until its answer has gone', async (t) => {
      const [client, server] = await udpPair(t);
      void server.receive((data, from) => server.send(data, from), { concurrency: 1 });
      for (const text of 'abcde') void client.send(text, server.address);
      assert.deepEqual(await nextTexts(client, 5), [...'abcde']);
    });

    it('what handlers throw, and their failed sends, go to onError and end nothing', async (t) => {
      const [sender, receiver] = await udpPair(t);
      const errors: string[] = [];
      const last = latch();
      const handler = (data: Buffer) => {
        if (String(data) === 'throw') throw new Error('thrown');
        if (String(data) === 'reject') return Promise.reject(new Error('rejected'));
        return String(data) === 'send' ? receiver.send(Buffer.alloc(70_000), sender.address) : last.open();
      };
      const onError = (error: unknown) => errors.push((error as { code?: string }).code ?? (error as Error).message);
      void receiver.receive(handler, { concurrency: 1, onError });
      for (const text of ['throw', 'reject', 'send', 'last']) void sender.send(text, receiver.address);
      await last.promise;
      assert.deepEqual(errors, ['thrown', 'rejected', 'EMSGSIZE']);
    });

    it('aborting or timing out loses nothing, and the styles may alternate', async (t) => {
      const [sender, receiver] = await udpPair(t);
      await rejectsWith(receiver.read(Buffer.alloc(1), { timeout: 1 }), 'ETIMEDOUT');
      for (const text of 'abcd') void sender.send(text, receiver.address);
      const controller = new AbortController();
      const seen: string[] = [];
      const handler = (data: Buffer) => seen.push(String(data)) === 2 && controller.abort();
      await rejectsWith(receiver.receive(handler, { signal: controller.signal }), 'ABORT_ERR');
      await rejectsWith(receiver.read(Buffer.alloc(1), { signal: controller.signal }), 'ABORT_ERR');
      assert.deepEqual([...seen, ...(await nextTexts(receiver, 2))], [...'abcd']);
      assert.equal(receiver.tryRead(Buffer.alloc(1)), null);
    });

    it('a buffer that is transferred during a read gives a coded error, and loses nothing', async (t) => {
      const [sender, receiver] = await udpPair(t);
      const buffer = new Uint8Array(8);
      const reading = rejectsWith(receiver.read(buffer), 'ERR_BUFFER_DETACHED');
      structuredClone(buffer.buffer, { transfer: [buffer.buffer] });
      await Promise.all([reading, sender.send('kept', receiver.address)]);
      assert.deepEqual(await nextTexts(receiver), ['kept']);
    });

    it('one reader waits at a time, and closing cancels it', async (t) => {
      const socket = await udp(t);
      const buffer = Buffer.alloc(1);
      const reading = rejectsWith(socket.read(buffer), 'ECANCELED');
      await rejectsWith(socket.read(buffer), 'EBUSY');
      await rejectsWith(socket.receive(Boolean), 'EBUSY');
      throwsWith(() => socket.tryRead(buffer), 'EBUSY');
      await Promise.all([reading, socket.close(), socket.close()]);
      const late = [socket.read(buffer), socket.receive(Boolean), socket.send('a', socket.address)];
      await Promise.all(late.map((each) => rejectsWith(each, 'EBADF')));
      throwsWith(() => socket.tryRead(buffer), 'EBADF');
      throwsWith(() => socket.setOptions({ ttl: 1 }), 'EBADF');
    });

    it('a handler that closes the socket gets nothing more, and receive resolves', async (t) => {
      const [sender, receiver] = await udpPair(t);
      let calls = 0;
      for (const text of 'abc') void sender.send(text, receiver.address);
      await receiver.receive(() => {
        calls++;
        return receiver.close();
      });
      await t.quiet();
      assert.equal(calls, 1);
    });

    for (const trigger of ['level', 'edge', 'oneshot'] satisfies Trigger[]) {
      it(`tryRead gets every datagram of a burst under a watcher whose trigger is ${trigger}`, async (t) => {
        const [sender, receiver] = await udpPair(t);
        const buffer = Buffer.alloc(1);
        let seen = '';
        const watcher = t.loop.watch(receiver, { readable: true, trigger }, () => {
          while (receiver.tryRead(buffer)) {
            seen += buffer;
            if (trigger !== 'edge') break;
          }
          if (trigger === 'oneshot') watcher.update({ readable: true });
        });
        for (const burst of ['abc', 'def']) {
          for (const text of burst) void sender.send(text, receiver.address);
          await t.until(() => seen.endsWith(burst));
        }
        assert.equal(seen, 'abcdef');
      });
    }

    it('an idle socket is writable and not readable', async (t) => {
      const event = latch<object>();
      t.loop.watch(await udp(t), { readable: true, writable: true, trigger: 'oneshot' }, event.open);
      assert.deepEqual(await event.promise, { readable: false, writable: true, hangup: false, error: false });
    });

    it('a handler runs in the context that registered it', async (t) => {
      const storage = new AsyncLocalStorage<string>();
      const [sender, receiver] = await udpPair(t);
      const store = latch<string | undefined>();
      void storage.run('receiver', () => receiver.receive(() => store.open(storage.getStore())));
      await storage.run('sender', () => sender.send('a', receiver.address));
      assert.equal(await store.promise, 'receiver');
    });

    it('a socket that floods itself does not starve a timer', { needs: ['realHost'] }, async (t) => {
      const socket = await udp(t);
      const buffer = Buffer.alloc(1);
      let fired = false;
      t.loop.timer(1, () => {
        fired = true;
      });
      for (let rounds = 0; !fired; rounds++) {
        assert.ok(rounds < 200_000, 'The timer never fired');
        socket.trySend(buffer, socket.address);
        await socket.read(buffer);
      }
    });

    it('a wrong handler, buffer or limit is refused', async (t) => {
      const socket = await udp(t);
      await rejectsWith(socket.receive('handler' as never), ...BAD_ARGUMENT);
      await rejectsWith(socket.receive(Boolean, { concurrency: 0 }), ...BAD_ARGUMENT);
      await rejectsWith(socket.read(Buffer.alloc(0)), ...BAD_ARGUMENT);
    });

    it('an idle or unreferenced socket lets the process exit', { guests: true }, async (t) => {
      await t.spawn(receiveUnreferenced, undefined).finished();
    });
  },
  { needs: ['datagrams'] },
);
