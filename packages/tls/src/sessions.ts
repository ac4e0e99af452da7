// Resuming a session skips all checks of the server, so a session must never be offered under another name, nor
// turn a peer that was let in despite a fault into a trusted one. Not every release of Node sees to that. So what
// `getSession` gives starts with a line that says who made the session, for which name and trust, and with what verdict.
import { createHash } from 'node:crypto';
import type { ClientSettings } from './settings.js';
import type { TlsEngineName } from './types.js';

const MARK = 'anyloop session ';

/** A session, and what was known when it was made. */
export interface SavedSession {
  engine: TlsEngineName;
  /** What `scopeOf` gave. */
  scope: string;
  authorizationError?: string | undefined;
  bytes: Buffer;
}

/** A digest of the server's name, whom the client trusts, and who it says it is. */
export function scopeOf({ name, options: { ca, crl, cert, pfx } }: ClientSettings): string {
  const hash = createHash('sha256');
  for (const group of [name, ca, crl, cert, pfx]) {
    for (const item of [group || []].flat()) hash.update(typeof item === 'object' && 'buf' in item ? item.buf : item);
    hash.update('\0');
  }
  return hash.digest('base64');
}

/** The form in which programs keep a session. */
export function packSession({ bytes, ...label }: SavedSession): Buffer<ArrayBuffer> {
  return Buffer.concat([Buffer.from(`${MARK}${JSON.stringify(label)}\n`), bytes]);
}

/** `undefined` for anything that `packSession` did not make. */
export function unpackSession(packed: Uint8Array): SavedSession | undefined {
  const whole = Buffer.from(packed);
  const end = whole.indexOf('\n');
  if (end < 0 || whole.toString('latin1', 0, MARK.length) !== MARK) return undefined;
  try {
    return { ...JSON.parse(whole.toString('utf8', MARK.length, end)), bytes: whole.subarray(end + 1) };
  } catch {
    return undefined;
  }
}

/** The session that `engine` may offer. Without one, the handshake is a full one. */
export function sessionFor(settings: ClientSettings, engine: TlsEngineName): Buffer | undefined {
  const { session, options } = settings;
  if (session?.engine !== engine || session.scope !== scopeOf(settings)) return undefined;
  return session.authorizationError && options.rejectUnauthorized !== false ? undefined : session.bytes;
}
