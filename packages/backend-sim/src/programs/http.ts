// What node:http keeps for the whole process, or times in native code, made each program's own.
import http from 'node:http';
import { nextTick } from '@anyloop/core';
import { type Patches, symbolOf } from '@anyloop/node-net';
import { dateOf } from './globals.js';
import { currentProgram, outsidePrograms, type Program } from './program.js';

const PROGRAM = Symbol('anyloop.program');
const HOUR = 3_600_000;

type RequestOptions = { [PROGRAM]?: Program };
type Pool = Record<string, unknown[]>;

interface NodeAgent {
  sockets: Pool;
  freeSockets: Pool;
  requests: Pool;
  totalSocketCount: number;
  _sessionCache?: { list: string[] };
  _evictSession?(name: string): void;
  addRequest(request: unknown, options: RequestOptions, ...rest: unknown[]): void;
  getName(options?: RequestOptions): string;
}

interface Parser {
  /** Called at the first byte of each message. */
  0: (() => void) | null;
  incoming: http.IncomingMessage | null;
}

/** A server's connections. The active ones are in the middle of a request, or have not had one. */
interface ConnectionsList {
  active(): Parser[];
  expired(headersTimeout: number, requestTimeout: number): Parser[];
}

const prefixOf = ({ id }: Program) => `program ${id}:`;

function forgetProgram(agent: NodeAgent, program: Program): void {
  const isOwn = (name: string) => name.startsWith(prefixOf(program));
  for (const pool of [agent.sockets, agent.freeSockets, agent.requests]) {
    for (const name of Object.keys(pool).filter(isOwn)) {
      if (pool !== agent.requests) agent.totalSocketCount -= pool[name]?.length ?? 0;
      delete pool[name];
    }
  }
  for (const name of agent._sessionCache?.list.filter(isOwn) ?? []) agent._evictSession?.(name);
}

/** An agent pools connections and TLS sessions by name, so a name for each program keeps them apart in any agent. */
function patchAgents(patches: Patches): void {
  const prototype = http.Agent.prototype as unknown as NodeAgent;
  const users = new WeakMap<NodeAgent, WeakSet<Program>>();
  patches.replace(prototype, 'addRequest', (addRequest) => {
    return function (this: NodeAgent, request, options, ...rest) {
      const program = currentProgram();
      if (!program || typeof options !== 'object') return addRequest.call(this, request, options, ...rest);
      const known = users.get(this) ?? new WeakSet();
      if (!known.has(program)) program.cleanUps.add(() => forgetProgram(this, program));
      users.set(this, known.add(program));
      return addRequest.call(this, request, { ...options, [PROGRAM]: program }, ...rest);
    };
  });
  patches.replace(prototype, 'getName', (getName) => {
    return function (this: NodeAgent, options) {
      const program = options?.[PROGRAM] ?? currentProgram();
      return (program ? prefixOf(program) : '') + getName.call(this, options);
    };
  });
}

/** Puts the virtual date in place of a real one, which Node takes from a clock that cannot be replaced. */
function withVirtualDate(program: Program, headers: string): string {
  return headers.replace(/(?<=(?:\nDate: |\bdate\0))[^\r\0]+/, (date) => {
    const isReal = Math.abs(Date.parse(date) - outsidePrograms(Date.now)) < HOUR;
    return isReal ? new Date(dateOf(program)).toUTCString() : date;
  });
}

function patchDates(patches: Patches): void {
  type Response = { _header: string; _storeHeader(...args: unknown[]): void };
  patches.replace(http.ServerResponse.prototype as unknown as Response, '_storeHeader', (store) => {
    return function (this: Response, ...args) {
      store.apply(this, args);
      const program = currentProgram();
      if (program) this._header = withVirtualDate(program, this._header);
    };
  });
}

/** HTTP/2 compresses its headers, so there the date decides even how many bytes are sent. */
export function adoptHttp2Stream(program: Program, stream: { respond(...args: unknown[]): number }): void {
  const { respond } = stream;
  stream.respond = (list, ...rest) => {
    const [headers, count] = list as [string, number];
    return respond.call(stream, [withVirtualDate(program, headers), count], ...rest);
  };
}

/** When each parser's request began. */
const beginnings = new WeakMap<Parser, number>();

/** Notes the virtual time at which each request on a server's connection begins. */
export function adoptServerConnection(program: Program, { socket }: { socket?: { parser?: Parser } }): void {
  nextTick(() => {
    const parser = socket?.parser;
    if (!parser) return;
    parser[0] = () => beginnings.set(parser, program.now);
    parser[0]();
  });
}

let connectionsPrototype: ConnectionsList | undefined;

/** Makes `headersTimeout` and `requestTimeout` run on virtual time. */
function patchRequestTimeouts(patches: Patches): void {
  if (!connectionsPrototype) {
    const server = http.createServer();
    server.emit('listening');
    connectionsPrototype = Object.getPrototypeOf(
      Reflect.get(server, symbolOf(server, 'http.server.connections') ?? ''),
    );
    server.close();
  }
  patches.replace(connectionsPrototype as ConnectionsList, 'expired', (expired) => {
    return function (this: ConnectionsList, headersTimeout, requestTimeout) {
      const program = currentProgram();
      if (!program) return expired.call(this, headersTimeout, requestTimeout);
      return this.active().filter((parser) => {
        const age = program.now - (beginnings.get(parser) ?? Infinity);
        const hasHeaders = parser.incoming?.complete === false;
        const limits = hasHeaders ? [requestTimeout] : [headersTimeout, requestTimeout];
        return limits.some((limit) => limit > 0 && age > limit) && beginnings.delete(parser);
      });
    };
  });
}

export function patchHttp(patches: Patches): void {
  patchAgents(patches);
  patchDates(patches);
  patchRequestTimeouts(patches);
}
