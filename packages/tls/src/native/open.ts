// Decides whether the native engine can serve a call. It takes only the options that it implements, with the types that
// it expects. Anything else goes to node:tls, which honours it or says what is wrong with it.
import { isIP } from 'node:net';
import type { Engine } from '../engine.js';
import { sessionFor } from '../sessions.js';
import type { ClientSettings, ServerSettings, Settings } from '../settings.js';
import { addon, type ConnectionId, type ContextId, NO_BYTES, whyUnavailable } from './addon.js';
import { CONTEXT_OPTIONS, clientContext, isContextMakerReplaced, serverContext } from './contexts.js';
import { NativeEngine } from './engine.js';

type Checks = Map<string, (value: unknown) => boolean>;

const anything = () => true;
const isFunction = (value: unknown) => typeof value === 'function';
const isProtocolName = (name: unknown) => typeof name === 'string' && name !== '' && Buffer.byteLength(name) < 256;

const SHARED = {
  ...Object.fromEntries([...CONTEXT_OPTIONS].map((name) => [name, anything])),
  ALPNProtocols: (value: unknown) =>
    value instanceof Uint8Array || (Array.isArray(value) && value.every(isProtocolName)),
  rejectUnauthorized: anything,
  requestCert: anything,
};

const CLIENT: Checks = new Map(
  Object.entries({
    ...SHARED,
    allowPartialTrustChain: anything,
    checkServerIdentity: isFunction,
    host: (value: unknown) => typeof value === 'string',
    minDHSize: (value: unknown) => typeof value === 'number' && value >= 1,
    session: anything,
    servername: (value: unknown) => typeof value === 'string' && !isIP(value),
  }),
);

const SERVER: Checks = new Map(Object.entries({ ...SHARED, SNICallback: isFunction }));

function protocolList(protocols: unknown): Uint8Array {
  if (!Array.isArray(protocols)) return (protocols as Uint8Array | undefined) ?? NO_BYTES;
  return Buffer.concat(protocols.flatMap((name) => [Buffer.of(Buffer.byteLength(name)), Buffer.from(name)]));
}

function openClient(context: ContextId, settings: ClientSettings): ConnectionId {
  const { servername = '', ALPNProtocols } = settings.options;
  const session = sessionFor(settings, 'native') ?? NO_BYTES;
  return addon.openClient(context, Buffer.from(servername), protocolList(ALPNProtocols), session);
}

function openServer(context: ContextId, { options }: ServerSettings): ConnectionId {
  const { ALPNProtocols, requestCert, rejectUnauthorized, SNICallback } = options;
  const protocols = protocolList(ALPNProtocols);
  return addon.openServer(context, protocols, requestCert === true, rejectUnauthorized !== false, Boolean(SNICallback));
}

/** A native engine for `settings`, or the reason why there can be none. Throws node:tls's errors for keys and the like. */
export function openNative(settings: Settings): Engine | string {
  if (whyUnavailable) return whyUnavailable;
  if (!settings.isServer && process.env.NODE_TLS_REJECT_UNAUTHORIZED === '0') {
    return 'it does not implement NODE_TLS_REJECT_UNAUTHORIZED';
  }
  if (isContextMakerReplaced()) return 'tls.createSecureContext has been replaced';
  const checks = settings.isServer ? SERVER : CLIENT;
  const options = settings.options as Record<string, unknown>;
  for (const name in options) {
    if (!checks.get(name)?.(options[name])) return `it does not implement the option "${name}" as it was given`;
  }
  const context = settings.isServer ? serverContext(settings.options) : clientContext(settings.options);
  if (context.id < 0) return 'this Node does not lend its contexts to addons';
  const id = settings.isServer ? openServer(context.id, settings) : openClient(context.id, settings);
  return id < 0 ? 'OpenSSL did not take these options from it' : new NativeEngine(id, context, settings);
}
