import type { ClientRequest } from 'node:http';
import { Agent as HttpsAgent, type AgentOptions as HttpsAgentOptions, type RequestOptions } from 'node:https';
import type { Duplex } from 'node:stream';
import type { TLSSocket } from 'node:tls';
import type { Loop } from '@anyloop/core';
import type { DialOptions } from './dial.js';
import { SocketStream } from './socket-stream.js';
import { TlsTransport } from './tls/transport.js';
import { connectWrapper } from './wrappers.js';

/** The options of `https.Agent`, and the loop to connect on. */
export interface AgentOptions extends HttpsAgentOptions {
  /** The default loop otherwise. */
  loop?: Loop;
}

/** Marks the options of a request that must be encrypted. */
const SECURE = Symbol('anyloop.secure');
/** Stands for the default port until the request's protocol is known. */
const UNSPECIFIED_PORT = -1;

type ConnectionOptions = RequestOptions & { [SECURE]?: boolean; keepAlive?: boolean; keepAliveInitialDelay?: number };

/** What every agent has, and Node's type declarations leave out. */
interface BaseAgent extends HttpsAgent {
  protocol: string | undefined;
  defaultPort: number;
  addRequest(request: ClientRequest, options: ConnectionOptions): void;
  getName(options: ConnectionOptions): string;
  createConnection(options: ConnectionOptions & { socket?: Duplex }): Duplex;
}
const BaseAgent = HttpsAgent as unknown as new (options?: HttpsAgentOptions) => BaseAgent;

/** An agent for both `http.request` and `https.request` that connects through anyloop. Pooling is Node's own. */
export class Agent extends BaseAgent {
  readonly #loop: Loop | undefined;

  constructor({ loop, ...options }: AgentOptions = {}) {
    super(options);
    this.#loop = loop;
    // An agent that names no protocol may serve both.
    this.protocol = undefined;
    this.defaultPort = UNSPECIFIED_PORT;
  }

  override addRequest(request: ClientRequest, options: ConnectionOptions): void {
    const secure = request.protocol !== 'http:';
    const port = options.port === UNSPECIFIED_PORT ? (secure ? 443 : 80) : options.port;
    super.addRequest(request, { ...options, port, [SECURE]: secure });
  }

  /** Keeps plain and encrypted connections to one port in separate pools. */
  override getName(options: ConnectionOptions = {}): string {
    return `${options[SECURE] ? 'https' : 'http'}:${super.getName(options)}`;
  }

  override createConnection(options: ConnectionOptions): Duplex {
    const transport = new (options[SECURE] ? TlsTransport : SocketStream)({ loop: this.#loop });
    // Wrapped first, so that TLS options that Node refuses leave no connection behind.
    const stream = transport instanceof TlsTransport ? this.#encrypt(transport, options) : transport;
    transport.connect(options as DialOptions);
    if (options.keepAlive) transport.setKeepAlive(true, options.keepAliveInitialDelay);
    if (options.timeout) stream.setTimeout(options.timeout);
    return stream;
  }

  /** Goes through `https.Agent`, which keeps the sessions to resume. */
  #encrypt(transport: TlsTransport, options: ConnectionOptions): TLSSocket {
    const secure = super.createConnection({ ...options, socket: transport }) as TLSSocket;
    transport.leaveEndingToTls();
    return connectWrapper(secure, transport);
  }
}
