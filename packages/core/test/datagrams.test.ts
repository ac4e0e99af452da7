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

  test.each([
    ['ENAMETOOLONG', 'x'.repeat(200)],
    ['EPROTOTYPE', 'stream'],
    ['ENOTDIR', 'file/x'],
    ['ELOOP', 'loop'],
  ])('an answer that fails with %s is not printed', async (code, name) => {
    const printed = vi.spyOn(console, 'error').mockImplementation(() => {});
    onTestFinished(() => printed.mockRestore());
    const [folder, loop] = [newFolder(), newLoop()];
    await loop.listen({ path: join(folder, 'stream') });
    writeFileSync(join(folder, 'file'), '');
    symlinkSync('loop', join(folder, 'loop'));
    const server = await loop.bind({ path: join(folder, 'server') });
    const answer = new Promise((resolve) => {
      void server.receive((data) => {
        const sending = server.send(data, { path: join(folder, name) });
        resolve(sending);
        return sending;
      });
    });
    void server.send('?', server.address);
    await expect(answer).rejects.toMatchObject({ code });
    await new Promise(setImmediate);
    expect(printed).not.toHaveBeenCalled();
  });
});
