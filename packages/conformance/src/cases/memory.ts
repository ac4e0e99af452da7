import assert from 'node:assert/strict';
import { BAD_ARGUMENT, failsWith, rejectsWith, unlessInterrupted } from '../toolkit/assertions.js';
import { assertPattern, assertWholePattern, KIB, pattern } from '../toolkit/bytes.js';
import { assertIdle, collectGarbage, detach } from '../toolkit/host.js';
import { assertRest, congest, sendAll, tooMuch } from '../toolkit/situations.js';
import { readers } from '../toolkit/styles.js';
import { streamSuite } from '../toolkit/suite.js';

const DETACHED = 'ERR_BUFFER_DETACHED';

type Resizable = ArrayBuffer & { resize(length: number): void };

/** Ways to take memory away from a buffer. Each gives a copy of `bytes` and the function that ruins it. */
const sabotages: Record<string, (bytes: Uint8Array) => [victim: Uint8Array, ruin: () => void]> = {
  detached(bytes) {
    const victim = new Uint8Array(bytes);
    return [victim, () => detach(victim)];
  },
  shrunk(bytes) {
    const memory: Resizable = Reflect.construct(ArrayBuffer, [bytes.length, { maxByteLength: bytes.length }]);
    const victim = new Uint8Array(memory, 0, bytes.length);
    victim.set(bytes);
    return [victim, () => memory.resize(1)];
  },
};

export const memory = streamSuite('memory', (it) => {
  for (const [ruined, prepare] of Object.entries(sabotages)) {
    it(`a buffer ${ruined} under a read is a coded error, and no byte is lost`, async (t) => {
      const [client, server] = await t.tcp();
      const [victim, ruin] = prepare(new Uint8Array(64 * KIB));
      const read = rejectsWith(server.read(victim), DETACHED);
      await t.quiet();
      ruin();
      await Promise.all([sendAll(client, 'not lost'), read]);
      await assertRest(t, server, 'not lost');
    });

    it(`a buffer ${ruined} under a blocked write gives a coded error or the right bytes`, async (t) => {
      const { writer, reader, length } = await congest(t);
      const [victim, ruin] = prepare(pattern(tooMuch(t), length));
      const write = unlessInterrupted(
        writer.write(victim).then(() => 'whole'),
        DETACHED,
      );
      const chunks: Buffer[] = [];
      let received = 0;
      const receiving = readers.read(t, reader, (chunk) => {
        if (received <= length && received + chunk.length > length) ruin();
        received += chunk.length;
        chunks.push(chunk);
      });
      const ended = unlessInterrupted(
        receiving.then(() => 'cleanly'),
        'ECONNRESET',
      );
      const outcome = await write;
      void writer.close();
      if ((await ended) || outcome) assertWholePattern(Buffer.concat(chunks), length + tooMuch(t));
      assertPattern(Buffer.concat(chunks));
      await assertIdle(t);
    });

    it(`a buffer ${ruined} in the turn of its write gives a coded error or the right bytes`, async (t) => {
      for (const size of [100, 100 * KIB]) {
        const [client, server] = await t.tcp();
        const [victim, ruin] = prepare(pattern(size));
        const write = unlessInterrupted(
          client.write(victim).then(() => 'whole'),
          DETACHED,
        );
        ruin();
        const chunks: Buffer[] = [];
        const receiving = unlessInterrupted(
          server.receive((chunk) => chunks.push(chunk)),
          'ECONNRESET',
        );
        const outcome = await write;
        await Promise.allSettled([client.close(), receiving]);
        assertWholePattern(Buffer.concat(chunks), outcome ? size : 0);
      }
    });
  }

  it('a buffer that is detached already cannot be read into', async (t) => {
    const [client, server] = await t.tcp();
    const victim = new Uint8Array(16);
    detach(victim);
    await sendAll(client, 'kept');
    await failsWith(() => server.read(victim), DETACHED, ...BAD_ARGUMENT);
    await failsWith(() => server.tryRead(victim), DETACHED, ...BAD_ARGUMENT);
    await assertRest(t, server, 'kept');
  });

  it('a buffer that lies about its length cannot reach beyond its memory', async (t) => {
    const [client, server] = await t.tcp();
    const whole = Buffer.alloc(64, '.');
    const liar = Object.defineProperties(whole.subarray(0, 8), { length: { value: 64 }, byteLength: { value: 64 } });
    await client.write(Buffer.alloc(64, 'x'));
    await Promise.allSettled([server.read(liar)]);
    assert.equal(whole.toString('utf8', 8), '.'.repeat(56));
  });

  it('memory that abandoned reads used is not written to later', async (t) => {
    const peers = [];
    for (let index = 0; index < 16; index++) {
      const [client, server] = await t.tcp();
      await rejectsWith(server.read(new Uint8Array(64 * KIB), { timeout: 1 }), 'ETIMEDOUT');
      if (index % 2) void server.close();
      peers.push(client);
    }
    collectGarbage();
    const canaries = Array.from({ length: 64 }, () => Buffer.alloc(64 * KIB, 0x5a));
    await Promise.allSettled(peers.map((peer) => peer.write(pattern(32 * KIB))));
    await t.quiet();
    const intact = Buffer.alloc(64 * KIB, 0x5a);
    assert.ok(
      canaries.every((canary) => canary.equals(intact)),
      'A canary was overwritten',
    );
  });

  it('operations that nothing else refers to survive garbage collection', async (t) => {
    const listener = await t.listen();
    const reply = t
      .newLoop()
      .connect(listener.address)
      .then((socket) => assertRest(t, socket, 'alive'));
    const server = await listener.accept();
    await t.quiet();
    collectGarbage();
    await Promise.all([sendAll(server, 'alive'), reply]);
  });
});
