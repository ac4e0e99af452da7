// How `attach` works on a runtime whose sockets take no handle of ours, such as Deno and Bun.
import type { BlockList, Server, ServerOpts } from 'node:net';
import { type Listener, nextTick, type ServeOptions, type Socket, throwLater } from '@anyloop/core';
import { toAddressInfo } from '@anyloop/node-net';
import { SocketStream } from './socket-stream.js';

/** A server that listens through a listener. */
export interface Attachment {
  /** Whether the server has not been closed since. */
  isOpen(): boolean;
  /** Resolves once the listener is closed and the connections have ended. */
  serve(options: ServeOptions): Promise<void>;
  /** Closes the server but not the listener, unless the server has been closed already. It may be listening anew. */
  closeServer(): void;
}

/** A server keeps the options that it was made with as properties. */
type AnyServer = Server & ServerOpts & { blockList?: BlockList; closeIdleConnections?(): void };

/** Whether the socket's peer is on the server's block list. */
export function isBlocked({ blockList }: AnyServer, socket: Socket | undefined): boolean {
  const peer = blockList && socket?.remoteAddress;
  return Boolean(peer && 'host' in peer && blockList.check(peer.host, peer.host.includes(':') ? 'ipv6' : 'ipv4'));
}

/** Puts `members` on `object`, and gives the function that takes them off again. */
function override(object: object, members: object): () => void {
  const replaced = Object.getOwnPropertyDescriptors(object);
  Object.defineProperties(object, Object.getOwnPropertyDescriptors(members));
  return () => {
    for (const name of Reflect.ownKeys(members)) {
      const former = Reflect.get(replaced, name) as PropertyDescriptor | undefined;
      if (former) Object.defineProperty(object, name, former);
      else Reflect.deleteProperty(object, name);
    }
  };
}

/** Makes the members of `server` that would look at its own handle answer for `listener`, and feeds it `SocketStream`s. */
export function standInWithStreams(listener: Listener, server: AnyServer): Attachment {
  let isOpen = true;
  let connections = 0;
  const { address } = listener;
  const restore = override(server, {
    listening: true,
    address: () => ('path' in address ? address.path : toAddressInfo(address)),
    close(callback?: () => void) {
      if (callback) server.once('close', callback);
      closeServer();
      void listener.close();
      return server;
    },
    [Symbol.asyncDispose]: () => new Promise((resolve) => server.close(resolve)),
    getConnections(callback: (error: null, count: number) => void) {
      nextTick(() => callback(null, connections));
      return server;
    },
    ref: () => listener.ref() && server,
    unref: () => listener.unref() && server,
  });
  nextTick(() => isOpen && server.emit('listening'));

  function closeServer(): void {
    if (!isOpen) return;
    isOpen = false;
    restore();
    server.closeIdleConnections?.();
    finishIfDrained();
  }

  /** The server's own `close` stops its timers, and emits 'close'. */
  function finishIfDrained(): void {
    if (!isOpen && connections === 0 && !server.listening) server.close();
  }

  async function accept(socket: Socket): Promise<void> {
    const { allowHalfOpen, highWaterMark, pauseOnConnect: paused } = server;
    const stream = Object.assign(new SocketStream({ socket, allowHalfOpen, highWaterMark, paused }), { server });
    if (connections >= (server.maxConnections ?? Infinity) || isBlocked(server, socket)) {
      const { localAddress, localPort, localFamily, remoteAddress, remotePort, remoteFamily } = stream.destroy();
      server.emit('drop', { localAddress, localPort, localFamily, remoteAddress, remotePort, remoteFamily });
      return;
    }
    if (server.keepAlive) stream.setKeepAlive(true, (server.keepAliveInitialDelay ?? 0) * 1000);
    connections++;
    const closed = new Promise((resolve) => stream.on('close', resolve));
    try {
      server.emit('connection', stream);
    } catch (error) {
      throwLater(error);
    }
    await closed;
    connections--;
    finishIfDrained();
  }

  return { isOpen: () => isOpen, serve: (options) => listener.serve(accept, options), closeServer };
}
