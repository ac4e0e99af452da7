import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { beforeAll, expect, test } from 'vitest';
import { makeCases } from './cases.mjs';
import { fileOf, pki, pkiFile, rootFile } from './setup.js';

const SIDES = ['client', 'server'] as const;

/** What verdicts.mjs prints when `command` runs it. */
async function verdictsOf([command = '', ...args]: string[], names: string[] = [], env = {}) {
  const script = [...args, '--expose-gc', join(import.meta.dirname, 'verdicts.mjs'), pkiFile, ...names];
  const options = { env: { ...process.env, ...env }, maxBuffer: 2 ** 28 };
  return JSON.parse((await promisify(execFile)(command, script, options)).stdout);
}

function expectVerdict(verdict, expected): void {
  if (typeof expected === 'string') expect(verdict).toBe(expected);
  else if (expected instanceof RegExp) expect(verdict).toMatch(expected);
  else if (expected) expect(verdict).toMatchObject({ ...expected, secretsMatch: true });
}

const withoutEngine = (verdict) => (typeof verdict === 'string' ? verdict : { ...verdict, engine: undefined });

/** Defines a test for each case: both engines must judge it as node:tls does under `command`, and as the table says. */
export function compareWithNode(command: string[]): void {
  let verdicts = {};
  beforeAll(async () => {
    verdicts = await verdictsOf(command);
  }, 180_000);

  test.each(makeCases(pki).map((each) => [each.name, each]))('%s', (name, each) => {
    const { 'node:tls': reference, ...engines } = verdicts[name];
    for (const side of SIDES) {
      for (const [player, { [side]: verdict }] of Object.entries(engines)) {
        expectVerdict(verdict, each[side]);
        if (!each.stricter) expect(withoutEngine(verdict), `${player} ${side}`).toEqual(withoutEngine(reference[side]));
        const engine = player === 'node' || each.fallsBack?.includes(side) ? 'node' : 'native';
        if (typeof verdict !== 'string') expect(verdict.engine).toBe(engine);
      }
    }
  });

  const [roots, defaults] = ["Node's own roots", 'the defaults'];
  const unknown = 'UNABLE_TO_VERIFY_LEAF_SIGNATURE';
  const trusted = { authorized: true };
  const distrusting = 'a chain to an unknown root';
  const preload = (name: string, source: string) => ['--require', fileOf(`${name}.cjs`, source)];
  test.each([
    ['NODE_EXTRA_CA_CERTS', [], { NODE_EXTRA_CA_CERTS: rootFile }, roots, trusted],
    ['NODE_EXTRA_CA_CERTS beside ca', [], { NODE_EXTRA_CA_CERTS: rootFile }, distrusting, /^UNABLE_TO_GET/],
    ['--use-openssl-ca', ['--use-openssl-ca'], { SSL_CERT_FILE: rootFile }, roots, trusted],
    ['--use-bundled-ca', ['--use-bundled-ca'], { SSL_CERT_FILE: rootFile }, roots, unknown],
    ['NODE_TLS_REJECT_UNAUTHORIZED', [], { NODE_TLS_REJECT_UNAUTHORIZED: '0' }, roots, { authorized: false }],
    ['--tls-max-v1.2', [], { NODE_OPTIONS: '--tls-max-v1.2' }, defaults, { protocol: 'TLSv1.2' }],
    ['--tls-min-v1.3', ['--tls-min-v1.3'], {}, 'a good certificate, in TLS 1.2', /^ERR_SSL_|^EPROTO$/],
    [
      '--tls-cipher-list',
      ['--tls-cipher-list=TLS_AES_128_GCM_SHA256'],
      {},
      defaults,
      { cipher: 'TLS_AES_128_GCM_SHA256' },
    ],
    [
      'tls.DEFAULT_MAX_VERSION',
      preload('max', "require('tls').DEFAULT_MAX_VERSION = 'TLSv1.2'"),
      {},
      defaults,
      { protocol: 'TLSv1.2' },
    ],
  ])('%s holds for both engines', async (_what, flags, env, name, expected) => {
    const { [name]: players } = await verdictsOf([...command, ...flags], [name], env);
    for (const { client } of Object.values(players)) expectVerdict(client, expected);
  });
}
