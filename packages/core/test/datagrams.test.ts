import { mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, relative } from 'node:path';
import { createLoop, type InetAddress } from 'anyloop';
import { describe, expect, onTestFinished, test, vi } from 'vitest';

function newLoop() {
  const loop = createLoop();
  onTestFinished(() => loop.close());
  return loop;
}

test.each([
  ['::1', '0:0:0:0:0:0:0:1'],
  ['::1', '::'],
  ['127.0.0.1', '0.0.0.0'],
])('a socket on %s that is connected to %s takes both spellings of its peer', async (host, spelling) => {
  const loop = newLoop();
  const peer = await loop.bind({ host, port: 0 });
  const { port } = peer.address as InetAddress;
  const socket = await loop.bind({ host, port: 0, remote: { host: spelling, port } });
  await peer.send('?', socket.address);
  const { from } = await socket.read(Buffer.alloc(1));
  for (const to of [from, { host: spelling, port }]) {
    await socket.send('yes', to);
    expect(await peer.read(Buffer.alloc(9))).toMatchObject({ bytes: 3 });
  }
  await expect(socket.send('no', { host: '127.0.0.2', port })).rejects.toMatchObject({ code: 'EISCONN' });
  await expect(socket.send('no', socket.address)).rejects.toMatchObject({ code: 'EISCONN' });
});

describe.runIf(process.platform === 'linux')('Unix datagrams', () => {
  function newFolder(): string {
    const folder = mkdtempSync(join(tmpdir(), 'anyloop-'));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    return folder;
  }

  test('a socket that is connected by a relative path answers its peer', async () => {
    const [folder, loop] = [newFolder(), newLoop()];
    const peer = await loop.bind({ path: join(folder, 'peer') });
    const remote = { path: relative('.', join(folder, 'peer')) };
    await (await loop.bind({ path: join(folder, 'own'), remote })).send('yes', peer.address);
    expect(await peer.read(Buffer.alloc(9))).toMatchObject({ bytes: 3 });
  });

  // Each replaces the file of the client's socket, so that the address which it sent from cannot be answered.
  test.each([
    ['ENOENT', () => {}],
    ['ECONNREFUSED', (path) => writeFileSync(path, '')],
    ['EPROTOTYPE', (path, loop) => loop.listen({ path })],
    ['ELOOP', (path) => symlinkSync('client', path)],
  ])('%s is printed only if it is not about the sender', async (code, replace) => {
    const printed = vi.spyOn(console, 'error').mockImplementation(() => {});
    onTestFinished(() => printed.mockRestore());
    const [folder, loop] = [newFolder(), newLoop()];
    const path = join(folder, 'client');
    const [server, client] = await Promise.all([loop.bind({ path: join(folder, 'server') }), loop.bind({ path })]);
    await Promise.all(['answer', 'forward'].map((text) => client.send(text, server.address)));
    await client.close();
    await replace(path, loop);
    const sends: Promise<void>[] = [];
    void server.receive((data, from) => {
      sends.push(server.send(data, String(data) === 'answer' ? from : { path }));
      return sends.at(-1);
    });
    await vi.waitFor(() => expect(printed).toHaveBeenCalled());
    const [answer, forward] = await Promise.all(sends.map((send) => send.catch((error) => error)));
    expect([answer.code, forward.code]).toEqual([code, code]);
    expect(printed).toHaveBeenCalledOnce();
    expect(printed.mock.calls[0][0]).toBe(forward);
  });
});
