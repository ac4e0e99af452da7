import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import type { InheritOptions } from '@anyloop/core';
import { refusesArgument, rejectsWith } from '../toolkit/assertions.js';
import { program } from '../toolkit/guests.js';
import { assertRest, sendAll } from '../toolkit/situations.js';
import { POSIX_HOST, suite } from '../toolkit/suite.js';

// A standard stream is inherited in blocking mode, as systemd's sockets are.
const serveInherited = program<number>('serve an inherited listener', async (t, clients, report) => {
  const listener = await t.loop.listen({ fd: 0, idleTimeout: 60_000 });
  await rejectsWith(t.loop.listen({ fd: 0 }), 'EBUSY');
  report(listener.address);
  for (let count = 0; count < clients; count++) {
    const socket = await listener.accept();
    await socket.pipeTo(socket);
    await socket.close();
  }
  report(listener.tryAccept());
  await listener.close();
});

const reportKeepAlive = program('report an option of a connection that was waiting', async (t, _input, report) => {
  const [SOL_SOCKET, SO_KEEPALIVE] = process.platform === 'linux' ? [1, 9] : [0xffff, 8];
  const socket = await (await t.loop.listen({ fd: 0, keepAlive: true })).accept();
  report(socket.getOption(SOL_SOCKET, SO_KEEPALIVE).some(Boolean));
});

export const inheriting = suite(
  'listen({ fd })',
  (it) => {
    it('a successor serves those who came before, during and after the change', async (t) => {
      const listener = await t.listen();
      const clients = [await t.loop.connect(listener.address)];
      const successor = t.spawn(serveInherited, 3, { stdin: listener.fd });
      await listener.close();
      assert.equal(listener.fd, -1);
      clients.push(await t.loop.connect(listener.address));
      assert.deepEqual(await successor.next(), listener.address);
      clients.push(await t.loop.connect(listener.address));
      for (const client of clients) await Promise.all([sendAll(client, 'hello'), assertRest(t, client, 'hello')]);
      assert.equal(await successor.next(), null);
      await successor.finished();
    });

    it('a Unix socket keeps its file when the heir closes', async (t) => {
      const listener = await t.loop.listen({ path: t.socketPath() });
      const heir = t.spawn(serveInherited, 1, { stdin: listener.fd });
      const client = await t.loop.connect(listener.address);
      await Promise.all([sendAll(client, 'hello'), assertRest(t, client, 'hello'), heir.finished()]);
      assert.ok(existsSync(t.socketPath()));
    });

    it('socket options reach a connection that was made before them', { needs: ['rawOptions'] }, async (t) => {
      const listener = await t.listen();
      await t.loop.connect(listener.address);
      assert.equal(await t.spawn(reportKeepAlive, undefined, { stdin: listener.fd }).next(), true);
    });

    it('what is no listener is refused and left open, and so is an address beside it', async (t) => {
      const [client, server] = await t.tcp();
      await rejectsWith(t.loop.listen({ fd: client.fd }), 'EINVAL');
      await Promise.all([sendAll(client, 'open'), assertRest(t, server, 'open')]);
      await rejectsWith(t.loop.listen({ fd: 1_000_000 }), 'EBADF');
      for (const options of [{ fd: -1 }, { fd: '3' }, { fd: 3, port: 80 }, { fd: 3, backlog: 1 }]) {
        await refusesArgument(() => t.loop.listen(options as InheritOptions));
      }
    });
  },
  { needs: [...POSIX_HOST, 'descriptors'], guests: true },
);
