import assert from 'node:assert/strict';
import type { Socket, Watcher } from '@anyloop/core';
import { latch, rejectsWith, throwsWith, track } from '../toolkit/assertions.js';
import { KIB } from '../toolkit/bytes.js';
import { EventLog } from '../toolkit/events.js';
import { assertIdle } from '../toolkit/host.js';
import { assertCarries, assertRest, congest, fillWithTryWrite } from '../toolkit/situations.js';
import { readExactly } from '../toolkit/styles.js';
import { suite } from '../toolkit/suite.js';

const READABLE = { readable: true, writable: false, hangup: false, error: false };
const WRITABLE = { readable: false, writable: true, hangup: false, error: false };

function drain(socket: Socket): void {
  while (socket.tryRead(Buffer.alloc(KIB)));
}

export const readiness = suite('readiness', (it) => {
  it('readable waits for bytes, and consumes none', async (t) => {
    const [client, server] = await t.tcp();
    const readable = track(server.readable());
    await t.quiet();
    assert.equal(readable.settled, false);
    await Promise.all([client.write('x'), readable.promise]);
    await server.readable();
    assert.equal((await readExactly(server, 1)).toString(), 'x');
  });

  it('readable counts what an earlier read left behind', async (t) => {
    const [client, server] = await t.tcp();
    await rejectsWith(server.read(Buffer.alloc(KIB), { timeout: 2 }), 'ETIMEDOUT');
    await client.write('ab');
    await readExactly(server, 1);
    await server.readable();
    assert.deepEqual(await new EventLog(t, server, { readable: true }).next(), READABLE);
  });

  it('writable waits for room', async (t) => {
    const [client, server] = await t.narrowTcp();
    const length = await fillWithTryWrite(t, client);
    const writable = client.writable();
    await assertIdle(t);
    await Promise.all([readExactly(server, length), writable]);
  });

  it('writable waits for the queue to empty', async (t) => {
    const { writer, reader, length } = await congest(t);
    const queuedThen = writer.writable().then(() => writer.queuedBytes);
    await readExactly(reader, length);
    assert.equal(await queuedThen, 0);
  });

  it('with separate waits for both directions, one byte wakes only the reader', async (t) => {
    const { writer, reader } = await congest(t);
    const [readable, writable] = [writer.readable(), track(writer.writable())];
    await t.quiet();
    await Promise.all([reader.write('x'), readable]);
    await t.quiet();
    assert.equal(writable.settled, false);
  });

  it('level repeats while the condition holds, and stops when it does not', async (t) => {
    const [client, server] = await t.tcp();
    const log = new EventLog(t, server, { readable: true });
    await log.assertNotRepeating();
    void client.write('x');
    for (let round = 0; round < 5; round++) assert.deepEqual(await log.next(), READABLE);
    await t.until(() => server.tryRead(Buffer.alloc(1)) === 1);
    await log.assertNotRepeating();
  });

  it('level repeats for bytes that were put back', async (t) => {
    const [, server] = await t.tcp();
    const log = new EventLog(t, server, { readable: true });
    await t.quiet();
    server.unread(Buffer.from('x'));
    for (let round = 0; round < 5; round++) assert.deepEqual(await log.next(), READABLE);
  });

  it('level repeats for writable, and lets timers run', async (t) => {
    const [client] = await t.tcp();
    const log = new EventLog(t, client, { writable: true });
    for (let round = 0; round < 5; round++) assert.deepEqual(await log.next(), WRITABLE);
    await t.loop.sleep(2);
  });

  it('one event can carry both directions', async (t) => {
    const [client, server] = await t.tcp();
    void client.write('x');
    const event = await new EventLog(t, server, { readable: true, writable: true }).next(
      (seen) => seen.readable && seen.writable,
    );
    assert.deepEqual(event, { ...READABLE, writable: true });
  });

  it('the handler is never called from inside watch or update', async (t) => {
    const [client] = await t.tcp();
    client.unread(Buffer.from('x'));
    const log = new EventLog(t, client, { readable: true });
    log.watcher.update({ readable: true, writable: true });
    assert.equal(log.count, 0);
    await log.next();
  });

  it('edge does not repeat while nothing new arrives', async (t) => {
    const [client, server] = await t.tcp();
    const log = new EventLog(t, server, { readable: true, trigger: 'edge' });
    await Promise.all([log.next(), client.write('x')]);
    await log.assertNotRepeating();
    await assertIdle(t);
  });

  it('edge fires again for what arrives after tryRead gave null', async (t) => {
    const [client, server] = await t.tcp();
    const log = new EventLog(t, server, { readable: true, trigger: 'edge' });
    for (let round = 0; round < 5; round++) {
      await Promise.all([log.next(), client.write('x')]);
      drain(server);
    }
  });

  it('edge reports writable once, and again after tryWrite gave null', async (t) => {
    const [client, server] = await t.narrowTcp();
    const log = new EventLog(t, client, { writable: true, trigger: 'edge' });
    assert.deepEqual(await log.next(), WRITABLE);
    await log.assertNotRepeating();
    const length = await fillWithTryWrite(t, client);
    const before = log.count;
    const stillFull = client.tryWrite(Buffer.alloc(1)) === null;
    await readExactly(server, length);
    await t.until(() => !stillFull || log.count > before);
  });

  it('oneshot fires once, then waits for update', async (t) => {
    const [client, server] = await t.tcp();
    const log = new EventLog(t, server, { readable: true, trigger: 'oneshot' });
    await Promise.all([log.next(), client.write('x')]);
    await client.write('y');
    await log.assertSilent();
    log.watcher.update({ readable: true });
    assert.deepEqual(await log.next(), READABLE);
    await log.assertSilent();
  });

  it('oneshot disarms both directions when one fires', async (t) => {
    const [client, server] = await t.tcp();
    const log = new EventLog(t, server, { readable: true, writable: true, trigger: 'oneshot' });
    await log.next();
    await client.write('x');
    await log.assertSilent();
  });

  it('update replaces the whole interest', async (t) => {
    const [client, server] = await t.tcp();
    const log = new EventLog(t, server, { writable: true });
    await log.next();
    log.watcher.update({ readable: true });
    void client.write('x');
    assert.deepEqual(await log.next(), READABLE);
    log.watcher.update({ writable: true });
    assert.deepEqual(await log.next(), WRITABLE);
  });

  it('an empty interest is silent and idle, even after a reset', async (t) => {
    const [client, server] = await t.tcp();
    const log = new EventLog(t, server, { writable: true });
    await log.next();
    log.watcher.update({});
    const before = log.count;
    await client.reset();
    await assertIdle(t);
    assert.equal(log.count, before);
    log.watcher.update({ readable: true });
    assert.equal((await log.next()).readable, true);
  });

  it('hangup is set before the end has been read', { needs: ['hangupEvents'] }, async (t) => {
    const [client, server] = await t.tcp();
    const log = new EventLog(t, server, { readable: true });
    void client.shutdown();
    assert.deepEqual(await log.next((event) => event.hangup), { ...READABLE, hangup: true });
  });

  it("a peer's half-close does not wake a blocked writer's watcher", async (t) => {
    const { writer, reader } = await congest(t);
    const log = new EventLog(t, writer, { writable: true });
    await reader.shutdown();
    await log.assertNotRepeating();
  });

  it('a reset sets the directions that were asked for, and no others', async (t) => {
    for (const direction of ['readable', 'writable']) {
      const [client, server] = await t.narrowTcp();
      await fillWithTryWrite(t, server);
      const log = new EventLog(t, server, { [direction]: true });
      const [event] = await Promise.all([log.next(), client.reset()]);
      assert.deepEqual([event.readable, event.writable], [direction === 'readable', direction === 'writable']);
      await log.watcher.close();
      await rejectsWith(server.read(Buffer.alloc(1)), 'ECONNRESET');
    }
  });

  it("a watcher's close takes effect at the call, and leaves the socket open", async (t) => {
    const [client, server] = await t.tcp();
    const log = new EventLog(t, server, { writable: true });
    await log.next();
    void log.watcher.close();
    await log.assertSilent();
    await log.watcher.close();
    await assertCarries(client, server);
  });

  it('a second watcher gets EBUSY until the first is closed', async (t) => {
    const [client] = await t.tcp();
    const first = t.loop.watch(client, {}, () => {});
    throwsWith(() => t.loop.watch(client, { writable: true }, () => {}), 'EBUSY');
    void first.close();
    assert.deepEqual(await new EventLog(t, client, { writable: true }).next(), WRITABLE);
  });

  it('a watcher cannot itself be watched', async (t) => {
    const [client] = await t.tcp();
    const watcher = t.loop.watch(client, {}, () => {});
    throwsWith(() => t.loop.watch(watcher as never, {}, () => {}), 'ERR_INVALID_ARG_TYPE');
  });

  it('closing a socket silences and releases its watcher', async (t) => {
    const [client] = await t.tcp();
    const log = new EventLog(t, client, { writable: true });
    await log.next();
    await client.close();
    await log.assertSilent();
    assert.deepEqual(t.loop.holds(), []);
    await log.watcher.close();
  });

  for (const [action, silence] of Object.entries({
    closes: (watcher: Watcher): void => void watcher.close(),
    empties: (watcher: Watcher) => watcher.update({}),
  })) {
    it(`a handler that ${action} other watchers stops their events of the same batch`, async (t) => {
      const pairs = [await t.tcp(), await t.tcp(), await t.tcp()];
      await Promise.all(pairs.map(([client, server]) => client.write('x').then(() => server.readable())));
      let calls = 0;
      const handler = () => {
        calls++;
        watchers.forEach(silence);
      };
      const watchers = pairs.map(([, server]) => t.loop.watch(server, { readable: true }, handler));
      await t.until(() => calls > 0);
      await t.quiet();
      assert.equal(calls, 1);
    });
  }

  it("a socket that takes a closed one's number in mid-batch gets none of its events", async (t) => {
    const listener = await t.listen();
    const pairs = [await t.tcp(), await t.tcp()];
    const newcomerPeer = await t.loop.connect(listener.address);
    await t.quiet();
    const replaced = latch<Socket | null>();
    const events: unknown[] = [];
    const replace = () => {
      for (const [, server] of pairs) void server.reset();
      const newcomer = listener.tryAccept();
      if (newcomer) t.loop.watch(newcomer, { readable: true }, (event) => events.push(event));
      replaced.open(newcomer);
    };
    for (const [, server] of pairs) t.loop.watch(server, { readable: true }, replace);
    for (const [client] of pairs) void client.reset();
    const newcomer = (await replaced.promise) ?? (await listener.accept());
    await t.quiet();
    assert.deepEqual(events, []);
    void newcomerPeer.write('mine').then(() => newcomerPeer.shutdown());
    await assertRest(t, newcomer, 'mine');
  });

  it("another loop's socket can be watched", async (t) => {
    const [client, server] = await t.tcp();
    const seen = latch<boolean>();
    t.newLoop().watch(server, { readable: true, trigger: 'oneshot' }, (event) => seen.open(event.readable));
    await client.write('x');
    assert.equal(await seen.promise, true);
  });

  it('a watcher for writable and a waiting read share a socket', async (t) => {
    const [client, server] = await t.tcp();
    const read = readExactly(server, 1);
    const log = new EventLog(t, server, { writable: true, trigger: 'oneshot' });
    assert.deepEqual(await log.next(), WRITABLE);
    await log.watcher.close();
    await Promise.all([client.write('x'), read]);
  });

  for (const trigger of ['level', 'edge', 'oneshot'] as const) {
    it(`a listener's ${trigger} watcher finds every client`, async (t) => {
      const listener = await t.listen();
      const accepted: Socket[] = [];
      const watcher = t.loop.watch(listener, { readable: true, trigger }, () => {
        for (let socket = listener.tryAccept(); socket; socket = trigger === 'edge' ? listener.tryAccept() : null) {
          accepted.push(socket);
        }
        if (trigger === 'oneshot') watcher.update({ readable: true });
      });
      for (const expected of [3, 6]) {
        await Promise.all([1, 2, 3].map(() => t.loop.connect(listener.address)));
        await t.until(() => accepted.length === expected);
      }
    });
  }
});
