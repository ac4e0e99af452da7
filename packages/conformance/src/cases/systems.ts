// Situations in which operating systems answer differently, so that a backend has something to even out.
import assert from 'node:assert/strict';
import { closeSync, openSync, renameSync } from 'node:fs';
import { devNull } from 'node:os';
import { errorCode, type Socket } from '@anyloop/core';
import { rejectsWith } from '../toolkit/assertions.js';
import type { Context } from '../toolkit/context.js';
import { program } from '../toolkit/guests.js';
import { assertCarries, assertRest, echo, fillWithTryWrite } from '../toolkit/situations.js';
import { readExactly } from '../toolkit/styles.js';
import { POSIX_HOST, suite } from '../toolkit/suite.js';

const IPPROTO_TCP = 6;
/** The option that holds the seconds of silence before the first keep-alive probe. */
const KEEP_ALIVE_IDLE: Partial<Record<NodeJS.Platform, number>> = { darwin: 0x10, freebsd: 256, win32: 3 };
const LINUX_KEEP_ALIVE_IDLE = 4;

function openDevNull(t: Context): number {
  const fd = openSync(devNull, 'r');
  t.defer(() => closeSync(fd));
  return fd;
}

function keepAliveSeconds(socket: Socket): number {
  const bytes = socket.getOption(IPPROTO_TCP, KEEP_ALIVE_IDLE[process.platform] ?? LINUX_KEEP_ALIVE_IDLE);
  return new Int32Array(Uint8Array.from(bytes).buffer)[0] as number;
}

const turnClientsAway = program<string>('turn clients away', async (t, path, report) => {
  const listener = await t.loop.listen({ path });
  report('listening');
  await listener.serve((socket) => socket.write('busy'));
});

const receiveTooManyDescriptors = program('receive too many descriptors', async (t, _input, report) => {
  const [sender, receiver] = await t.loop.pair();
  receiver.setOptions({ acceptDescriptors: true });
  await sender.sendDescriptors('bytes', Array(120).fill(openDevNull(t)));
  const text = (await readExactly(receiver, 5)).toString();
  try {
    report([text, receiver.takeDescriptors().length]);
  } catch (error) {
    report([text, errorCode(error)]);
  }
});

export const systems = suite('systems', (it) => {
  it('options can still be set after the peer has reset', async (t) => {
    const [client, server] = await t.tcp();
    await client.reset();
    await t.quiet();
    server.setOptions({ noDelay: false, keepAlive: 5000 });
    await rejectsWith(server.read(Buffer.alloc(1)), 'ECONNRESET');
  });

  it("every accepted socket has its listener's options", { needs: ['rawOptions'] }, async (t) => {
    const listener = await t.listen({ keepAlive: 33_000 });
    for (let count = 0; count < 3; count++) {
      const [, server] = await Promise.all([t.loop.connect(listener.address), listener.accept()]);
      assert.equal(keepAliveSeconds(server), 33);
    }
  });

  it('a connect to a path completes if the server has answered and closed already', {
    needs: POSIX_HOST,
    guests: true,
  }, async (t) => {
    const path = t.socketPath();
    await t.spawn(turnClientsAway, path).next();
    const connecting = t.loop.connect({ path });
    // The server gets time to finish before this thread looks at the connection.
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 100);
    await assertRest(t, await connecting, 'busy');
  });

  it('a path connection has its addresses after the peer has closed', {
    needs: ['descriptors', ...POSIX_HOST],
  }, async (t) => {
    const path = t.socketPath();
    const listener = await t.loop.listen({ path });
    for (const closing of [0, 1]) {
      const ends = await Promise.all([t.loop.connect({ path }), listener.accept()]);
      await ends[closing]?.close();
      assert.deepEqual(ends[1 - closing]?.remoteAddress, { path: closing === 0 ? '' : path });
    }
  });

  it("more clients than a path's backlog holds all get through", {
    needs: POSIX_HOST,
    lacks: ['eagerAccept'],
  }, async (t) => {
    const path = t.socketPath();
    void (await t.loop.listen({ path, backlog: 2 })).serve(echo);
    const clients = await Promise.all(Array.from({ length: 8 }, () => t.loop.connect({ path })));
    await Promise.all(clients.map((client) => assertCarries(client, client)));
  });

  it('a socket file whose server has died is ECONNREFUSED', { needs: POSIX_HOST }, async (t) => {
    const [path, leftover] = [t.socketPath(), t.socketPath('leftover')];
    const listener = await t.loop.listen({ path });
    renameSync(path, leftover);
    await listener.close();
    await rejectsWith(t.loop.connect({ path: leftover }), 'ECONNREFUSED');
  });

  it('descriptors wait for room in a full socket', { needs: ['descriptorPassing', 'realHost'] }, async (t) => {
    const [sender, receiver] = await t.loop.pair();
    const length = await fillWithTryWrite(t, sender);
    const sending = sender.sendDescriptors('x', [openDevNull(t)]);
    await t.quiet();
    await Promise.all([readExactly(receiver, length + 1), sending]);
  });

  it('descriptors that the process has no room for are reported, and their bytes arrive', {
    needs: ['descriptorPassing'],
    guests: true,
  }, async (t) => {
    const guest = t.spawn(receiveTooManyDescriptors, undefined, { descriptorLimit: 128 });
    assert.deepEqual(await guest.next(), ['bytes', 'EMFILE']);
  });
});
