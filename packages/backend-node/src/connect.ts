import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { createConnection, createServer, Socket, type SocketConstructorOpts } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { DuplexOptions } from 'node:stream';
import {
  type Address,
  type Channel,
  type Connected,
  type Failure,
  failureOf,
  type InetAddress,
  type StreamSettings,
} from '@anyloop/core';
import { inetAddress, NetChannel } from './channels/net-channel.js';
import type { Dispatcher } from './dispatcher.js';
import { attempt, failureFrom } from './failures.js';
import { asPipeName, isTooLong } from './socket-file.js';

/** `NetChannel` explains the high-water mark. */
const SOCKET_OPTIONS: SocketConstructorOpts & DuplexOptions = { readableHighWaterMark: 1 };

function pathChannel(dispatcher: Dispatcher, socket: Socket): NetChannel {
  const channel = new NetChannel(dispatcher, socket.unref());
  channel.kind = 'path';
  return channel;
}

/** As `Proactor.connect`. */
export function connect(
  dispatcher: Dispatcher,
  address: Address,
  settings: StreamSettings,
  from: InetAddress | undefined,
  done: Connected,
): (() => void) | Failure {
  if ('path' in address && isTooLong(address.path)) return failureOf('ENAMETOOLONG');
  const socket = new Socket(SOCKET_OPTIONS);
  const refused = attempt(() => {
    if ('path' in address) socket.connect({ path: asPipeName(address.path) });
    else socket.connect({ host: address.host, port: address.port, localAddress: from?.host, localPort: from?.port });
  });
  if (refused) return refused;

  const channel = 'path' in address ? pathChannel(dispatcher, socket) : new NetChannel(dispatcher, socket.unref());
  const onError = (error: Error) => dispatcher.port.batch(() => done(failureFrom(error)));
  const onConnect = () => {
    socket.off('error', onError);
    channel.remote = address;
    if ('host' in address) {
      channel.local = inetAddress(socket.localAddress, socket.localPort);
      channel.remote = { host: socket.remoteAddress ?? address.host, port: address.port };
      channel.configure(settings);
    }
    dispatcher.port.batch(() => done(channel));
  };
  socket.once('connect', onConnect).once('error', onError);
  return () => void socket.off('connect', onConnect).off('error', onError).destroy();
}

/** Node has no `socketpair`, so two sockets meet at a path that nobody else can enter, or on Windows guess. */
export async function connectPair(dispatcher: Dispatcher): Promise<[Channel, Channel]> {
  // A private folder keeps others from connecting first. Node's permission model allows sockets where it forbids folders.
  const prefix = process.platform === 'win32' ? '\\\\.\\pipe\\anyloop-' : join(tmpdir(), 'anyloop-');
  const mayMakeFolder = process.platform !== 'win32' && process.permission?.has('fs.write', tmpdir()) !== false;
  const directory = mayMakeFolder ? mkdtempSync(prefix) : undefined;
  const path = directory ? join(directory, 'pair') : prefix + randomUUID();
  const server = createServer();
  let client: Socket | undefined;
  try {
    await once(server.listen({ path, exclusive: true }), 'listening');
    client = createConnection({ path });
    const [[accepted]] = await Promise.all([once(server, 'connection'), once(client, 'connect')]);
    return [pathChannel(dispatcher, client), pathChannel(dispatcher, accepted)];
  } catch (error) {
    client?.destroy();
    throw error;
  } finally {
    server.close();
    if (directory) rmSync(directory, { recursive: true, force: true });
  }
}
