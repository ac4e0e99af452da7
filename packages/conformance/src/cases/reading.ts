import assert from 'node:assert/strict';
import { latch, refusesArgument, rejectsWith, track } from '../toolkit/assertions.js';
import { assertWholePattern, KIB, MIB, pattern } from '../toolkit/bytes.js';
import { assertIdle } from '../toolkit/host.js';
import { assertCarries, assertRest, congest, sendAll } from '../toolkit/situations.js';
import { readExactly, readers, readToEnd } from '../toolkit/styles.js';
import { streamSuite } from '../toolkit/suite.js';

export const reading = streamSuite('reading', (it) => {
  it('a read waits until bytes come', async (t) => {
    const [client, server] = await t.tcp();
    const buffer = Buffer.alloc(16);
    const read = track(server.read(buffer));
    await t.quiet();
    assert.equal(read.settled, false);
    await client.write('x');
    assert.equal(buffer.toString('utf8', 0, await read.promise), 'x');
  });

  it('the end of the stream is reported again to every style', async (t) => {
    const [client, server] = await t.tcp();
    await client.shutdown();
    for (const reader of Object.values(readers)) assert.equal((await readToEnd(t, server, reader)).length, 0);
    assert.equal(await server.receive(() => {}), 'end');
  });

  it('a one-byte buffer leaves the rest for the next read', async (t) => {
    const [client, server] = await t.tcp();
    const bytes = Buffer.alloc(300);
    void sendAll(client, pattern(300));
    for (let offset = 0; offset < 300; offset++) assert.equal(await server.read(bytes.subarray(offset, offset + 1)), 1);
    assertWholePattern(bytes, 300);
  });

  it('a read into part of a buffer touches only that part', async (t) => {
    const [client, server] = await t.tcp();
    const whole = Buffer.alloc(12, '.');
    const [count] = await Promise.all([server.read(whole.subarray(4, 8)), client.write('abcdefgh')]);
    assert.equal(whole.toString(), `....${'abcd'.slice(0, count)}`.padEnd(12, '.'));
  });

  it('plain and shared Uint8Arrays can be read into', async (t) => {
    const [client, server] = await t.tcp();
    for (const buffer of [new Uint8Array(1), new Uint8Array(new SharedArrayBuffer(1))]) {
      await Promise.all([server.read(buffer), client.write('x')]);
      assert.equal(buffer[0], 0x78);
    }
  });

  it('an empty buffer is refused', async (t) => {
    const [client, server] = await t.tcp();
    await refusesArgument(() => server.read(Buffer.alloc(0)));
    await refusesArgument(() => server.tryRead(Buffer.alloc(0)));
    await assertCarries(client, server);
  });

  it('a second read rejects with EBUSY and leaves the first alone', async (t) => {
    const [client, server] = await t.tcp();
    const first = readExactly(server, 2);
    await rejectsWith(server.read(Buffer.alloc(1)), 'EBUSY');
    await rejectsWith(readToEnd(t, server, readers.receive), 'EBUSY');
    await rejectsWith(readToEnd(t, server, readers.iteration), 'EBUSY');
    await client.write('ok');
    assert.equal((await first).toString(), 'ok');
  });

  it('a read during receive rejects with EBUSY', async (t) => {
    const [client, server] = await t.tcp();
    const received = readToEnd(t, server, readers.receive);
    await rejectsWith(server.read(Buffer.alloc(1)), 'EBUSY');
    await sendAll(client, 'all of it');
    assert.equal((await received).toString(), 'all of it');
  });

  it('tryRead gives null while nothing has come', async (t) => {
    const [client, server] = await t.tcp();
    assert.equal(server.tryRead(Buffer.alloc(1)), null);
    await assertCarries(client, server);
    assert.equal(server.tryRead(Buffer.alloc(1)), null);
  });

  it('polling with tryRead alone finds the bytes', async (t) => {
    const [client, server] = await t.tcp();
    await assertCarries(client, server);
    void client.write('x');
    const buffer = Buffer.alloc(1);
    await t.until(() => server.tryRead(buffer) === 1);
    assert.equal(buffer.toString(), 'x');
  });

  it('chunks are Buffers that stay as they were delivered', async (t) => {
    const [client, server] = await t.tcp();
    const chunks: Buffer[] = [];
    const receiving = server.receive((chunk) => chunks.push(chunk) && server.write('.'));
    for (let offset = 0; offset < 200_000; offset += 1000) {
      await Promise.all([client.write(pattern(1000, offset)), client.read(Buffer.alloc(KIB))]);
    }
    await Promise.all([client.shutdown(), receiving]);
    assert.ok(chunks.every((chunk) => Buffer.isBuffer(chunk) && chunk.length > 0));
    assertWholePattern(Buffer.concat(chunks), 200_000);
  });

  it("no chunk is delivered while the handler's promise is pending", async (t) => {
    const [client, server] = await t.tcp();
    const release = latch();
    const chunks: Buffer[] = [];
    const receiving = track(server.receive((chunk) => chunks.push(chunk) && release.promise));
    await client.write('a');
    await t.until(() => chunks.length > 0);
    await sendAll(client, 'bc');
    await t.quiet();
    assert.deepEqual([chunks.length, receiving.settled], [1, false]);
    release.open();
    assert.equal(await receiving.promise, 'end');
    assert.equal(Buffer.concat(chunks).toString(), 'abc');
  });

  it('a pending handler slows the peer, and loses nothing', async (t) => {
    const [client, server] = await t.narrowTcp();
    const release = latch();
    const chunks: Buffer[] = [];
    const receiving = server.receive((chunk) => chunks.push(chunk) && release.promise);
    const { write, length } = await congest(t, [client, server]);
    await assertIdle(t);
    assert.equal(write.settled, false, 'Writes keep resolving although the handler is pending');
    assert.ok(server.bytesRead <= 4 * MIB, `Read ${server.bytesRead} bytes ahead`);
    release.open();
    await Promise.all([client.shutdown(), receiving]);
    assertWholePattern(Buffer.concat(chunks), length);
  });

  it('a socket that has stopped reading slows the peer', async (t) => {
    const [client, server] = await t.narrowTcp();
    await assertCarries(client, server);
    const { write } = await congest(t, [client, server]);
    await assertIdle(t);
    assert.equal(write.settled, false);
  });

  for (const [how, fail] of Object.entries({
    throws: (error: Error) => assert.fail(error),
    rejects: (error: Error) => Promise.reject(error),
  })) {
    it(`a handler that ${how} rejects receive, and the stream goes on after its chunk`, async (t) => {
      const [client, server] = await t.tcp();
      const error = new Error('from the handler');
      void client.write('a');
      const receiving = server.receive(() => fail(error));
      await assert.rejects(receiving, (thrown) => thrown === error);
      await assertCarries(client, server);
    });
  }

  it('a handler may close its socket, and is not called again', async (t) => {
    const { reader } = await congest(t);
    let calls = 0;
    const outcome = await reader.receive(() => {
      calls++;
      void reader.close();
    });
    await t.quiet();
    assert.deepEqual([outcome, calls], ['closed', 1]);
  });

  it("a handler may return its socket's close", async (t) => {
    const [client, server] = await t.tcp();
    void client.write('x');
    assert.equal(await server.receive(() => server.close()), 'closed');
    await assertRest(t, client, '');
  });

  it('a handler may close the loop', async (t) => {
    const listener = await t.listen();
    const loop = t.newLoop();
    const [client, server] = await Promise.all([loop.connect(listener.address), listener.accept()]);
    const closed = latch<Promise<void>>();
    void server.write('x');
    assert.equal(await client.receive(() => closed.open(loop.close())), 'closed');
    await closed.promise;
    await assertRest(t, server, '');
  });

  it('a handler may stop its receive and read on in another style, at once', async (t) => {
    for (const reader of Object.values(readers)) {
      const [client, server] = await t.tcp();
      const switched = new AbortController();
      const rest = latch<Promise<Buffer[]>>();
      const switchStyle = (head: Buffer) => {
        switched.abort();
        rest.open(Promise.all([head, readToEnd(t, server, reader)]));
      };
      const receiving = rejectsWith(server.receive(switchStyle, { signal: switched.signal }), 'ABORT_ERR');
      await t.loop.sleep(1);
      const [chunks] = await Promise.all([rest.promise, receiving, sendAll(client, pattern(300 * KIB))]);
      assertWholePattern(Buffer.concat(await chunks), 300 * KIB);
    }
  });

  it('a handler that closes other sockets stops their chunks of the same batch', async (t) => {
    const pairs = [await t.tcp(), await t.tcp(), await t.tcp()];
    let calls = 0;
    const closeAll = () => {
      calls++;
      for (const [, server] of pairs) void server.close();
    };
    const receives = pairs.map(([, server]) => server.receive(closeAll));
    await t.quiet();
    for (const [client] of pairs) void client.write('x');
    assert.deepEqual([await Promise.all(receives), calls], [['closed', 'closed', 'closed'], 1]);
  });

  it('handlers of several sockets may wait for writes to the same socket', async (t) => {
    const [hub, listener] = await t.narrowTcp();
    const relay = async () => {
      const [client, server] = await t.tcp();
      await Promise.all([server.receive((chunk) => hub.write(chunk)), sendAll(client, pattern(MIB))]);
    };
    const relaying = Promise.all([relay(), relay(), relay()]).then(() => hub.shutdown());
    const [bytes] = await Promise.all([readToEnd(t, listener), relaying]);
    assert.equal(bytes.length, 3 * MIB);
  });

  it('leaving an iterator early keeps the socket open and the rest in place', async (t) => {
    const [client, server] = await t.tcp();
    void sendAll(client, pattern(MIB));
    const chunks: Buffer[] = [];
    for await (const chunk of server) {
      chunks.push(chunk);
      await t.quiet();
      break;
    }
    assertWholePattern(Buffer.concat([...chunks, await readToEnd(t, server)]), MIB);
    await assertCarries(server, client);
  });

  it('an iterator ends normally on a local close', async (t) => {
    const [, server] = await t.tcp();
    const [bytes] = await Promise.all([readToEnd(t, server, readers.iteration), server.close()]);
    assert.equal(bytes.length, 0);
  });

  it('an iterator ends normally when its own body closes the socket', async (t) => {
    const [client, server] = await t.tcp();
    void client.write('x');
    let chunks = 0;
    for await (const _ of server) {
      chunks++;
      await server.close();
    }
    assert.equal(chunks, 1);
  });

  it('unread bytes come first, latest first, to every style', async (t) => {
    for (const reader of Object.values(readers)) {
      const [client, server] = await t.tcp();
      await sendAll(client, 'three');
      server.unread(Buffer.from('two '));
      server.unread(Buffer.from('one '));
      assert.equal((await readToEnd(t, server, reader)).toString(), 'one two three');
    }
  });

  it('unread keeps a copy', async (t) => {
    const [, server] = await t.tcp();
    const bytes = Buffer.from('kept');
    server.unread(bytes);
    bytes.fill(0);
    assert.equal((await readExactly(server, 4)).toString(), 'kept');
  });

  it('unread wakes a read that is waiting', async (t) => {
    const [, server] = await t.tcp();
    const read = readExactly(server, 4);
    await t.quiet();
    server.unread(Buffer.from('back'));
    assert.equal((await read).toString(), 'back');
  });

  it('unread works after the end of the stream, and unreading nothing is no end', async (t) => {
    const [client, server] = await t.tcp();
    server.unread(Buffer.alloc(0));
    void sendAll(client, 'again');
    server.unread(await readToEnd(t, server));
    await assertRest(t, server, 'again');
  });

  it('a handler that unreads until it has a whole message gets it', async (t) => {
    const [client, server] = await t.tcp();
    const whole = latch<Buffer>();
    const gather = (chunk: Buffer) => {
      if (chunk.length >= MIB) return whole.open(chunk);
      server.unread(chunk);
      return t.loop.sleep(1);
    };
    await Promise.all([server.receive(gather), sendAll(client, pattern(MIB))]);
    assertWholePattern(await whole.promise, MIB);
  });

  it('a handler may unread part of its chunk', async (t) => {
    const [client, server] = await t.tcp();
    void sendAll(client, pattern(2000));
    const firsts: number[] = [];
    await server.receive((chunk) => {
      firsts.push(chunk[0] as number);
      server.unread(chunk.subarray(1));
    });
    assertWholePattern(Buffer.from(firsts), 2000);
  });
});
