import assert from 'node:assert/strict';
import { closeSync, constants, existsSync, openSync, readFileSync, readSync, writeFileSync, writeSync } from 'node:fs';
import type { HandedOverSocket } from '@anyloop/core';
import { BAD_ARGUMENT, failsWith, rejectsWith, throwsWith, track } from '../toolkit/assertions.js';
import { assertWholePattern, KIB, MIB, pattern } from '../toolkit/bytes.js';
import { program } from '../toolkit/guests.js';
import { assertIdle, assertNoLeak, openFifo } from '../toolkit/host.js';
import {
  assertCarries,
  assertRest,
  assertStream,
  congest,
  echo,
  fillWithTryWrite,
  sendAll,
  writeUntilFailure,
} from '../toolkit/situations.js';
import { readExactly, readers, readToEnd } from '../toolkit/styles.js';
import { POSIX_HOST, suite } from '../toolkit/suite.js';

const readStandardInput = program<number>('read standard input', async (t, length) => {
  await assertStream(t, t.loop.adopt(0), length);
});

const waitOnStandardInput = program('wait on standard input', async (t) => {
  const input = t.loop.adopt(0);
  await rejectsWith(input.read(Buffer.alloc(1), { timeout: 5 }), 'ETIMEDOUT');
});

const readAfterGo = program<string>('read standard input once a file exists', async (t, path, report) => {
  await t.until(() => existsSync(path));
  report('reading');
  report(readSync(0, Buffer.alloc(8)));
});

const echoHandedOver = program<HandedOverSocket>('echo a socket that was handed over', async (t, { fd, unread }) => {
  const socket = t.loop.adopt(fd);
  socket.unread(unread);
  await echo(socket);
  await socket.close();
});

export const adopting = suite(
  'adopt',
  (it) => {
    it('standard input from a pipe gives its bytes, then the end', { guests: true }, async (t) => {
      await t.spawn(readStandardInput, 300 * KIB, { stdin: pattern(300 * KIB) }).finished();
    });

    it('standard input from a file gives the bytes after its offset, then the end', { guests: true }, async (t) => {
      writeFileSync(t.path('input'), Buffer.concat([Buffer.from('skip'), pattern(300 * KIB)]));
      const stdin = openSync(t.path('input'), 'r');
      t.defer(() => closeSync(stdin));
      readSync(stdin, Buffer.alloc(4));
      await t.spawn(readStandardInput, 300 * KIB, { stdin }).finished();
    });

    it('standard input from the null device gives the end', { guests: true }, async (t) => {
      await t.spawn(readStandardInput, 0).finished();
    });

    it('a file can be read in every style', async (t) => {
      writeFileSync(t.path('input'), pattern(200 * KIB));
      for (const reader of Object.values(readers)) {
        const socket = t.loop.adopt(openSync(t.path('input'), 'r'));
        assertWholePattern(await readToEnd(t, socket, reader), 200 * KIB);
      }
    });

    it('a file that was opened non-blocking can be read with tryRead', { needs: POSIX_HOST }, async (t) => {
      writeFileSync(t.path('input'), pattern(KIB));
      const socket = t.loop.adopt(openSync(t.path('input'), constants.O_NONBLOCK));
      assertWholePattern(await readToEnd(t, socket, readers.tryRead), KIB);
    });

    it('a file opened for appending gets every write before close resolves', async (t) => {
      writeFileSync(t.path('output'), pattern(10));
      const socket = t.loop.adopt(openSync(t.path('output'), 'a'));
      void socket.write(pattern(5, 10));
      void socket.write(pattern(MIB, 15));
      await socket.close();
      assertWholePattern(readFileSync(t.path('output')), MIB + 15);
    });

    it('a FIFO carries every byte before the end, in every style', { needs: POSIX_HOST }, async (t) => {
      for (const [style, reader] of Object.entries(readers)) {
        const { readEnd, writeEnd } = openFifo(t, style);
        const [input, output] = [t.loop.adopt(readEnd), t.loop.adopt(writeEnd)];
        const [bytes] = await Promise.all([readToEnd(t, input, reader), output.write(pattern(MIB)), output.close()]);
        assertWholePattern(bytes, MIB);
        assert.deepEqual(input.localAddress, { path: '' });
      }
    });

    it('a drained FIFO ends when its last writer closes', { needs: POSIX_HOST }, async (t) => {
      const { readEnd, writeEnd } = openFifo(t);
      const input = t.loop.adopt(readEnd);
      writeSync(writeEnd, 'x');
      await readExactly(input, 1);
      const read = track(input.read(Buffer.alloc(1)));
      await assertIdle(t);
      assert.equal(read.settled, false);
      closeSync(writeEnd);
      assert.equal(await read.promise, 0);
    });

    it('a FIFO without a reader is EPIPE', { needs: POSIX_HOST }, async (t) => {
      const { readEnd, writeEnd } = openFifo(t);
      const output = t.loop.adopt(writeEnd);
      closeSync(readEnd);
      await rejectsWith(writeUntilFailure(t, output), 'EPIPE');
    });

    it('a FIFO can be piped to a socket', { needs: POSIX_HOST }, async (t) => {
      const { readEnd, writeEnd } = openFifo(t);
      const [[target, sink], output] = [await t.tcp(), t.loop.adopt(writeEnd)];
      const piping = t.loop.adopt(readEnd).pipeTo(target);
      await Promise.all([piping, output.write(pattern(MIB)), output.close(), assertStream(t, sink, MIB)]);
    });

    it('a shared pipe is not left non-blocking for the others', { needs: POSIX_HOST, guests: true }, async (t) => {
      const { readEnd, writeEnd } = openFifo(t);
      const stdin = openSync(t.path('fifo'), constants.O_RDONLY);
      t.defer(() => [readEnd, writeEnd, stdin].forEach(closeSync));
      // Starting a child makes its standard input blocking again, so the one that checks goes first.
      const checker = t.spawn(readAfterGo, t.path('go'), { stdin });
      await t.spawn(waitOnStandardInput, undefined, { stdin }).finished();
      writeFileSync(t.path('go'), '');
      assert.equal(await checker.next(), 'reading');
      await t.quiet();
      writeSync(writeEnd, 'x');
      assert.equal(await checker.next(), 1);
    });

    it('closing the socket closes the descriptor', async (t) => {
      await assertNoLeak(t, () => t.loop.adopt(openSync(t.path('file'), 'w')).close());
    });

    it('a number that is not open is refused', async (t) => {
      throwsWith(() => t.loop.adopt(900), 'EBADF');
      for (const fd of [-1, 1.5, '0', undefined])
        throwsWith(() => t.loop.adopt(fd as number), 'EBADF', ...BAD_ARGUMENT);
    });

    it("a descriptor that is already the loop's is refused", { needs: ['descriptors'] }, async (t) => {
      const [client, server] = await t.tcp();
      throwsWith(() => t.loop.adopt(client.fd), 'EBUSY', 'EEXIST');
      await assertCarries(client, server);
    });
  },
  { needs: ['adopt', 'realHost'] },
);

export const handingOver = suite(
  'handOver',
  (it) => {
    it('another loop carries on the connection, with its addresses', async (t) => {
      const [client, server] = await t.tcp();
      await assertCarries(client, server);
      const adopted = t.newLoop().adopt((await server.handOver()).fd);
      await failsWith(() => server.write('x'), 'EBADF');
      assert.deepEqual(adopted.remoteAddress, client.localAddress);
      await assertCarries(client, adopted);
      await Promise.all([adopted.write('bye'), adopted.close(), assertRest(t, client, 'bye')]);
    });

    it('does not wait for room that only a withdrawn write wanted', async (t) => {
      const [client, server] = await t.narrowTcp();
      const length = await fillWithTryWrite(t, server);
      const written = await server.write(pattern(1, length), { timeout: 30 }).then(
        () => 1,
        () => 0,
      );
      const adopted = t.newLoop().adopt((await server.handOver()).fd);
      await Promise.all([adopted.close(), assertStream(t, client, length + written)]);
    });

    it('a write that is refused after a half-close leaves the peer slowed', async (t) => {
      const [client, server] = await t.narrowTcp();
      await server.shutdown();
      const adopted = t.newLoop().adopt((await server.handOver()).fd);
      await rejectsWith(adopted.write('x'), 'EPIPE');
      const flood = track(client.write(pattern(32 * MIB)));
      for (let before = -1; before < adopted.bytesRead; await t.quiet()) before = adopted.bytesRead;
      assert.equal(flood.settled, false);
      await client.reset();
    });

    it('no byte is lost in the middle of a stream', async (t) => {
      let [client, server] = await t.narrowTcp();
      void sendAll(client, pattern(2 * MIB));
      const chunks: Buffer[] = [];
      for (let round = 0; round < 6; round++) {
        chunks.push(await readExactly(server, round % 2 ? 10 : 100 * KIB));
        const { fd, unread } = await server.handOver();
        server = t.newLoop().adopt(fd);
        server.unread(unread);
      }
      assertWholePattern(Buffer.concat([...chunks, await readToEnd(t, server)]), 2 * MIB);
    });

    it('what is queued is sent first', async (t) => {
      const { writer, reader, length } = await congest(t);
      const finishing = writer.handOver().then(({ fd }) => sendAll(t.loop.adopt(fd), pattern(10, length)));
      await Promise.all([finishing, assertStream(t, reader, length + 10)]);
    });

    it('a waiting read is cancelled, and bytes that race it are not lost', async (t) => {
      const [client, server] = await t.tcp();
      const read = rejectsWith(server.read(Buffer.alloc(8)), 'ECANCELED');
      await t.quiet();
      const [{ fd, unread }] = await Promise.all([server.handOver(), sendAll(client, 'late'), read]);
      const adopted = t.newLoop().adopt(fd);
      adopted.unread(unread);
      await assertRest(t, adopted, 'late');
    });

    for (const rival of ['handOver', 'close', 'reset'] as const) {
      it(`it settles, and leaks nothing, when ${rival} is called in the same turn`, async (t) => {
        await assertNoLeak(t, async () => {
          const [client, server] = await t.tcp();
          await rejectsWith(server.read(Buffer.alloc(8), { timeout: 2 }), 'ETIMEDOUT');
          for (const outcome of await Promise.allSettled([server.handOver(), server[rival]()])) {
            if (outcome.status === 'fulfilled' && outcome.value) await t.loop.adopt(outcome.value.fd).close();
          }
          await client.close();
        });
      });
    }

    it('it waits for a queued shutdown, and cancels a waiting read only then', async (t) => {
      const { writer, reader, length } = await congest(t);
      const receiving = track(writer.receive(() => {}));
      void writer.shutdown();
      const handing = writer.handOver();
      await t.quiet();
      assert.equal(receiving.settled, false);
      const [{ fd }] = await Promise.all([handing, assertStream(t, reader, length)]);
      assert.equal(await receiving.promise, 'closed');
      await assertCarries(reader, t.loop.adopt(fd));
    });

    it('a worker thread serves the socket', { guests: true }, async (t) => {
      const [client, server] = await t.tcp();
      void sendAll(client, pattern(MIB));
      server.unread(await readExactly(server, 10));
      const worker = t.thread(echoHandedOver, await server.handOver());
      await Promise.all([assertStream(t, client, MIB), worker.finished()]);
    });

    it('no descriptor is left behind', async (t) => {
      await assertNoLeak(t, async () => {
        const [client, server] = await t.tcp();
        await Promise.all([t.loop.adopt((await server.handOver()).fd).close(), client.close()]);
      });
    });
  },
  { needs: ['handOver', 'adopt'] },
);
