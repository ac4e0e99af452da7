import type { Duplex } from 'node:stream';
import { createServer, type Server, type TLSSocket, type TlsOptions } from 'node:tls';
import { Recent } from '../recent.js';
import { hostDefaults } from '../settings.js';

/** The longest that Node's timers wait. `startTls` times the handshake itself, on the loop's clock. */
const NEVER = 2 ** 31 - 1;

/** Parsing a key takes longer than a handshake, and resuming a session needs the same ticket keys. */
const servers = new Recent<Server>();

/** For each `TLSSocket`, the name that its `SNICallback` was asked about. */
export const chosenNames: WeakMap<object, string> = new WeakMap();

type Outcome = (secure: TLSSocket, error?: Error) => void;

const outcomes = new WeakMap<Duplex, Outcome>();

function makeServer(options: TlsOptions): Server {
  const { SNICallback: choose } = options;
  function chooseAndRemember(this: object, ...[name, done]: Parameters<NonNullable<typeof choose>>): void {
    chosenNames.set(this, name);
    choose?.call(this, name, done);
  }
  const remembers = options.requestCert === true && typeof choose === 'function';
  const server = createServer({
    ...options,
    SNICallback: remembers ? chooseAndRemember : choose,
    handshakeTimeout: NEVER,
  });
  // Bun reports to the server itself. There, the transport is one of the socket's own properties.
  const report: Outcome = (secure, error) => {
    for (const { value } of Reflect.ownKeys(secure).map((key) => Reflect.getOwnPropertyDescriptor(secure, key) ?? {})) {
      outcomes.get(value)?.(secure, error);
      outcomes.delete(value);
    }
  };
  return server.on('secureConnection', report).on('tlsClientError', (error, secure) => report(secure, error));
}

/**
 * Runs a server's handshake on `transport`, and tells `onOutcome` how it ended. A `tls.Server` makes its `TLSSocket`
 * out of sight, and that socket reports to whichever object got the connection. So each connection goes to a view of
 * the server that is its alone.
 */
export function accept(options: TlsOptions, transport: Duplex, onOutcome: Outcome): void {
  const server = servers.get([options, hostDefaults(options)], () => makeServer(options));
  outcomes.set(transport, onOutcome);
  const view: Server = Object.create(server);
  view.emit = (event: string, ...args: unknown[]) => {
    if (event === 'secureConnection') onOutcome(args[0] as TLSSocket);
    else if (event === 'tlsClientError') onOutcome(args[1] as TLSSocket, args[0] as Error);
    else return false;
    return true;
  };
  Reflect.apply(server.emit, view, ['connection', transport]);
}
