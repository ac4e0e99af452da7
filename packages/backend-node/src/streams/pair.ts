import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { connect, createServer, type Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/** Node has no `socketpair`, so two sockets meet at a path that nobody else can enter, or on Windows guess. */
export async function connectPair(): Promise<[Socket, Socket]> {
  const directory = process.platform === 'win32' ? undefined : mkdtempSync(join(tmpdir(), 'anyloop-'));
  const path = directory ? join(directory, 'pair') : `\\\\.\\pipe\\anyloop-${randomUUID()}`;
  const server = createServer();
  try {
    await once(server.listen({ path, exclusive: true }), 'listening');
    const client = connect({ path });
    try {
      const [[accepted]] = await Promise.all([once(server, 'connection'), once(client, 'connect')]);
      return [client.unref(), (accepted as Socket).unref()];
    } catch (error) {
      client.destroy();
      throw error;
    }
  } finally {
    server.close();
    if (directory) rmSync(directory, { recursive: true, force: true });
  }
}
