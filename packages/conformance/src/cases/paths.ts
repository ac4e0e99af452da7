import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import type { Socket } from '@anyloop/core';
import { BAD_ARGUMENT, failsWith, PEER_GONE, rejectsWith } from '../toolkit/assertions.js';
import { assertWholePattern, MIB, pattern } from '../toolkit/bytes.js';
import type { Context } from '../toolkit/context.js';
import { assertNoLeak } from '../toolkit/host.js';
import { assertCarries, assertRest, congest, echo, sendAll, writeUntilFailure } from '../toolkit/situations.js';
import { readers, readToEnd, writers } from '../toolkit/styles.js';
import { POSIX_HOST, streamSuite } from '../toolkit/suite.js';

async function connectAt(t: Context, path: string): Promise<[Socket, Socket]> {
  const listener = await t.loop.listen({ path });
  assert.deepEqual(listener.address, { path });
  return Promise.all([t.connect({ path }), t.accept(listener)]);
}

const kinds: Record<string, (t: Context) => Promise<[Socket, Socket]>> = {
  'a pair': (t) => t.pair(),
  'a connection to a path': (t) => connectAt(t, t.socketPath(randomUUID().slice(0, 8))),
};

export const paths = streamSuite('paths', (it) => {
  for (const [kind, open] of Object.entries(kinds)) {
    it(`${kind} carries bytes both ways`, async (t) => {
      const [first, second] = await open(t);
      await assertCarries(first, second);
      await assertCarries(second, first);
    });

    it(`${kind} delivers every byte before the end, in every style`, async (t) => {
      const writingStyles = Object.values(writers);
      for (const [index, reader] of Object.values(readers).entries()) {
        const [first, second] = await open(t);
        const sending = writingStyles[index % writingStyles.length]?.(t, first, pattern(MIB / 2));
        const [bytes] = await Promise.all([readToEnd(t, second, reader), sending?.then(() => first.close())]);
        assertWholePattern(bytes, MIB / 2);
      }
    });

    it(`${kind} fails writes once the peer has closed`, async (t) => {
      const [first, second] = await open(t);
      await second.close();
      await rejectsWith(writeUntilFailure(t, first), ...PEER_GONE);
    });

    it(`${kind} can half-close`, { needs: ['unixSockets'] }, async (t) => {
      const [first, second] = await open(t);
      await Promise.all([sendAll(first, 'request'), assertRest(t, second, 'request')]);
      await assertCarries(second, first);
    });

    it(`${kind} that is a named pipe refuses to half-close`, { lacks: ['unixSockets'] }, async (t) => {
      const [first] = await open(t);
      await rejectsWith(first.shutdown(), 'ENOTSUP');
    });
  }

  it('unread input does not turn the close of a pair into an error', async (t) => {
    const [first, second] = await t.pair();
    await first.write('never read');
    await t.quiet();
    await Promise.all([second.write('reply'), second.close(), assertRest(t, first, 'reply')]);
  });

  it('a blocked write on a pair fails when the peer goes', async (t) => {
    const { reader, write } = await congest(t, await t.pair());
    await Promise.all([reader.reset(), rejectsWith(write.promise, ...PEER_GONE)]);
  });

  it('a read on a pair can be aborted without loss', async (t) => {
    const [first, second] = await t.pair();
    await rejectsWith(second.read(Buffer.alloc(8), { timeout: 5 }), 'ETIMEDOUT');
    await assertCarries(first, second);
  });

  it('pairs give back their descriptors', async (t) => {
    await assertNoLeak(t, async () => Promise.all((await t.pair()).map((socket) => socket.close())));
  });

  it('a path serves many clients at once', async (t) => {
    const path = t.socketPath();
    void (await t.loop.listen({ path })).serve(echo);
    const clients = await Promise.all(Array.from({ length: 20 }, () => t.loop.connect({ path })));
    await Promise.all(clients.map((client, index) => assertCarries(client, client, `client ${index}`)));
  });

  it("the listener's path is the client's remote address", async (t) => {
    const path = t.socketPath();
    const [client, server] = await connectAt(t, path);
    assert.deepEqual([client.remoteAddress, server.localAddress], [{ path }, { path }]);
  });

  it('a path that nobody listens on is ENOENT, with the path', async (t) => {
    const path = t.socketPath();
    const error = await rejectsWith(t.loop.connect({ path }), 'ENOENT');
    assert.deepEqual([error.syscall, error.path], ['connect', path]);
  });

  it('a path in use is EADDRINUSE, and its owner goes on', async (t) => {
    const path = t.socketPath();
    const listener = await t.loop.listen({ path });
    await rejectsWith(t.loop.listen({ path }), 'EADDRINUSE');
    void listener.serve(echo);
    const client = await t.loop.connect({ path });
    await assertCarries(client, client);
  });

  it('a path is free once its listener is closed', async (t) => {
    const path = t.socketPath();
    await (await t.loop.listen({ path })).close();
    await rejectsWith(t.loop.connect({ path }), 'ENOENT');
    await assertCarries(...(await connectAt(t, path)));
  });

  it('listening never replaces a file that is there', { needs: POSIX_HOST }, async (t) => {
    const path = t.socketPath();
    writeFileSync(path, 'precious');
    await rejectsWith(t.loop.listen({ path }), 'EADDRINUSE');
    assert.equal(readFileSync(path, 'utf8'), 'precious');
  });

  it('a listener unlinks only the socket file that it made', { needs: POSIX_HOST }, async (t) => {
    const path = t.socketPath();
    const old = await t.loop.listen({ path });
    rmSync(path);
    const successor = await t.loop.listen({ path });
    await old.close();
    assert.equal(existsSync(path), true);
    await successor.close();
    assert.equal(existsSync(path), false);
  });

  it('a path that is too long is refused, not cut short', { needs: POSIX_HOST }, async (t) => {
    const path = t.socketPath('long'.repeat(50));
    await failsWith(() => t.loop.listen({ path }), 'ENAMETOOLONG', 'EINVAL', ...BAD_ARGUMENT);
  });

  it('a path may have any characters', async (t) => {
    await assertCarries(...(await connectAt(t, t.socketPath('é €.sock'))));
  });

  it('an abstract address works, and is free once closed', { needs: ['abstractAddresses'] }, async (t) => {
    const path = `\0anyloop-${randomUUID()}`;
    const listener = await t.loop.listen({ path });
    const [client, server] = await Promise.all([t.loop.connect({ path }), listener.accept()]);
    assert.deepEqual(
      [listener.address, client.remoteAddress, server.remoteAddress],
      [{ path }, { path }, { path: '' }],
    );
    await assertCarries(client, server);
    await rejectsWith(t.loop.connect({ path: path.slice(0, -1) }), 'ECONNREFUSED');
    await listener.close();
    await rejectsWith(t.loop.connect({ path }), 'ECONNREFUSED');
  });
});
