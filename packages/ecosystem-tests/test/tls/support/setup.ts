import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeEach, describe, vi } from 'vitest';
import { makePki } from './pki.mjs';

export const ROOT = join(import.meta.dirname, '../../../../..');

const folder = mkdtempSync(join(tmpdir(), 'anyloop-tls-'));
afterAll(() => rmSync(folder, { recursive: true }));

/** The path of a new file with this content. */
export function fileOf(name: string, content: string): string {
  writeFileSync(join(folder, name), content);
  return join(folder, name);
}

const made = await makePki();
export const identityFile = fileOf('identity.pem', made.good.key + made.good.cert);
const pfx = execFileSync('openssl', ['pkcs12', '-export', '-in', identityFile, '-passout', 'pass:sesame']);

export const pki = { ...made, pfx: pfx.toString('base64') };
export const pkiFile = fileOf('pki.json', JSON.stringify(pki));
export const rootFile = fileOf('root.pem', pki.root);
export const trusting = { ca: pki.root, servername: 'localhost' };
export const serving = { isServer: true, ...pki.good } as const;

/** Set it to run the TLS tests on every backend and runtime, which takes too long for CI. */
export const EVERYWHERE = Boolean(process.env.TLS_EVERYWHERE);

/** Runs a group of tests once with each engine. */
export function withEachEngine(name: string, define: (engine: string) => void): void {
  describe.each(['native', 'node'])(`${name}, with the %s engine`, (engine) => {
    beforeEach(() => {
      vi.stubEnv('ANYLOOP_TLS_ENGINE', engine);
      return () => void vi.unstubAllEnvs();
    });
    define(engine);
  });
}
