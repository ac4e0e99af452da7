import assert from 'node:assert/strict';
import { AsyncLocalStorage, createHook } from 'node:async_hooks';
import type { InetAddress, Loop } from '@anyloop/core';
import { latch, rejectsWith, track } from '../toolkit/assertions.js';
import { KIB, MIB, pattern } from '../toolkit/bytes.js';
import { type Context, LOOPBACK } from '../toolkit/context.js';
import { program } from '../toolkit/guests.js';
import { assertIdle, collectGarbage } from '../toolkit/host.js';
import { assertCarries, echo } from '../toolkit/situations.js';
import { readers } from '../toolkit/styles.js';
import { BARE_STREAM, streamSuite } from '../toolkit/suite.js';

/** Long enough for a backend to conclude that one connection has the loop to itself. */
const ALONE_MS = 30;

const flood = program<InetAddress>('flood', async (t, address) => {
  const socket = await t.loop.connect(address);
  for (const bytes = pattern(MIB); ; ) await socket.write(bytes);
});

/**
 * Gives a check that fails once the process has computed for 5 s. Starved timers could not end a case, and the wall
 * clock would blame the backend for a busy machine.
 */
function starvationCheck(): () => void {
  const start = process.cpuUsage();
  return () => assert.ok(process.cpuUsage(start).user < 5e6, 'Timers and other sockets were starved');
}

/** Runs `step` over and over, and asserts that meanwhile a timer fires and another connection is served. */
async function assertOthersRun(t: Context, step: () => Promise<unknown>): Promise<void> {
  const [client, server] = await t.tcp();
  const others = track(t.loop.sleep(5).then(() => assertCarries(client, server)));
  for (const check = starvationCheck(); !others.settled; await step()) check();
  await others.promise;
}

export const fairness = streamSuite('fairness', (it) => {
  it('a flood does not starve others while its reader loops on await', { guests: true }, async (t) => {
    const listener = await t.listen();
    t.spawn(flood, listener.address);
    const socket = await listener.accept();
    await socket.readable();
    await assertOthersRun(t, () => socket.read(Buffer.alloc(16)));
    await assertOthersRun(t, () => socket.readable());
    const chunks = socket[Symbol.asyncIterator]();
    await assertOthersRun(t, () => chunks.next());
  });

  it('a flood does not starve others while a handler takes it', { guests: true }, async (t) => {
    const listener = await t.listen();
    t.spawn(flood, listener.address);
    const socket = await listener.accept();
    const check = starvationCheck();
    const receiving = socket.receive(() => {
      for (const until = performance.now() + 1; performance.now() < until; );
      check();
    });
    await t.until(() => socket.bytesRead > MIB);
    await assertCarries(...(await t.tcp()));
    await Promise.all([socket.reset(), rejectsWith(receiving, 'ECANCELED')]);
  });

  // No timer runs here, since one would make the loop look at everything.
  it('a connection that always has a little input does not starve others', async (t) => {
    const [[feeder, busy], others, listener] = [await t.tcp(), await t.tcp(), await t.listen()];
    const check = starvationCheck();
    let alone = latch();
    let aloneSince = t.loop.now();
    const receiving = busy.receive(() => {
      check();
      track(feeder.write('.'));
      if (t.loop.now() - aloneSince > ALONE_MS) alone.open();
    });
    await feeder.write('.');
    const needs = [
      () => assertCarries(...others),
      () => Promise.all([t.connect(listener.address), t.accept(listener)]),
      () => Promise.all([others[0].write(pattern(MIB)), others[1].readExactly(MIB)]),
    ];
    for (const need of needs) {
      [alone, aloneSince] = [latch(), t.loop.now()];
      await Promise.race([receiving, alone.promise.then<unknown>(need)]);
    }
    await Promise.all([busy.reset(), rejectsWith(receiving, 'ECANCELED')]);
  });

  it('a loop of writes does not starve others', async (t) => {
    const [client, server] = await t.tcp();
    track(readers.receive(t, server, () => {}));
    await assertOthersRun(t, () => client.write('x'));
  });

  it('loops of operations that finish at once do not starve others', async (t) => {
    const [client, server] = await t.tcp();
    await client.shutdown();
    await assertOthersRun(t, () => server.read(Buffer.alloc(1)));
    await assertOthersRun(t, () => server.writable());
    await assertOthersRun(t, () => server.write(''));
    await assertOthersRun(t, () => t.loop.sleep(0));
  });

  it('a loop with waiting operations uses no CPU', async (t) => {
    const [client, server] = await t.tcp();
    await assertCarries(client, server);
    track(server.read(Buffer.alloc(KIB)));
    track((await t.listen()).accept());
    t.loop.watch(client, { readable: true }, () => {});
    await assertIdle(t);
  });
});

export const asyncContext = streamSuite('async context', (it) => {
  const storage = new AsyncLocalStorage<string>();
  /** Starts something under a store, and gives the store that its callback sees. */
  const seenUnder = (t: Context, store: string, start: (callback: () => void) => unknown) => {
    t.defer(() => storage.disable());
    const seen = latch<string | undefined>();
    storage.run(store, start, () => seen.open(storage.getStore()));
    return seen.promise;
  };

  it('reads and receive handlers that complete in one batch each see their own store', async (t) => {
    const pairs = [await t.tcp(), await t.tcp(), await t.tcp(), await t.tcp()];
    const seen = pairs.map(([, server], index) =>
      seenUnder(t, `store ${index}`, (callback) =>
        index % 2 ? server.read(Buffer.alloc(1)).then(callback) : server.receive(callback),
      ),
    );
    await t.quiet();
    for (const [client] of pairs) void client.write('x');
    assert.deepEqual(await Promise.all(seen), ['store 0', 'store 1', 'store 2', 'store 3']);
  });

  it('watchers, timers and connection handlers see the store that registered them', async (t) => {
    const [[client], listener] = [await t.tcp(), await t.listen()];
    const seen = [
      seenUnder(t, 'watcher', (callback) => t.loop.watch(client, { writable: true, trigger: 'oneshot' }, callback)),
      seenUnder(t, 'first timer', (callback) => t.loop.timer(1, callback)),
      seenUnder(t, 'second timer', (callback) => t.loop.timer(1, callback)),
      seenUnder(t, 'server', (callback) => listener.serve(callback)),
    ];
    await t.loop.connect(listener.address);
    assert.deepEqual(await Promise.all(seen), ['watcher', 'first timer', 'second timer', 'server']);
  });

  it("a handler registered outside any store does not see another's", async (t) => {
    const [client, server] = await t.tcp();
    const seen = latch<string | undefined>();
    void server.receive(() => seen.open(storage.getStore()));
    await seenUnder(t, 'writer', (callback) => client.write('x').then(callback));
    assert.equal(await seen.promise, undefined);
  });

  it('every context that async hooks were told of is destroyed', { ...BARE_STREAM, needs: ['realHost'] }, async (t) => {
    const live = new Set<number>();
    const hook = createHook({
      init: (id, type) => type.startsWith('anyloop') && live.add(id),
      destroy: (id) => live.delete(id),
    }).enable();
    t.defer(() => hook.disable());
    const use = async (loop: Loop) => {
      const listener = await loop.listen({ host: LOOPBACK, port: 0 });
      void listener.serve(echo);
      for (let round = 0; round < 20; round++) {
        const client = await loop.connect(listener.address);
        await assertCarries(client, client);
        await loop.timer(600_000, () => {}).close();
        await new Promise<void>((resolve) => loop.timer(0, resolve));
        await loop.watch(client, { readable: true }, () => {}).close();
        await client.close();
      }
      await loop.close();
    };
    await use(t.newLoop());
    // A few may belong to the loop itself, or still be referred to from a stack.
    for (let attempt = 0; attempt < 20 && live.size > 5; attempt++) await t.quiet().then(collectGarbage);
    assert.ok(live.size <= 5, `${live.size} contexts were never destroyed`);
  });

  it('a handler that resumes after a pause still sees its store', async (t) => {
    const [client, server] = await t.tcp();
    const stores = new Set<string | undefined>();
    const slowly = () => stores.add(storage.getStore()) && storage.exit(() => t.loop.sleep(2));
    const receiving = seenUnder(t, 'reader', (callback) => server.receive(slowly).then(callback));
    for (const text of 'abc') await Promise.all([client.write(text), t.loop.sleep(1)]);
    await Promise.all([client.shutdown(), receiving]);
    assert.deepEqual([...stores], ['reader']);
  });
});
