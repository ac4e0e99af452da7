import { once } from 'node:events';
import type { Http2Session } from 'node:http2';
import { type BlockList, type Socket as NetSocket, Server, type ServerOpts } from 'node:net';
import { Server as TlsServer } from 'node:tls';
import { argumentError, type Listener, type ServeOptions, type Socket, throwLater } from '@anyloop/core';
import { standInForHandle } from './server-control.js';
import { SocketStream } from './socket-stream.js';
import { acceptTls } from './tls/accept.js';
import { TlsTransport } from './tls/transport.js';
import { connectWrapper } from './wrappers.js';

/** A server keeps the options that it was made with as properties. The HTTP ones can also close idle connections. */
type AnyServer = Server & ServerOpts & { blockList?: BlockList; closeIdleConnections?(): void };

/** One of Node's servers, while a listener feeds it. */
class Attachment {
  open = true;
  connections = 0;
  readonly #server: AnyServer;
  readonly #sessions = new Set<Http2Session>();
  /** The stream that the server is being given. */
  #arriving: SocketStream | undefined;

  constructor(server: AnyServer) {
    this.#server = server;
  }

  readonly accept = async (socket: Socket): Promise<void> => {
    const server = this.#server;
    const { allowHalfOpen, highWaterMark, pauseOnConnect: paused } = server;
    const Transport = server instanceof TlsServer ? TlsTransport : SocketStream;
    const stream = Object.assign(new Transport({ socket, allowHalfOpen, highWaterMark, paused }), { server });
    if (this.#refuses(stream)) return this.#drop(stream);
    if (server.keepAlive) stream.setKeepAlive(true, (server.keepAliveInitialDelay ?? 0) * 1000);
    this.connections++;
    const closed = new Promise((resolve) => stream.on('close', resolve));
    this.#announce(stream);
    await closed;
    this.connections--;
  };

  readonly onSession = (session: Http2Session): void => {
    this.#sessions.add(session);
    session.once('close', () => this.#sessions.delete(session));
    const stream = this.#arriving;
    // Without TLS it is the session that wraps the stream, and only this event shows the wrapper itself.
    if (stream)
      session.prependOnceListener('connect', (_session, wrapper: NetSocket) => connectWrapper(wrapper, stream));
    if (!this.open) process.nextTick(() => session.close());
  };

  /** Lets requests finish, and closes the connections that have none. */
  drain(): void {
    this.open = false;
    this.#server.closeIdleConnections?.();
    for (const session of this.#sessions) session.close();
  }

  #refuses({ remoteAddress, remoteFamily }: SocketStream): boolean {
    const { maxConnections, blockList } = this.#server;
    if (maxConnections && this.connections >= maxConnections) return true;
    return Boolean(remoteAddress && blockList?.check(remoteAddress, remoteFamily === 'IPv6' ? 'ipv6' : 'ipv4'));
  }

  #announce(stream: SocketStream): void {
    try {
      if (stream instanceof TlsTransport) {
        acceptTls(this.#server, stream);
      } else {
        this.#arriving = stream;
        this.#server.emit('connection', stream);
      }
    } catch (error) {
      throwLater(error);
    } finally {
      this.#arriving = undefined;
    }
  }

  #drop(stream: SocketStream): void {
    const { localAddress, localPort, localFamily, remoteAddress, remotePort, remoteFamily } = stream;
    stream.destroy();
    this.#server.emit('drop', { localAddress, localPort, localFamily, remoteAddress, remotePort, remoteFamily });
  }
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

  const attachment = new Attachment(server);
  const detach = standInForHandle(server, listener, attachment);
  server.on('session', attachment.onSession);
  try {
    // As after `listen()`, the event comes late enough for the caller to wait for it. It starts node:http's header and
    // request timeouts, so it has to come before the first connection.
    await undefined;
    server.emit('listening');
    void listener.closed.then(() => attachment.drain());
    await listener.serve(attachment.accept, options);
  } finally {
    server.off('session', attachment.onSession);
    detach();
    // Stops the server's timers, and emits 'close'.
    server.close();
    await once(server, 'close');
  }
}
