import type { X509Certificate } from 'node:crypto';
import type { CipherNameAndProtocol, DetailedPeerCertificate } from 'node:tls';
import type { Agreement } from './engine.js';
import { packSession, scopeOf } from './sessions.js';
import type { ClientSettings, Settings } from './settings.js';
import type { HandshakeFacts, TlsDetails, TlsEngineName } from './types.js';

/** `secure.tls`. It keeps the engine out of a program's reach. */
export class Details implements TlsDetails {
  readonly engine: TlsEngineName;
  readonly alpnProtocol: string | false | null;
  readonly servername: string | false | null;
  readonly authorized: boolean;
  /** As in node:tls, whose types call it an `Error`, this is a code or `null`. */
  readonly authorizationError: Error;
  errored: Error | null = null;
  receivedCloseNotify = false;
  readonly #facts: HandshakeFacts;
  readonly #client: ClientSettings | undefined;

  constructor(engine: TlsEngineName, settings: Settings, agreement: Agreement) {
    const { facts } = agreement;
    const inherited = !settings.isServer && facts.isSessionReused() ? settings.session?.authorizationError : undefined;
    this.engine = engine;
    this.alpnProtocol = agreement.alpnProtocol;
    this.servername = agreement.servername;
    this.authorized = agreement.authorized && !inherited;
    this.authorizationError = (agreement.authorizationError ?? inherited ?? null) as unknown as Error;
    this.#facts = facts;
    this.#client = settings.isServer ? undefined : settings;
  }

  getSession(): Buffer<ArrayBuffer> | undefined {
    const bytes = this.#facts.getSession();
    if (!bytes || !this.#client) return bytes;
    const authorizationError = this.authorized ? undefined : String(this.authorizationError || 'UNSPECIFIED');
    return packSession({ engine: this.engine, scope: scopeOf(this.#client), authorizationError, bytes });
  }

  isSessionReused(): boolean {
    return this.#facts.isSessionReused();
  }

  exportKeyingMaterial(length: number, label: string, context: Buffer): Buffer<ArrayBuffer> {
    return this.#facts.exportKeyingMaterial(length, label, context);
  }

  getCipher(): CipherNameAndProtocol {
    return this.#facts.getCipher();
  }

  getProtocol(): string | null {
    return this.#facts.getProtocol();
  }

  getFinished(): Buffer<ArrayBuffer> | undefined {
    return this.#facts.getFinished();
  }

  getPeerFinished(): Buffer<ArrayBuffer> | undefined {
    return this.#facts.getPeerFinished();
  }

  getPeerCertificate(detailed?: boolean): DetailedPeerCertificate {
    return this.#facts.getPeerCertificate(detailed) as DetailedPeerCertificate;
  }

  getPeerX509Certificate(): X509Certificate | undefined {
    return this.#facts.getPeerX509Certificate();
  }
}
