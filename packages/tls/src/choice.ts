import { argumentError, unsupportedError } from '@anyloop/core';
import type { Engine } from './engine.js';
import { openNative } from './native/open.js';
import { NodeEngine } from './node/engine.js';
import { clientSettings, type Settings } from './settings.js';
import type { TlsEngineName } from './types.js';

const VARIABLE = 'ANYLOOP_TLS_ENGINE';

/** An engine, and for node:tls the reason why it is not the native one. */
export interface Choice {
  name: TlsEngineName;
  engine: Engine;
  reason?: string;
}

/** The native engine where it can do all that `settings` ask, and otherwise node:tls. */
export function chooseEngine(settings: Settings): Choice {
  const wanted = process.env[VARIABLE]?.trim().toLowerCase() || 'auto';
  if (!['auto', 'native', 'node'].includes(wanted)) {
    throw argumentError('ERR_INVALID_ARG_VALUE', VARIABLE, "'auto', 'native' or 'node'", process.env[VARIABLE]);
  }
  const native = wanted === 'node' ? `${VARIABLE} asks for node` : openNative(settings);
  if (typeof native !== 'string') return { name: 'native', engine: native };
  if (wanted === 'native') throw unsupportedError('startTls', `${VARIABLE} asks for the native engine, but ${native}`);
  return { name: 'node', engine: new NodeEngine(settings), reason: native };
}

/** What `anyloop doctor` says of TLS. */
export interface TlsProbe {
  /** The engine of a client with the usual options, or `null` if `startTls` throws. */
  engine: TlsEngineName | null;
  reason: string;
}

/** Finds out which engine this host gets, by making one. */
export function probeTls(): TlsProbe {
  try {
    const { name, engine, reason } = chooseEngine(clientSettings({}, 'localhost'));
    engine.close();
    return { engine: name, reason: reason ?? `this Node shares its OpenSSL ${process.versions.openssl} with addons` };
  } catch (error) {
    return { engine: null, reason: (error as Error).message };
  }
}
