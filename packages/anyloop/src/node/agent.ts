import http, { type ClientRequest } from 'node:http';
import https, { type AgentOptions as HttpsAgentOptions, type RequestOptions } from 'node:https';
import { Socket as NetSocket, type SocketConnectOpts } from 'node:net';
import type { Duplex } from 'node:stream';
import type { TLSSocket } from 'node:tls';
import { type Loop, unsupportedError } from '@anyloop/core';
import { callerFile, lookupOn, missingInternal, StreamHandle } from '@anyloop/node-net';
import { defaultLoop } from 'anyloop';
import { SocketStream } from './socket-stream.js';
import { connectWrapper } from './wrappers.js';

/** The options of `https.Agent`, and the loop to connect on. */
export interface AgentOptions extends HttpsAgentOptions {
  /** The default loop otherwise. */
  loop?: Loop | undefined;
}

/** Marks the options of a request that must be encrypted. */
const SECURE = Symbol('anyloop.secure');
/** Stands for the default port until the request's protocol is known. */
const UNSPECIFIED_PORT = -1;
/** What a `TLSSocket` that connects by itself emits on the way. */
const DIALING_EVENTS = ['lookup', 'connectionAttempt', 'connectionAttemptFailed', 'connectionAttemptTimeout'];

type ConnectionOptions = RequestOptions & { [SECURE]?: boolean; keepAlive?: boolean; keepAliveInitialDelay?: number };

/** What every agent has, and Node's type declarations leave out. */
interface BaseAgent extends https.Agent {
  protocol: string | undefined;
  defaultPort: number;
  addRequest(request: ClientRequest, options: ConnectionOptions): void;
  getName(options: ConnectionOptions): string;
  createConnection(options: ConnectionOptions & { socket?: Duplex }): Duplex;
}
const BaseAgent = https.Agent as unknown as new (options?: HttpsAgentOptions) => BaseAgent;

/**
 * An agent that names no protocol may serve both. But Node takes a request's protocol from the global agent, and asks
 * without showing the request, so an agent in that place has only the call stack to go by.
 */
function protocolOf(this: Agent): string | undefined {
  if (this !== http.globalAgent && this !== https.globalAgent) return undefined;
  return callerFile(protocolOf, 2) === 'node:https' ? 'https:' : 'http:';
}

/** Node leaves a port out of `Host` only if it is the agent's one default port, and this agent has two. */
function dropPortFromHost(request: ClientRequest, { headers, port }: ConnectionOptions): void {
  const host = request.getHeader('host');
  const isUsers = Object.entries(headers ?? {}).some(([name, value]) => value && name.toLowerCase() === 'host');
  if (isUsers || request.method === 'CONNECT' || typeof host !== 'string' || !host.endsWith(`:${port}`)) return;
  const bare = host.slice(0, host.lastIndexOf(':'));
  // With `Expect`, Node has queued the headers already.
  const inner = request as ClientRequest & { _header: string | null; outputData: { data: string }[] };
  const queued = inner._header?.replace(`\r\nHost: ${host}\r\n`, () => `\r\nHost: ${bare}\r\n`) ?? null;
  inner._header = null;
  request.setHeader('Host', bare);
  inner._header = queued;
  if (queued && inner.outputData[0]) inner.outputData[0].data = queued;
}

/** An agent for both `http.request` and `https.request` that connects through anyloop. Pooling is Node's own. */
export class Agent extends BaseAgent {
  readonly #loop: Loop | undefined;

  constructor({ loop, ...options }: AgentOptions = {}) {
    super(options);
    if (Reflect.get(options, 'proxyEnv')) throw unsupportedError('Agent', "proxyEnv needs one of Node's own agents");
    this.#loop = loop;
    this.defaultPort = UNSPECIFIED_PORT;
    Object.defineProperty(this, 'protocol', { get: protocolOf, set() {} });
  }

  override addRequest(request: ClientRequest, options: ConnectionOptions): void {
    const secure = request.protocol !== 'http:';
    const defaultPort = secure ? 443 : 80;
    if (Number(options.port) === defaultPort && !options.defaultPort) dropPortFromHost(request, options);
    const port = options.port === UNSPECIFIED_PORT ? defaultPort : options.port;
    super.addRequest(request, { ...options, port, [SECURE]: secure });
  }

  /** The two kinds of name differ, which keeps plain and encrypted connections to one port in separate pools. */
  override getName(options: ConnectionOptions = {}): string {
    return options[SECURE] ? super.getName(options) : (http.Agent.prototype as BaseAgent).getName.call(this, options);
  }

  override createConnection(options: ConnectionOptions): Duplex {
    const loop = this.#loop ?? defaultLoop();
    const socket = this.#newSocket(loop, options);
    // Wrapped first, so that TLS options that Node refuses leave no connection behind.
    const stream = options[SECURE] ? this.#encrypt(socket, options) : socket;
    if (options.timeout) stream.setTimeout(options.timeout);
    // Only the loop knows the names of a simulated network.
    const lookup = options.lookup ?? (loop.capabilities.realHost ? undefined : lookupOn(loop));
    (socket as NetSocket).connect({ ...options, lookup } as SocketConnectOpts);
    if (options.keepAlive) socket.setKeepAlive(true, options.keepAliveInitialDelay);
    return stream;
  }

  #newSocket(loop: Loop, options: ConnectionOptions): NetSocket | SocketStream {
    if (missingInternal) return new SocketStream({ loop, autoDestroy: !options[SECURE] });
    const handle = new StreamHandle({ loop, isPath: Boolean(options.path), noDelay: false, isShared: true });
    const own = options[SECURE] ? { onread: undefined, signal: undefined } : undefined;
    return new NetSocket({ ...options, ...own, handle, manualStart: true } as object);
  }

  /** Goes through `https.Agent`, which keeps the sessions to resume. */
  #encrypt(socket: NetSocket | SocketStream, options: ConnectionOptions): TLSSocket {
    // A `TLSSocket` waits for the connection only if it is under way, or has no handle, when it is wrapped.
    Object.assign(socket, { connecting: socket instanceof NetSocket });
    const secure = super.createConnection({ ...options, socket }) as TLSSocket;
    Object.assign(socket, { connecting: false, allowHalfOpen: true });
    if (socket instanceof SocketStream) return connectWrapper(secure, socket);
    for (const name of DIALING_EVENTS) socket.on(name, (...args) => secure.emit(name, ...args));
    return secure;
  }
}
