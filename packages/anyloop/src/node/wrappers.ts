import type { Socket as NetSocket, Server } from 'node:net';
import type { TLSSocket } from 'node:tls';
import type { SocketStream } from './socket-stream.js';
import type { TlsTransport } from './tls-transport.js';

// node:tls and node:http2 wrap a stream in a socket of their own, which passes on its bytes and nothing else. So
// `request.socket.remoteAddress` would be undefined, and `unref` would do nothing. This module connects the two.

const TRANSPORT = Symbol('anyloop.transport');
type Wrapper = NetSocket & { [TRANSPORT]: SocketStream };

const PROPERTIES = ['remoteAddress', 'remotePort', 'remoteFamily', 'localAddress', 'localPort', 'localFamily'] as const;
const METHODS = ['ref', 'unref', 'setNoDelay', 'setKeepAlive', 'resetAndDestroy'] as const;

const forwarded: PropertyDescriptorMap = {
  address: {
    value(this: Wrapper) {
      return this[TRANSPORT].address();
    },
    writable: true,
    configurable: true,
  },
};
for (const name of PROPERTIES) {
  forwarded[name] = {
    get(this: Wrapper) {
      return this[TRANSPORT][name];
    },
    configurable: true,
  };
}
for (const name of METHODS) {
  forwarded[name] = {
    value(this: Wrapper, ...args: unknown[]) {
      Reflect.apply(this[TRANSPORT][name], this[TRANSPORT], args);
      return this;
    },
    writable: true,
    configurable: true,
  };
}

/** Gives `wrapper` the addresses and socket settings of the stream under it. */
export function connectWrapper<T extends NetSocket>(wrapper: T, transport: SocketStream): T {
  (wrapper as NetSocket as Wrapper)[TRANSPORT] = transport;
  return Object.defineProperties(wrapper, forwarded);
}

/**
 * Gives `transport` to a TLS server, and tells `onOutcome` how its handshake ended, ahead of the server's listeners.
 * The server makes its `TLSSocket` out of sight, and that socket reports to whichever object got the connection. So
 * each connection goes to a view of the server that is its alone, which passes the events on.
 */
export function acceptTls(
  server: Server,
  transport: TlsTransport,
  onOutcome?: (secure: TLSSocket, error?: Error) => void,
): void {
  const conclude = (secure: TLSSocket, error?: Error) => {
    Object.assign(connectWrapper(secure, transport), { server });
    onOutcome?.(secure, error);
  };
  const view: Server = Object.create(server);
  view.emit = (event: string, ...args: unknown[]) => {
    if (event === 'secureConnection') conclude(args[0] as TLSSocket);
    else if (event === 'tlsClientError') conclude(args[1] as TLSSocket, args[0] as Error);
    return server.emit(event, ...args);
  };
  Reflect.apply(server.emit, view, ['connection', transport]);
  transport.leaveEndingToTls();
}
