import type { Server } from 'node:net';
import type { TLSSocket } from 'node:tls';
import { connectWrapper } from '../wrappers.js';
import type { TlsTransport } from './transport.js';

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
