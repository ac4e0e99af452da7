import assert from 'node:assert/strict';
import { latch, track } from '../toolkit/assertions.js';
import { seededRandom } from '../toolkit/bytes.js';
import { suite } from '../toolkit/suite.js';

export const timers = suite('timers', (it) => {
  it('sleep never ends early', async (t) => {
    for (const ms of [0, 0.4, 1, 1.5, 2, 3, 7, 15]) {
      const start = t.loop.now();
      await t.loop.sleep(ms);
      assert.ok(t.loop.now() >= start + ms, `sleep(${ms}) took ${t.loop.now() - start} ms`);
    }
  });

  it('timers fire once, in the order of their deadlines', async (t) => {
    const random = seededRandom(8);
    const fired: { earliest: number; latest: number }[] = [];
    for (let index = 0; index < 200; index++) {
      const delay = random(20);
      const deadline = { earliest: t.loop.now() + delay, latest: 0 };
      t.loop.timer(delay, () => fired.push(deadline));
      deadline.latest = t.loop.now() + delay;
    }
    await t.loop.sleep(25);
    assert.equal(fired.length, 200);
    assert.ok(fired.every(({ latest }, index) => latest >= (fired[index - 1]?.earliest ?? 0)));
  });

  it('timers of equal delay fire in the order of their making', async (t) => {
    const order: number[] = [];
    for (let index = 0; index < 20; index++) t.loop.timer(2, () => order.push(index));
    await t.loop.sleep(2);
    assert.deepEqual(order, [...Array(20).keys()]);
  });

  it('a short timer made after a long one is not held up', async (t) => {
    const long = track(t.loop.sleep(600_000));
    await t.loop.sleep(1);
    await t.loop.sleep(1);
    assert.equal(long.settled, false);
  });

  it('a delay beyond 32 bits does not fire at once', async (t) => {
    const sleep = track(t.loop.sleep(2 ** 32));
    await t.quiet();
    assert.equal(sleep.settled, false);
  });

  it('a closed timer does not fire, even when it is due in the same turn', async (t) => {
    const fired: string[] = [];
    t.loop.timer(1, () => void second.close());
    const second = t.loop.timer(1, () => fired.push('second'));
    void t.loop.timer(0, () => fired.push('closed at once')).close();
    await t.quiet();
    assert.deepEqual(fired, []);
  });

  it('refresh starts the delay again', async (t) => {
    const fired = latch<number>();
    const timer = t.loop.timer(30, () => fired.open(t.loop.now()));
    const refreshed = latch<number>();
    t.loop.timer(0, () => {
      refreshed.open(t.loop.now());
      assert.equal(timer.refresh(), timer);
    });
    const [firedAt, refreshedAt] = await Promise.all([fired.promise, refreshed.promise]);
    assert.ok(firedAt < refreshedAt || firedAt >= refreshedAt + 30);
  });

  it('refresh restarts a timer that has fired, also from its own callback', async (t) => {
    let calls = 0;
    const timer = t.loop.timer(1, () => ++calls < 3 && timer.refresh());
    await t.until(() => calls === 3);
    timer.refresh();
    await t.until(() => calls === 4);
  });

  it('a timer that refreshes itself with no delay does not starve sockets', async (t) => {
    const [client, server] = await t.tcp();
    const timer = t.loop.timer(0, () => timer.refresh());
    const [count] = await Promise.all([server.read(Buffer.alloc(1)), client.write('x')]);
    assert.equal(count, 1);
  });

  it('what a timer writes is sent without another event', async (t) => {
    const [client, server] = await t.tcp();
    t.loop.timer(2, () => void client.write('x'));
    assert.equal(await server.read(Buffer.alloc(1)), 1);
  });
});
