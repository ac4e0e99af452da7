import assert from 'node:assert/strict';
import { track } from '../toolkit/assertions.js';
import { chatter } from '../toolkit/connections.js';
import { assertCarries, congest } from '../toolkit/situations.js';
import { readExactly } from '../toolkit/styles.js';
import { suite } from '../toolkit/suite.js';

const NOTHING_OPEN = { socket: 0, listener: 0, datagram: 0, file: 0, watcher: 0, timer: 0 };

export const metrics = suite('metrics', (it) => {
  it('operations and bytes are counted, in snapshots', async (t) => {
    const before = t.loop.metrics();
    const [client, server] = await t.tcp();
    await Promise.all([client.write('abc'), client.write('defg'), readExactly(server, 7)]);
    const { operations, bytesRead, bytesWritten } = t.loop.metrics();
    assert.deepEqual([operations.accepts, operations.connects, operations.writes], [1, 1, 2]);
    assert.ok(operations.reads >= 1 && operations.sends >= 1);
    assert.deepEqual([bytesRead, bytesWritten], [7, 7]);
    assert.deepEqual([before.operations.writes, before.bytesRead, before.open], [0, 0, NOTHING_OPEN]);
  });

  it('bytes of the readiness style are counted, and unread ones only once', async (t) => {
    const [client, server] = await t.tcp();
    await t.until(() => client.tryWrite(Buffer.from('x')) === 1);
    await t.until(() => server.tryRead(Buffer.alloc(1)) === 1);
    server.unread(Buffer.from('x'));
    await readExactly(server, 1);
    const { bytesRead, bytesWritten } = t.loop.metrics();
    assert.deepEqual([bytesRead, bytesWritten, server.bytesRead, client.bytesWritten], [1, 1, 1, 1]);
  });

  it('open follows what is opened and closed', async (t) => {
    const [client, server] = await t.tcp();
    const watcher = t.loop.watch(client, {}, () => {});
    const others = [await t.listen(), await t.loop.open(t.path('file'), 'w'), t.loop.timer(600_000, () => {})];
    assert.deepEqual(t.loop.metrics().open, { socket: 2, listener: 1, datagram: 0, file: 1, watcher: 1, timer: 1 });
    await Promise.all([watcher, client, server, ...others].map((resource) => resource.close()));
    assert.deepEqual(t.loop.metrics().open, NOTHING_OPEN);
  });

  it('batches and their events are counted', async (t) => {
    const [client, server] = await t.tcp();
    const read = readExactly(server, 1);
    await t.quiet();
    const before = t.loop.metrics().batches;
    await Promise.all([client.write('x'), read, t.quiet()]);
    const { count, events, largest } = t.loop.metrics().batches;
    assert.ok(count > before.count && events > before.events && largest >= 1 && largest <= events);
  });

  it('a message is one event, where it arrives, on new sockets and on busy ones', {
    needs: ['realHost'],
  }, async (t) => {
    const pairs = await Promise.all(Array.from({ length: 6 }, () => t.tcp()));
    for (const _ of ['new', 'busy']) {
      const reads = pairs.map(([, server]) => readExactly(server, 1));
      await t.quiet();
      const before = t.loop.metrics().batches.events;
      for (const [client] of pairs) void client.write('x');
      await Promise.all(reads);
      await t.quiet();
      assert.equal(t.loop.metrics().batches.events - before, pairs.length);
      await Promise.all(pairs.flat().map((socket) => chatter(socket)));
    }
  });

  it('a slow handler shows in handlerTime and longestTurn', { needs: ['realHost'] }, async (t) => {
    const [client, server] = await t.tcp();
    const receiving = server.receive(() => {
      for (const until = t.loop.now() + 20; t.loop.now() < until; );
    });
    await t.quiet();
    await Promise.all([client.write('x'), client.shutdown(), receiving]);
    await t.quiet();
    const { handlerTime, longestTurn } = t.loop.metrics();
    assert.ok(
      longestTurn >= 20 && handlerTime >= longestTurn,
      `longestTurn ${longestTurn}, handlerTime ${handlerTime}`,
    );
  });

  it('resources that wait for nothing hold nothing', async (t) => {
    await t.listen();
    await assertCarries(...(await t.tcp()));
    assert.deepEqual(t.loop.holds(), []);
  });

  it('holds names what waits, and for what', async (t) => {
    const listener = await t.listen();
    const { writer } = await congest(t);
    track(listener.accept());
    track(writer.read(Buffer.alloc(1)));
    t.loop.timer(600_000, () => {});
    const holds = new Map(t.loop.holds().map((hold) => [hold.kind, hold]));
    assert.deepEqual([...holds.keys()].sort(), ['listener', 'socket', 'timer']);
    assert.deepEqual(holds.get('listener')?.operations, ['accept']);
    assert.deepEqual(holds.get('socket')?.operations.toSorted(), ['read', 'write']);
    assert.ok(holds.get('listener')?.description.includes(`${listener.address.port}`));
  });

  it('holds leaves out what is unreferenced', async (t) => {
    const [client, server] = await t.tcp();
    track(client.read(Buffer.alloc(1), { ref: false }));
    track(server.unref().read(Buffer.alloc(1)));
    assert.deepEqual(t.loop.holds(), []);
    server.ref();
    assert.equal(t.loop.holds().length, 1);
  });
});
