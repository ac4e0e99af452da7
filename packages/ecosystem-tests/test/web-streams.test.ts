import { randomBytes } from 'node:crypto';
import { toWebStreams } from 'anyloop/node';
import { describe, expect, test } from 'vitest';
import { BACKENDS, collect, loopOn, tcp, text } from './support/network.js';

describe.each(BACKENDS)('toWebStreams on %s', (backend) => {
  test('echoes, and closes the socket when both sides are done', async () => {
    const [client, server] = await tcp(loopOn(backend));
    const { readable, writable } = toWebStreams(server);
    const data = randomBytes(2_000_000);
    void client.write(data);
    void client.shutdown();
    const [echoed] = await Promise.all([collect(client), readable.pipeTo(writable)]);
    expect(echoed.equals(data)).toBe(true);
    expect(await server.closed).toBeUndefined();
  });

  test("fills a reader's own buffer, up to the end", async () => {
    const [client, server] = await tcp(loopOn(backend));
    const reader = toWebStreams(server).readable.getReader({ mode: 'byob' });
    await client.write('abcde');
    await client.shutdown();
    const read = async () => Buffer.from((await reader.read(new Uint8Array(3))).value ?? []).toString();
    expect([await read(), await read(), await read()]).toEqual(['abc', 'de', '']);
  });

  test("leaves other sockets' chunks whole", async () => {
    const [client, server] = await tcp(loopOn(backend));
    await Promise.all([server.write('kept'), client.write('taken')]);
    const kept = await client[Symbol.asyncIterator]().next();
    await toWebStreams(server).readable.getReader().read();
    expect(`${kept.value}`).toBe('kept');
  });

  test('goes on writing after a waiting read is cancelled', async () => {
    const [client, server] = await tcp(loopOn(backend));
    const { readable, writable } = toWebStreams(server);
    const [reader, writer] = [readable.getReader(), writable.getWriter()];
    const waiting = reader.read();
    await writer.write('before ');
    await reader.cancel();
    await writer.write('after');
    await writer.close();
    expect([(await waiting).done, await text(client), await server.closed]).toEqual([true, 'before after', undefined]);
  });

  test('an abort resets the connection, even behind a blocked write', async () => {
    const loop = loopOn(backend);
    const [client, server] = await tcp(loop);
    const writer = toWebStreams(server).writable.getWriter();
    const blocked = writer.write(new Uint8Array(32 * 1024 * 1024));
    await client.readable();
    await Promise.allSettled([blocked, writer.abort()]);
    await expect(collect(toWebStreams(client).readable)).rejects.toMatchObject({ code: 'ECONNRESET' });
  });
});
