import { X509Certificate } from 'node:crypto';
import type { CipherNameAndProtocol, DetailedPeerCertificate } from 'node:tls';
import { argumentError } from '@anyloop/core';
import { tlsError } from '../engine.js';
import { Recent } from '../recent.js';
import type { HandshakeFacts } from '../types.js';
import { addon, type ConnectionId, NO_BYTES } from './addon.js';

/** Parsing a certificate again would add a third to a client's handshake, and most clients have few servers. */
const parsed = new Recent<X509Certificate>();

/** Gives `certificate` an `issuerCertificate`, which is worked out only for the few callers that look at it. */
function withIssuer<T extends object>(certificate: T, findIssuer: () => T | undefined): T {
  const settle = (value: T | undefined) => {
    Object.defineProperty(certificate, 'issuerCertificate', { value, writable: true });
    return value;
  };
  const lazily = { enumerable: true, configurable: true, get: () => settle(findIssuer()), set: settle };
  return Object.defineProperty(certificate, 'issuerCertificate', lazily);
}

function describe([own, ...issuers]: Buffer[], detailed: boolean): object {
  if (!own) return {};
  const certificate = parsed.get(own, () => new X509Certificate(own));
  const described = certificate.toLegacyObject();
  if (!detailed) return described;
  if (issuers.length > 0) return withIssuer<object>(described, () => describe(issuers, true));
  return certificate.checkIssued(certificate) ? Object.assign(described, { issuerCertificate: described }) : described;
}

function parse([own, ...issuers]: Buffer[]): X509Certificate | undefined {
  return own && withIssuer(new X509Certificate(own), () => parse(issuers));
}

/** Owns a native connection, and answers for it as a `TLSSocket` would: with `null` once it is closed. */
export class NativeConnection implements HandshakeFacts {
  /** Negative once closed, since the addon gives the number to another connection. */
  protected id: ConnectionId = -1;

  close(): void {
    if (this.id >= 0) addon.close(this.id);
    this.id = -1;
  }

  getCipher(): CipherNameAndProtocol {
    return this.#ask(addon.cipher);
  }

  getProtocol(): string | null {
    return this.#ask(addon.protocolVersion);
  }

  getFinished(): Buffer<ArrayBuffer> | undefined {
    return this.#ask((id) => addon.finished(id, false) as Buffer<ArrayBuffer>);
  }

  getPeerFinished(): Buffer<ArrayBuffer> | undefined {
    return this.#ask((id) => addon.finished(id, true) as Buffer<ArrayBuffer>);
  }

  getSession(): Buffer<ArrayBuffer> | undefined {
    return this.#ask((id) => addon.session(id) as Buffer<ArrayBuffer>);
  }

  isSessionReused(): boolean {
    return this.#ask((id) => addon.isSessionReused(id) === 1);
  }

  getPeerCertificate(detailed = false): DetailedPeerCertificate {
    return this.#ask(() => describe(this.#peerChain(), detailed) as DetailedPeerCertificate);
  }

  getPeerX509Certificate(): X509Certificate | undefined {
    return this.id < 0 ? undefined : parse(this.#peerChain());
  }

  exportKeyingMaterial(length: number, label: string, context?: Buffer): Buffer<ArrayBuffer> {
    if (!Number.isInteger(length) || length < 1 || length >= 2 ** 32) {
      throw argumentError('ERR_OUT_OF_RANGE', 'length', 'a positive integer', length);
    }
    if (typeof label !== 'string') throw argumentError('ERR_INVALID_ARG_TYPE', 'label', 'a string', label);
    if (context !== undefined && !ArrayBuffer.isView(context)) {
      throw argumentError('ERR_INVALID_ARG_TYPE', 'context', 'a Buffer', context);
    }
    const bytes = context ? new Uint8Array(context.buffer, context.byteOffset, context.byteLength) : NO_BYTES;
    const material = Buffer.alloc(length);
    if (this.id >= 0 && addon.exportKeyingMaterial(this.id, material, Buffer.from(label), bytes, Boolean(context))) {
      return material;
    }
    throw tlsError('ERR_TLS_INVALID_STATE', 'The connection is closed, or TLS does not allow this label or length');
  }

  /** Node's types leave out the `null`. */
  #ask<T>(question: (id: ConnectionId) => T): T {
    return this.id < 0 ? (null as T) : question(this.id);
  }

  #peerChain(): Buffer[] {
    const chain: Buffer[] = [];
    for (;;) {
      const next = addon.peerCertificate(this.id, chain.length);
      if (!next) return chain;
      chain.push(next);
    }
  }
}
