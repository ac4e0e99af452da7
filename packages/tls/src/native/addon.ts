import { join } from 'node:path';
import type { CipherNameAndProtocol } from 'node:tls';
import { loadAddon } from '@anyloop/native';

/** The ids of native objects. A function that makes one gives -1 if OpenSSL refuses. */
export type ContextId = number;
export type ConnectionId = number;

/** The `_external` of a `SecureContext`'s handle, read just now. */
export type ContextPointer = object;

/** A count of bytes, under `COUNT_MASK`, and the flags that native/connection.h explains. */
export type Status = number;

type StatusName =
  'COUNT_MASK' | 'HAS_OUTPUT' | 'HAS_INPUT' | 'ESTABLISHED' | 'WANTS_CERTIFICATE' | 'BLOCKED' | 'ENDED' | 'FAILED';

/** What native/addon.cc and native/details.cc export. A `0 | 1` answers yes or no. */
export interface Addon extends Readonly<Record<StatusName, number>> {
  readonly version: string;
  /** The `SecureContext` must stay alive as long as any connection that is made from the result. */
  adoptContext(pointer: ContextPointer): ContextId;
  /** Its connections live on. */
  closeContext(context: ContextId): void;
  openClient(context: ContextId, serverName: Uint8Array, protocols: Uint8Array, session: Uint8Array): ConnectionId;
  openServer(
    context: ContextId,
    protocols: Uint8Array,
    verifiesClient: boolean,
    requiresClient: boolean,
    asksCertificate: boolean,
  ): ConnectionId;
  handshake(id: ConnectionId, input: Uint8Array, start: number, length: number): Status;
  putAside(id: ConnectionId, input: Uint8Array, start: number, length: number): void;
  useContext(id: ConnectionId, pointer: ContextPointer): 0 | 1;
  decrypt(id: ConnectionId, input: Uint8Array, start: number, length: number, plaintext: Uint8Array): Status;
  encrypt(id: ConnectionId, plaintext: Uint8Array, start: number, length: number, records: Uint8Array): Status;
  shutdown(id: ConnectionId): Status;
  takeOutput(id: ConnectionId): Buffer;
  close(id: ConnectionId): void;

  /** One of OpenSSL's `X509_V_` numbers: 0 only if the peer has a certificate, and its chain is good. */
  verifyResult(id: ConnectionId): number;
  verifyMessage(result: number): string;
  peerCertificate(id: ConnectionId, depth: number): Buffer | undefined;
  diffieHellmanBits(id: ConnectionId): number;
  protocolVersion(id: ConnectionId): string;
  cipher(id: ConnectionId): CipherNameAndProtocol;
  alpnProtocol(id: ConnectionId): string | false;
  serverName(id: ConnectionId): string | false;
  finished(id: ConnectionId, ofPeer: boolean): Buffer | undefined;
  session(id: ConnectionId): Buffer | undefined;
  isSessionReused(id: ConnectionId): 0 | 1;
  exportKeyingMaterial(
    id: ConnectionId,
    target: Uint8Array,
    label: Uint8Array,
    context: Uint8Array,
    hasContext: boolean,
  ): 0 | 1;
  failure(id: ConnectionId): string | false;
  refusedRenegotiation(id: ConnectionId): 0 | 1;
}

/** The engine borrows contexts from node:tls, so each major release of Node is checked before it is let in. */
const NEWEST_KNOWN_NODE = 26;

/** Flags that node:tls applies to each connection, and that would otherwise be lost. */
const DEBUGGING_FLAGS = /--(trace[-_]tls|tls[-_]keylog)\b/;

function whyHostIsUnknown(): string | undefined {
  const { node, openssl, bun, deno, electron } = process.versions;
  if (bun || deno || electron) return `${bun ? 'Bun' : deno ? 'Deno' : 'Electron'} does not offer OpenSSL to addons`;
  if (!openssl?.startsWith('3.')) return `it needs OpenSSL 3, and this Node has ${openssl ?? 'none'}`;
  if (Number.parseInt(node, 10) > NEWEST_KNOWN_NODE) return `it has been checked only up to Node ${NEWEST_KNOWN_NODE}`;
  const flag = DEBUGGING_FLAGS.exec(`${process.execArgv.join(' ')} ${process.env.NODE_OPTIONS}`);
  return flag ? `it does not implement ${flag[0]}` : undefined;
}

function load(): Addon | string {
  const reason = whyHostIsUnknown();
  if (reason) return reason;
  let found: Addon & { missing?: string };
  try {
    found = loadAddon(join(__dirname, '..'), 'tls');
  } catch (error) {
    return (error as Error).message;
  }
  if (found.missing) return `this Node does not export ${found.missing}`;
  const releaseOf = (version: string) => /^\d+\.\d+\.\d+/.exec(version)?.[0];
  if (releaseOf(found.version) === releaseOf(process.versions.openssl)) return found;
  return `it found OpenSSL ${found.version} in this process, but Node uses ${process.versions.openssl}`;
}

const loaded = load();

/** Why this host cannot have the native engine, if it cannot. */
export const whyUnavailable: string | undefined = typeof loaded === 'string' ? loaded : undefined;

/** Empty if there is a `whyUnavailable`. */
export const addon = (typeof loaded === 'string' ? {} : loaded) as Addon;

/** What the addon takes for "none". */
export const NO_BYTES: Uint8Array = new Uint8Array(0);
