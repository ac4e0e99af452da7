// node:tls builds each context, and the addon borrows it. So keys, trust, revocation lists, ciphers and versions are
// read by Node's own code, with its defaults, its flags and its errors.
import { createHash } from 'node:crypto';
import tls, { type SecureContext, type SecureContextOptions, type TlsOptions } from 'node:tls';
import { tlsError } from '../engine.js';
import { Recent } from '../recent.js';
import { hostDefaults } from '../settings.js';
import { addon, type ContextId, type ContextPointer } from './addon.js';

/** The options that `tls.connect` and `tls.createServer` both give to `tls.createSecureContext`. */
export const CONTEXT_OPTIONS = new Set<keyof SecureContextOptions>([
  'ca',
  'cert',
  'ciphers',
  'crl',
  'dhparam',
  'ecdhCurve',
  'honorCipherOrder',
  'key',
  'maxVersion',
  'minVersion',
  'passphrase',
  'pfx',
  'secureOptions',
  'secureProtocol',
  'sessionIdContext',
  'sessionTimeout',
  'sigalgs',
  'ticketKeys',
]);

type Handle = { _external?: ContextPointer };

/** Whoever has a connection keeps this, because Node's callbacks for tickets use the handle. */
export interface Context {
  readonly id: ContextId;
  readonly handle: Handle;
}

/** Parsing a key takes longer than a handshake, and resuming a session needs the same ticket keys. */
const contexts = new Recent<Context>(({ id }) => id < 0 || addon.closeContext(id));

let checkedMaker: unknown;

/** A replacement may give out one context twice, or change its mind about trust without our cache knowing. */
export function isContextMakerReplaced(): boolean {
  const maker = tls.createSecureContext;
  if (maker !== checkedMaker && String(maker).includes('configSecureContext(')) checkedMaker = maker;
  return maker !== checkedMaker;
}

/** The pointer inside what an `SNICallback` gave. As node:tls does, it takes a `SecureContext` or its handle. */
export function pointerOf(given: SecureContext, own: Context): ContextPointer {
  const handle: Handle = given.context ?? given;
  const pointer = handle instanceof own.handle.constructor ? (handle as Handle)._external : undefined;
  if (!pointer) throw tlsError('ERR_TLS_INVALID_CONTEXT', 'SNICallback must give a SecureContext');
  return pointer;
}

/** `purpose` tells apart the users of equal options that must not resume each other's sessions. */
function contextFor(options: SecureContextOptions, purpose: unknown): Context {
  return contexts.get([options, purpose, hostDefaults(options)], () => {
    const handle: Handle = tls.createSecureContext({ ...options }).context;
    const pointer = handle._external;
    return { id: pointer ? addon.adoptContext(pointer) : -1, handle };
  });
}

/** The context that `tls.connect` would make. Its id is -1 if this Node keeps it private, and is good only for now. */
export function clientContext(options: SecureContextOptions): Context {
  const chosen: Record<string, unknown> = {};
  for (const name of Object.keys(options) as (keyof SecureContextOptions)[]) {
    if (CONTEXT_OPTIONS.has(name) || name === 'allowPartialTrustChain') chosen[name] = options[name];
  }
  return contextFor(chosen, 'client');
}

let usualSessionIdContext: string | undefined;

/** The same for `tls.createServer`, which drops empty values and has two defaults of its own. */
export function serverContext(options: TlsOptions): Context {
  usualSessionIdContext ??= createHash('sha1').update(process.argv.join(' ')).digest('hex').slice(0, 32);
  const chosen: Record<string, unknown> = { sessionIdContext: usualSessionIdContext };
  for (const name of Object.keys(options) as (keyof SecureContextOptions)[]) {
    const isKept = options[name] || name === 'sigalgs' || name === 'ecdhCurve';
    if (isKept && CONTEXT_OPTIONS.has(name)) chosen[name] = options[name];
  }
  chosen.honorCipherOrder = options.honorCipherOrder === undefined || Boolean(options.honorCipherOrder);
  return contextFor(chosen, [options.requestCert, options.rejectUnauthorized, Boolean(options.SNICallback)]);
}
