import type { Http2Session } from 'node:http2';
import { isIP, Server } from 'node:net';
import { argumentError, type Listener, nextTick, type ServeOptions } from '@anyloop/core';
import { ListenerHandle, missingInternal, type NodeServer } from '@anyloop/node-net';
import { type Attachment, isBlocked, standInWithStreams } from './attach-streams.js';

const afterTick = () => new Promise<void>((resolve) => nextTick(resolve));

/** Makes the listener the server's handle, so that the server and its sockets are Node's own in all else. */
function standInAsHandle(listener: Listener, server: NodeServer): Attachment {
  const handle = new ListenerHandle(server, listener, { isShared: true });
  const { address } = listener;
  if ('path' in address) server._listen2(address.path, -1, -1);
  else server._listen2(address.host, address.port, isIP(address.host));
  // Node 20 does not look at `blockList` itself.
  const { onconnection } = handle;
  handle.onconnection = (status, accepted) => {
    if (accepted && isBlocked(server, accepted.link?.socket)) accepted.close();
    else onconnection.call(handle, status, accepted);
  };
  return {
    isOpen: () => server._handle === handle,
    serve: (options) => handle.serve(options),
    closeServer() {
      if (server._handle !== handle) return;
      server._handle = null;
      server.close();
    },
  };
}

/**
 * Feeds `listener`'s connections to a node:net, tls, http, https or http2 server, in place of `server.listen()`.
 * Closing either closes both. Resolves once they are closed and the connections have ended.
 */
export async function attach(listener: Listener, server: Server, options: ServeOptions = {}): Promise<void> {
  if (typeof listener?.serve !== 'function') {
    throw argumentError('ERR_INVALID_ARG_TYPE', 'listener', 'an anyloop Listener', listener);
  }
  if (!(server instanceof Server)) {
    throw argumentError('ERR_INVALID_ARG_TYPE', 'server', 'a net.Server, such as http.createServer(app) gives', server);
  }
  if (server.listening) {
    const error = new Error('The server is listening already. Make one server for each listener');
    throw Object.assign(error, { code: 'ERR_SERVER_ALREADY_LISTEN' });
  }

  const attachment = (missingInternal ? standInWithStreams : standInAsHandle)(listener, server as NodeServer);
  const sessions = new Set<Http2Session>();
  const trackSession = (session: Http2Session) => {
    sessions.add(session);
    session.once('close', () => sessions.delete(session));
    if (!server.listening) nextTick(() => session.close());
  };
  void listener.closed.then(() => {
    attachment.closeServer();
    for (const session of sessions) session.close();
  });
  server.on('session', trackSession);
  try {
    // 'listening' starts node:http's header and request timeouts, so it has to come before the first connection.
    await afterTick();
    await (attachment.isOpen() ? attachment.serve(options) : listener.closed);
  } finally {
    server.off('session', trackSession);
    attachment.closeServer();
    // That is when the server emits 'close'.
    await afterTick();
  }
}
