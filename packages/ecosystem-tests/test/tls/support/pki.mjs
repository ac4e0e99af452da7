// Makes the authorities, certificates and revocation lists of the TLS tests, good and bad. Each holder is `{ key, cert }`.
import { KeyObject, webcrypto } from 'node:crypto';
import * as x509 from '@peculiar/x509';

x509.cryptoProvider.set(webcrypto);

const DAY = 86_400_000;
const inDays = (days) => new Date(Date.now() + days * DAY);
const ECDSA = { name: 'ECDSA', namedCurve: 'P-256' };
const rsa = (modulusLength) => ({
  name: 'RSASSA-PKCS1-v1_5',
  modulusLength,
  publicExponent: Uint8Array.of(1, 0, 1),
  hash: 'SHA-256',
});
const { serverAuth, clientAuth, emailProtection } = x509.ExtendedKeyUsage;

let serial = 0x1000;

async function issue(name, issuer, details = {}) {
  const { isAuthority = false, pathLength, days = [-1, 30], algorithm = ECDSA, hash = 'SHA-256', purposes } = details;
  const { names = isAuthority ? [] : [name], extensions = [] } = details;
  const keys = await webcrypto.subtle.generateKey(algorithm, true, ['sign', 'verify']);
  const signer = issuer?.keys ?? keys;
  const alternatives = names.map((value) => ({ type: /^[\d.]+$|:/.test(value) ? 'ip' : 'dns', value }));
  const made = await x509.X509CertificateGenerator.create({
    serialNumber: (serial++).toString(16),
    subject: `CN=${name}`,
    issuer: `CN=${issuer?.name ?? name}`,
    notBefore: inDays(days[0]),
    notAfter: inDays(days[1]),
    publicKey: keys.publicKey,
    signingKey: signer.privateKey,
    signingAlgorithm: { ...signer.privateKey.algorithm, hash },
    extensions: [
      new x509.BasicConstraintsExtension(isAuthority, pathLength, true),
      alternatives.length > 0 && new x509.SubjectAlternativeNameExtension(alternatives),
      purposes && new x509.ExtendedKeyUsageExtension(purposes),
      ...extensions,
    ].filter(Boolean),
  });
  return { name, keys, serialNumber: made.serialNumber, cert: `${made.toString('pem')}\n` };
}

async function revocationList(issuer, revoked, days = [-1, 30]) {
  const list = await x509.X509CrlGenerator.create({
    issuer: `CN=${issuer.name}`,
    thisUpdate: inDays(days[0]),
    nextUpdate: inDays(days[1]),
    signingKey: issuer.keys.privateKey,
    signingAlgorithm: { ...ECDSA, hash: 'SHA-256' },
    entries: revoked.map(({ serialNumber }) => ({ serialNumber, revocationDate: inDays(-1), reason: 1 })),
  });
  return x509.PemConverter.encode(list.rawData, 'X509 CRL');
}

/** The options with which the first of `chain` presents itself and the rest. */
function holder(...chain) {
  const key = KeyObject.from(chain[0].keys.privateKey).export({ type: 'pkcs8', format: 'pem' });
  return { key, cert: chain.map(({ cert }) => cert).join('') };
}

/** Everything, as plain data. Servers' certificates are for `localhost` unless their name says otherwise. */
export async function makePki() {
  const authority = (name, issuer, details) => issue(name, issuer, { isAuthority: true, ...details });
  const server = (issuer, details) => issue('localhost', issuer, details);
  const root = await authority('Root');
  const otherRoot = await authority('Other root');
  const impostor = await authority('Root');
  const middle = await authority('Middle', root, { pathLength: 0 });
  const tooDeep = await authority('Too deep', middle);
  const expiredMiddle = await authority('Expired middle', root, { days: [-9, -2] });
  const weakMiddle = await authority('Weak middle', root, { algorithm: rsa(512) });
  const [good, revoked, chained] = [await server(root), await server(root), await server(middle)];
  const [client, revokedClient] = [await issue('alice', root, { purposes: [clientAuth] }), await issue('eve', root)];
  const unknownExtension = new x509.Extension('1.3.6.1.4.1.32473.1', true, Uint8Array.of(5, 0));
  const manyNames = Array.from({ length: 1500 }, (_, index) => `host-${index}.example.test`);
  return {
    root: root.cert,
    otherRoot: otherRoot.cert,
    middle: middle.cert,
    good: holder(good),
    rsa: holder(await server(root, { algorithm: rsa(2048) })),
    chained: holder(chained, middle),
    chainedWithRoot: holder(chained, middle, root),
    chainedWithStranger: holder(chained, otherRoot, middle),
    missingMiddle: holder(chained),
    selfSigned: holder(await server()),
    expired: holder(await server(root, { days: [-9, -2] })),
    notYetValid: holder(await server(root, { days: [2, 9] })),
    underExpiredMiddle: holder(await server(expiredMiddle), expiredMiddle),
    forged: holder(await server(impostor)),
    forgedWithRoot: holder(await server(impostor), impostor),
    issuedByLeaf: holder(await server(client), client),
    tooDeep: holder(await server(tooDeep), tooDeep, middle),
    forClients: holder(await server(root, { purposes: [clientAuth] })),
    forServers: holder(await server(root, { purposes: [serverAuth] })),
    forMail: holder(await server(root, { purposes: [emailProtection] })),
    criticalExtension: holder(await server(root, { extensions: [unknownExtension] })),
    weakKey: holder(await server(root, { algorithm: rsa(768) })),
    underWeakKey: holder(await server(weakMiddle), weakMiddle),
    sha1: holder(await server(root, { hash: 'SHA-1' })),
    wildcard: holder(await issue('wild', root, { names: ['*.example.test'] })),
    addresses: holder(await issue('addresses', root, { names: ['127.0.0.1'] })),
    commonNameOnly: holder(await server(root, { names: [] })),
    commonNameBesideOthers: holder(await server(root, { names: ['other.test'] })),
    other: holder(await issue('other.test', root)),
    huge: holder(await server(root, { names: ['localhost', ...manyNames] })),
    revoked: holder(revoked),
    client: holder(client),
    revokedClient: holder(revokedClient),
    foreignClient: holder(await issue('mallory', otherRoot)),
    crl: await revocationList(root, [revoked, revokedClient]),
    expiredCrl: await revocationList(root, [revoked], [-9, -2]),
    foreignCrl: await revocationList(otherRoot, [revoked]),
    forgedCrl: await revocationList(impostor, [revoked]),
  };
}
