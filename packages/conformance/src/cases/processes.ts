import assert from 'node:assert/strict';
import type { InetAddress } from '@anyloop/core';
import { latch, PEER_GONE, rejectsWith, track, unlessInterrupted } from '../toolkit/assertions.js';
import { KIB, MIB, pattern } from '../toolkit/bytes.js';
import type { Context } from '../toolkit/context.js';
import { program } from '../toolkit/guests.js';
import { assertNoLeak } from '../toolkit/host.js';
import {
  assertCarries,
  assertRest,
  assertStream,
  congest,
  echo,
  patternFile,
  sendAll,
  writeUntilFailure,
} from '../toolkit/situations.js';
import { readExactly, readToEnd } from '../toolkit/styles.js';
import { POSIX_HOST, suite } from '../toolkit/suite.js';

/** Ways to leave a loop that must let the process exit. */
const leftovers: Record<string, (t: Context) => Promise<unknown>> = {
  async 'open resources that wait for nothing'(t) {
    await t.listen();
    await patternFile(t, 10);
    const [client, server] = await t.tcp();
    await assertCarries(client, server);
    await rejectsWith(server.read(Buffer.alloc(1), { timeout: 1 }), 'ETIMEDOUT');
    client.setOptions({ idleTimeout: 600_000 });
  },
  async 'unreferenced resources'(t) {
    const [client, server] = await t.tcp();
    void client.read(Buffer.alloc(1));
    client.unref();
    void (await t.listen()).unref().serve(echo);
    t.loop.watch(server, { readable: true }, () => {}).unref();
    t.loop.timer(600_000, () => {}).unref();
  },
  async 'operations with ref: false'(t) {
    const [client, server] = await t.tcp();
    void client.read(Buffer.alloc(1), { ref: false, timeout: 600_000 });
    void server.receive(() => {}, { ref: false });
    void (await t.listen()).accept({ ref: false });
    void t.loop.sleep(600_000, { ref: false });
  },
  async 'the grace of a server whose loop is closed'(t) {
    const [listener, stop, served] = [await t.listen(), new AbortController(), latch()];
    void listener.serve(() => new Promise(() => served.open()), { signal: stop.signal, grace: 600_000 });
    await Promise.all([t.loop.connect(listener.address), served.promise]);
    stop.abort();
    await t.loop.close();
  },
  async 'an unreferenced loop'(t) {
    void (await t.listen()).accept();
    t.loop.unref();
  },
};

const leave = program<string>('leave', async (t, name, report) => {
  await leftovers[name]?.(t);
  report('left');
});

const waitInTurn = program<InetAddress>('wait for one thing at a time', async (t, address, report) => {
  const socket = await t.loop.connect(address);
  await socket.unref().ref().read(Buffer.alloc(1));
  const readable = latch();
  const watcher = t.loop.watch(socket, { readable: true }, () => readable.open());
  await socket.write('.');
  await readable.promise;
  await watcher.close();
  await t.loop.sleep(5);
  await patternFile(t, KIB);
  void socket.write(pattern(8 * MIB));
  await socket.close();
  await t.end();
  report('done');
});

const writeThenExit = program<InetAddress>('write, then exit', async (t, address) => {
  const socket = await t.loop.connect(address);
  void socket.write('last ');
  void socket.write('words');
  process.on('exit', () => void socket.write(', and more'));
  process.exit();
});

const replyThenExit = program<InetAddress>('reply, then exit', async (t, address) => {
  const socket = await t.loop.connect(address);
  await socket.receive((chunk) => {
    void socket.write(chunk);
    if (chunk.includes('!')) process.exit();
  });
});

const echoServer = program('echo server', async (t, _input, report) => {
  process.on('SIGUSR2', () => {});
  const listener = await t.listen();
  void listener.serve(echo);
  await t.quiet();
  report({ address: listener.address, pid: process.pid });
});

/** Ways to throw after a handler has returned, given the promise of its reply. */
const lateThrows: Record<string, (fail: () => never, reply: Promise<void>) => unknown> = {
  tick: (fail) => process.nextTick(fail),
  microtask: (fail) => queueMicrotask(fail),
  'tick after the reply': (fail, reply) => reply.then(() => process.nextTick(fail)),
};

const throwBetweenRounds = program('throw between rounds', async (t, _input, report) => {
  const caught: string[] = [];
  process.on('uncaughtException', ({ message }) => caught.push(message));
  const [client, server] = await t.tcp();
  void server.receive((chunk) => {
    const fail = () => assert.fail(`${chunk}`);
    const reply = server.write(chunk);
    lateThrows[`${chunk}`]?.(fail, reply);
  });
  for (const name of [...Object.keys(lateThrows), 'still here']) {
    await t.quiet();
    client.tryWrite(Buffer.from(name));
    await readExactly(client, name.length);
  }
  report(caught);
  await t.end();
});

const withoutImmediates = program('without immediates', async (t) => {
  Object.assign(globalThis, { setImmediate() {} });
  const [client, server] = await t.tcp();
  // Enough to make a turn give way.
  for (let count = 0; count < 100; count++) await client.write('.');
  await readExactly(server, 100);
  await assertCarries(server, client);
  await t.end();
});

const idle = program('idle', async (t, _input, report) => {
  report('started');
  await t.loop.sleep(600_000);
});

const writeToClosedPeer = program('write to a closed peer', async (t) => {
  // Node ignores SIGPIPE; removing its last listener restores the default action, which kills.
  process.on('SIGPIPE', () => {}).removeAllListeners('SIGPIPE');
  const file = await patternFile(t, KIB);
  for (const [socket, peer] of [await t.tcp(), await t.loop.pair()]) {
    await peer.close();
    await rejectsWith(writeUntilFailure(t, socket), ...PEER_GONE);
  }
  const [sender, gone] = await t.loop.pair();
  await gone.close();
  await rejectsWith(sender.sendFile(file), ...PEER_GONE);
  const [[origin, source], [target, sink]] = [await t.loop.pair(), await t.loop.pair()];
  await sink.close();
  void origin.write(pattern(MIB));
  await rejectsWith(source.pipeTo(target), ...PEER_GONE);
  await t.end();
});

const throwInHandlers = program('throw in handlers', async (t, _input, report) => {
  const caught: string[] = [];
  process.on('uncaughtException', (error) => caught.push(error.message));
  const [client, server] = await t.tcp();
  t.loop.timer(0, () => assert.fail('timer'));
  t.loop.watch(client, { writable: true, trigger: 'oneshot' }, () => assert.fail('watcher'));
  await t.until(() => caught.length === 2);
  await assertCarries(client, server);
  report(caught.sort());
});

const keepBusy = program<InetAddress>('keep busy', async (t, address, report) => {
  const listener = await t.listen();
  void listener.serve(echo);
  track((await t.loop.connect(address)).read(Buffer.alloc(KIB)));
  await congest(t);
  const client = await t.loop.connect(listener.address);
  void echo(client);
  void client.write(pattern(100 * KIB));
  report(listener.address);
});

const exitWhileBusy = program<InetAddress>('exit while busy', async (t, address) => {
  await keepBusy.main(t, address, () => t.loop.timer(5, () => process.exit(0)));
});

type ServerReport = { address: InetAddress; pid: number };

export const processes = suite(
  'processes',
  (it) => {
    for (const name of Object.keys(leftovers)) {
      it(`the process exits despite ${name}`, async (t) => {
        const guest = t.spawn(leave, name);
        assert.equal(await guest.next(), 'left');
        await guest.finished();
      });
    }

    it('each waiting operation alone keeps the process alive, and is continued at once', async (t) => {
      const listener = await t.listen();
      const guest = t.spawn(waitInTurn, listener.address);
      const socket = await listener.accept();
      await t.quiet().then(() => socket.write('1'));
      await socket.read(Buffer.alloc(1));
      await t.quiet().then(() => socket.write('2'));
      await t.quiet().then(() => assertStream(t, socket, 8 * MIB));
      assert.equal(await guest.next(), 'done');
      await guest.finished();
    });

    it('process.exit flushes writes that were not awaited', async (t) => {
      const listener = await t.listen();
      t.spawn(writeThenExit, listener.address);
      await assertRest(t, await listener.accept(), 'last words, and more');
    });

    it('process.exit from a handler flushes its reply', async (t) => {
      const listener = await t.listen();
      t.spawn(replyThenExit, listener.address);
      const socket = await listener.accept();
      await assertCarries(socket, socket, '1');
      await Promise.all([socket.write('!'), assertRest(t, socket, '!')]);
    });

    it('process.exit with operations in flight exits cleanly', async (t) => {
      await t.spawn(exitWhileBusy, (await t.listen()).address).finished();
    });

    it("a killed process's port is free, and its peers find out", async (t) => {
      const guest = t.spawn(echoServer, undefined);
      const { address } = await guest.next<ServerReport>();
      const client = await t.loop.connect(address);
      await assertCarries(client, client);
      await client.close();
      const witness = await t.loop.connect(address);
      await assertCarries(witness, witness);
      await guest.kill();
      await t.listen(address);
      await unlessInterrupted(assertRest(t, witness, ''), 'ECONNRESET');
    });

    it('children inherit no descriptor', async (t) => {
      const listener = await t.listen();
      const [client, server] = await Promise.all([t.loop.connect(listener.address), listener.accept()]);
      const [[first, second], [near, far]] = [await t.loop.pair(), await t.tcp()];
      await t.spawn(idle, undefined).next();
      await Promise.all([listener.close(), server.reset(), near.reset(), first.close()]);
      for (const peer of [client, far]) await rejectsWith(readToEnd(t, peer), 'ECONNRESET');
      await rejectsWith(writeUntilFailure(t, second), ...PEER_GONE);
      await t.listen(listener.address);
    });

    // A backend without descriptors leaves the system calls, and so the signal, to its host.
    it('SIGPIPE at its default action does not kill', { needs: [...POSIX_HOST, 'descriptors'] }, async (t) => {
      await t.spawn(writeToClosedPeer, undefined).finished();
    });

    it('signals that interrupt a transfer lose nothing', { needs: POSIX_HOST }, async (t) => {
      const { address, pid } = await t.spawn(echoServer, undefined).next<ServerReport>();
      const client = await t.loop.connect(address);
      const transfer = track(Promise.all([sendAll(client, pattern(16 * MIB)), assertStream(t, client, 16 * MIB)]));
      await t.until(() => process.kill(pid, 'SIGUSR2') && transfer.settled);
      await transfer.promise;
    });

    it("a timer's or watcher's exception is uncaught, and the loop goes on", async (t) => {
      assert.deepEqual(await t.spawn(throwInHandlers, undefined).next(), ['timer', 'watcher']);
    });

    it('what a tick or a microtask throws in the middle of a turn does not stop the turn', async (t) => {
      assert.deepEqual(await t.spawn(throwBetweenRounds, undefined).next(), Object.keys(lateThrows));
    });

    it('a loop goes on while a test has replaced setImmediate', async (t) => {
      await t.spawn(withoutImmediates, undefined).finished();
    });

    it('a worker thread serves with a loop of its own, and ends when it is idle', async (t) => {
      const client = await t.loop.connect(await t.thread(keepBusy, (await t.listen()).address).next<InetAddress>());
      await assertCarries(client, client);
      await t.thread(leave, 'unreferenced resources').finished();
    });

    it('workers that are terminated with operations in flight leak nothing', async (t) => {
      const listener = await t.listen();
      const terminateOne = async (delay: number) => {
        const worker = t.thread(keepBusy, listener.address);
        const [socket, address] = await Promise.all([listener.accept(), worker.next<InetAddress>()]);
        await t.loop.sleep(delay);
        await worker.kill();
        await unlessInterrupted(assertRest(t, socket, ''), 'ECONNRESET');
        await Promise.all([socket.reset(), (await t.listen(address)).close()]);
      };
      await assertNoLeak(t, () => terminateOne(0).then(() => terminateOne(7)));
    });
  },
  { guests: true },
);
