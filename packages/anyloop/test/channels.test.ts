import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { createLoop, probeBackends } from 'anyloop';
import { describe, expect, onTestFinished, test } from 'vitest';

interface Message {
  kind: string;
  resource: unknown;
  error?: Error;
}

function record(name: string): Message[] {
  const messages: Message[] = [];
  const listener = (message: unknown) => messages.push(message as Message);
  subscribe(name, listener);
  onTestFinished(() => void unsubscribe(name, listener));
  return messages;
}

describe.each(probeBackends().filter(({ available }) => available))('on $name', ({ name: backend }) => {
  async function connected() {
    const loop = createLoop({ backend });
    onTestFinished(() => loop.close());
    const listener = await loop.listen({ host: '127.0.0.1', port: 0 });
    const [client, server] = await Promise.all([loop.connect(listener.address), listener.accept()]);
    return { loop, listener, client, server };
  }

  test('every resource is published once as it opens and once as it closes, and no operation is', async () => {
    const channels = [record('anyloop:open'), record('anyloop:close')];
    const { loop, listener, client, server } = await connected();
    await loop.sleep(1);
    const resources = [
      ['listener', listener],
      ['socket', client],
      ['socket', server],
      ['datagram', await loop.bind({ host: '127.0.0.1', port: 0 })],
      ['file', await loop.open(import.meta.filename, 'r')],
      ['watcher', loop.watch(client, { readable: true }, () => {})],
      ['timer', loop.timer(60_000, () => {})],
    ];
    await loop.close();

    for (const messages of channels) {
      const kindsOf = (wanted: unknown) =>
        messages.filter(({ resource }) => resource === wanted).map(({ kind }) => kind);
      expect(resources.map(([, resource]) => kindsOf(resource))).toEqual(resources.map(([kind]) => [kind]));
      expect(messages).toHaveLength(resources.length);
    }
  });

  test('a close carries the error that broke the socket', async () => {
    const closed = record('anyloop:close');
    const { client, server } = await connected();
    const reading = server.read(Buffer.alloc(1));
    client.reset();
    await expect(reading).rejects.toMatchObject({ code: 'ECONNRESET' });
    await server.close().catch(() => {});
    expect(closed.find(({ resource }) => resource === server)?.error).toMatchObject({ code: 'ECONNRESET' });
  });
});
