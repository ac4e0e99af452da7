import assert from 'node:assert/strict';
import { AsyncLocalStorage } from 'node:async_hooks';
import { once } from 'node:events';
import type { CodedError } from '@anyloop/core';
import { failsWith, refusesArgument, rejectsWith, track } from '../toolkit/assertions.js';
import { LOOPBACK } from '../toolkit/context.js';
import { program } from '../toolkit/guests.js';
import { assertCarries, assertStream, congest } from '../toolkit/situations.js';
import { BARE_STREAM, streamSuite, suite } from '../toolkit/suite.js';

const leaveWithDeadline = program('leave with a deadline running', async (t) => {
  t.loop.deadline(3_600_000);
});

export const deadlines = suite('deadline', (it) => {
  it('one signal limits several steps, never early, and has a TimeoutError as its reason', async (t) => {
    const [client, server] = await t.tcp();
    await client.write('x');
    await server.readable();
    const began = t.loop.now();
    const signal = t.loop.deadline(30);
    await server.readExactly(1, { signal }).catch(() => server.readExactly(1));
    const { cause } = await rejectsWith(server.readExactly(1, { signal }), 'ABORT_ERR');
    assert.ok(t.loop.now() - began >= 30 - 1e-6);
    assert.equal(cause, signal.reason);
    assert.equal(signal.reason.name, 'TimeoutError');
    await assertCarries(client, server);
  });

  it('its listeners run in the context that made it', async (t) => {
    const storage = new AsyncLocalStorage<string>();
    const signal = storage.run('mine', () => t.loop.deadline(1));
    let seen: unknown;
    signal.addEventListener('abort', () => {
      seen = storage.getStore();
    });
    await Promise.all([once(signal, 'abort'), t.quiet()]);
    assert.equal(seen, 'mine');
  });

  it('it holds nothing', { guests: true }, async (t) => {
    t.loop.deadline(3_600_000);
    assert.deepEqual(t.loop.holds(), []);
    await t.spawn(leaveWithDeadline, undefined).finished();
  });

  it('a wrong time and a closed loop are refused', async (t) => {
    for (const ms of [-1, Number.NaN, '5', undefined]) await refusesArgument(() => t.loop.deadline(ms as number));
    assert.equal(t.loop.deadline(Infinity).aborted, false);
    const loop = t.newLoop();
    await loop.close();
    await failsWith(() => loop.deadline(1), 'EBADF');
  });
});

export const readTimeouts = streamSuite('readTimeout', (it) => {
  it('a silent peer is dropped, however much is written to it', async (t) => {
    const [client, server] = await t.tcp();
    const began = t.loop.now();
    server.setOptions({ readTimeout: 40 });
    const reading = track(server.readExactly(1));
    const draining = track(client.receive(() => {}));
    for (; !reading.settled; await t.loop.sleep(2)) void server.write('anyone there?');
    assert.match((await rejectsWith(reading.promise, 'ETIMEDOUT')).message, /readTimeout/);
    assert.ok(t.loop.now() - began >= 40 - 1e-6);
    await rejectsWith(draining.promise, 'ECONNRESET');
  });

  it("a listener's applies to what it accepts, also with no read waiting", BARE_STREAM, async (t) => {
    const listener = await t.listen({ readTimeout: 10 });
    const [, server] = await Promise.all([t.loop.connect(listener.address), listener.accept()]);
    assert.equal(((await server.closed) as CodedError).code, 'ETIMEDOUT');
  });

  it('input starts it again, although nobody reads', async (t) => {
    const [client, server] = await t.tcp();
    server.setOptions({ readTimeout: 300 });
    await t.loop.sleep(30);
    const sentAt = t.loop.now();
    void client.write('x');
    await server.closed;
    // A host so busy that the byte came too late shows nothing.
    assert.ok(t.loop.now() - sentAt >= 300 - 1e-6 || server.bytesRead === 0);
  });

  it('a peer that is held back, or has finished, is not silent', async (t) => {
    const { writer, reader, length } = await congest(t);
    reader.setOptions({ readTimeout: 200 });
    await t.loop.sleep(250);
    await Promise.all([writer.shutdown(), assertStream(t, reader, length)]);
    await t.loop.sleep(250);
    await assertCarries(reader, writer);
  });

  it('0 turns it off, and a wrong time is refused', async (t) => {
    const [client, server] = await t.tcp();
    server.setOptions({ readTimeout: 5 });
    server.setOptions({ readTimeout: 0 });
    await refusesArgument(() => server.setOptions({ readTimeout: -1 }));
    await t.quiet();
    await assertCarries(client, server);
  });
});

export const stacks = suite('error stacks', (it) => {
  it('a failed connect, listen or open shows the function that awaited it', async (t) => {
    const listener = await t.listen();
    const closed = await t.listen();
    await closed.close();
    const attempts: [() => Promise<unknown>, string][] = [
      [() => t.loop.connect(closed.address), 'ECONNREFUSED'],
      [() => t.loop.listen({ host: LOOPBACK, port: listener.address.port }), 'EADDRINUSE'],
      [() => t.loop.open(t.path('missing'), 'r'), 'ENOENT'],
    ];
    for (const [attempt, code] of attempts) {
      async function theCaller(): Promise<void> {
        await attempt();
      }
      const { stack = '', message } = await rejectsWith(theCaller(), code);
      assert.ok(stack.includes(message) && stack.includes('theCaller'), stack);
    }
  });
});
