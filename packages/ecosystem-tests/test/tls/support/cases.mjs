// The handshakes that both engines and node:tls itself must judge alike.
//
// A case has a name, the client's options, the server's, and what is expected of each side that decides: an error's
// code, or some of the facts of a connection that worked. `OK` is any connection that worked.
import { constants, createHash, createPrivateKey } from 'node:crypto';
import { createSecureContext } from 'node:tls';

const OK = {};
const TRUSTED = { authorized: true };
const WRONG_NAME = 'ERR_TLS_CERT_ALTNAME_INVALID';
const TLS12 = { maxVersion: 'TLSv1.2' };
const LAX = { ciphers: 'DEFAULT@SECLEVEL=0' };
const coded = (code) => Object.assign(new Error('refused by the test'), { code });

/** The cases that run in both TLS 1.2 and 1.3. */
function certificateCases(pki) {
  const trusting = { ca: pki.root, servername: 'localhost' };
  const server = (name, identity, client, options) => [name, { ...trusting, ...options }, identity, { client }];
  const demanding = { ...pki.good, requestCert: true, ca: pki.root };
  const client = (name, identity, verdict, options) => [
    `a client with ${name}`,
    { ...trusting, ...identity },
    { ...demanding, ...options },
    { server: verdict },
  ];
  const lenient = { rejectUnauthorized: false };
  const faulty = (authorizationError) => ({ authorized: false, authorizationError });
  const byName = (choose) => ({ ...pki.rsa, SNICallback: choose });
  const foreignChain = { key: pki.foreignClient.key, cert: pki.foreignClient.cert + pki.otherRoot };
  const otherContext = createSecureContext({ ...pki.other, ca: pki.otherRoot });
  return [
    server('a good certificate', pki.good, TRUSTED),
    server('an RSA certificate', pki.rsa, TRUSTED),
    server('a certificate of 36 KB', pki.huge, TRUSTED),
    server('another name', pki.other, WRONG_NAME),
    server('a name in capitals', pki.good, TRUSTED, { servername: 'LOCALHOST' }),
    server('a name given as host', pki.other, TRUSTED, { servername: undefined, host: 'other.test' }),
    server('a servername that overrules host', pki.other, WRONG_NAME, { host: 'other.test' }),
    server('no SNI', pki.other, TRUSTED, { servername: '', host: 'other.test' }),
    server('a wildcard', pki.wildcard, TRUSTED, { servername: 'a.example.test' }),
    server('a wildcard for two labels', pki.wildcard, WRONG_NAME, { servername: 'a.b.example.test' }),
    server('a wildcard for no label', pki.wildcard, WRONG_NAME, { servername: 'example.test' }),
    server('the right address', pki.addresses, TRUSTED, { servername: undefined }),
    server('another address', pki.addresses, WRONG_NAME, { servername: undefined, host: '127.0.0.2' }),
    server('a name for an address', pki.good, WRONG_NAME, { servername: undefined }),
    server('only a common name', pki.commonNameOnly, TRUSTED),
    server('a common name beside other names', pki.commonNameBesideOthers, WRONG_NAME),
    server('an expired certificate', pki.expired, 'CERT_HAS_EXPIRED'),
    server('a certificate from the future', pki.notYetValid, 'CERT_NOT_YET_VALID'),
    server('an expired intermediate', pki.underExpiredMiddle, 'CERT_HAS_EXPIRED'),
    server('a self-signed certificate', pki.selfSigned, 'DEPTH_ZERO_SELF_SIGNED_CERT'),
    server("Node's own roots", pki.good, 'UNABLE_TO_VERIFY_LEAF_SIGNATURE', { ca: undefined }),
    server('an empty list of roots', pki.good, 'UNABLE_TO_VERIFY_LEAF_SIGNATURE', { ca: [] }),
    server('several roots', pki.good, TRUSTED, { ca: [pki.otherRoot, Buffer.from(pki.root)] }),
    server('a chain', pki.chained, { chain: ['localhost', 'Middle', 'Root'], authorized: true }),
    server('a chain with a stranger in it', pki.chainedWithStranger, TRUSTED),
    server('a missing intermediate', pki.missingMiddle, 'UNABLE_TO_VERIFY_LEAF_SIGNATURE'),
    server('a chain to an unknown root', pki.chained, 'UNABLE_TO_GET_ISSUER_CERT_LOCALLY', { ca: pki.otherRoot }),
    server('a chain with its own root', pki.chainedWithRoot, 'SELF_SIGNED_CERT_IN_CHAIN', { ca: pki.otherRoot }),
    server('trust in the intermediate alone', pki.chained, 'UNABLE_TO_GET_ISSUER_CERT', { ca: pki.middle }),
    server('a forged signature', pki.forged, 'CERT_SIGNATURE_FAILURE'),
    server('a forged root', pki.forgedWithRoot, 'CERT_SIGNATURE_FAILURE'),
    server('an issuer that is no authority', pki.issuedByLeaf, 'INVALID_PURPOSE'),
    server('a chain that is too deep', pki.tooDeep, 'PATH_LENGTH_EXCEEDED'),
    server("a client's certificate", pki.forClients, 'INVALID_PURPOSE'),
    server('a certificate for mail', pki.forMail, 'INVALID_PURPOSE'),
    server('an unknown critical extension', pki.criticalExtension, 'UNSPECIFIED'),
    server('a weak key', { ...pki.weakKey, ...LAX }, /^UNSPECIFIED$|^ERR_SSL_/),
    server("an authority's weak key", { ...pki.underWeakKey, ...LAX }, 'UNSPECIFIED'),
    server('a SHA-1 signature', { ...pki.sha1, ...LAX }, 'UNSPECIFIED'),
    server('a revoked certificate', pki.revoked, 'CERT_REVOKED', { crl: pki.crl }),
    server('a certificate that is not revoked', pki.good, TRUSTED, { crl: [pki.foreignCrl, pki.crl] }),
    server('an expired revocation list', pki.good, 'CRL_HAS_EXPIRED', { crl: pki.expiredCrl }),
    server('a forged revocation list', pki.good, 'CRL_SIGNATURE_FAILURE', { crl: pki.forgedCrl }),
    server("another authority's revocation list", pki.good, 'UNABLE_TO_GET_CRL', { crl: pki.foreignCrl }),
    server('a tolerated expiry', pki.expired, faulty('CERT_HAS_EXPIRED'), lenient),
    server('a tolerated name', pki.other, faulty(WRONG_NAME), lenient),
    ...[undefined, null, 0, ''].map((rejectUnauthorized) =>
      server(`rejectUnauthorized: ${JSON.stringify(rejectUnauthorized)}`, pki.expired, 'CERT_HAS_EXPIRED', {
        rejectUnauthorized,
      }),
    ),
    server('an identity check that agrees', pki.other, TRUSTED, { checkServerIdentity() {} }),
    server('an identity check and a bad chain', pki.expired, 'CERT_HAS_EXPIRED', { checkServerIdentity() {} }),
    server('an identity check that refuses', pki.chained, 'localhost under Root', {
      checkServerIdentity: (name, { issuerCertificate }) =>
        coded(`${name} under ${issuerCertificate.issuerCertificate.subject.CN}`),
    }),

    client('a good certificate', pki.client, { authorized: true, chain: ['alice', 'Root'] }),
    client('a chain', pki.chained, TRUSTED),
    client('no certificate', {}, 'ERR_SSL_PEER_DID_NOT_RETURN_A_CERTIFICATE'),
    client('a foreign certificate', pki.foreignClient, 'UNABLE_TO_VERIFY_LEAF_SIGNATURE'),
    client('a self-signed certificate', pki.selfSigned, 'DEPTH_ZERO_SELF_SIGNED_CERT'),
    client('an expired certificate', pki.expired, 'CERT_HAS_EXPIRED'),
    client('a forged certificate', pki.forged, 'CERT_SIGNATURE_FAILURE'),
    client("a server's certificate", pki.forServers, 'INVALID_PURPOSE'),
    client('a revoked certificate', pki.revokedClient, 'CERT_REVOKED', { crl: pki.crl }),
    client('a tolerated lack', {}, faulty('UNABLE_TO_GET_ISSUER_CERT'), lenient),
    client('a tolerated expiry', pki.expired, faulty('CERT_HAS_EXPIRED'), lenient),
    client('rejectUnauthorized: 0', pki.expired, 'CERT_HAS_EXPIRED', { rejectUnauthorized: 0 }),
    client('a certificate that nobody asks for', pki.client, { authorized: false, chain: [] }, { requestCert: false }),
    client("the authority of the name's context", { ...foreignChain, servername: 'other.test' }, TRUSTED, {
      SNICallback: (_name, done) => done(null, otherContext),
    }),
    client('the authority of a context without a certificate', pki.foreignClient, /^UNABLE_TO_VERIFY/, {
      SNICallback: (_name, done) => done(null, createSecureContext({ ca: pki.otherRoot })),
    }),
    client('only the default authority', { ...pki.client, servername: 'other.test' }, /^SELF_SIGNED|^UNABLE_TO/, {
      SNICallback: (_name, done) => done(null, otherContext),
    }),

    [
      'a certificate chosen later by name',
      { ca: pki.root, servername: 'other.test' },
      { ...pki.good, SNICallback: (_name, done) => setTimeout(done, 1, null, otherContext) },
      { client: TRUSTED, server: { servername: 'other.test' } },
    ],
    ['a name without a context', trusting, byName((_name, done) => done(null)), { client: TRUSTED }],
    ['a failing SNICallback', trusting, byName((_name, done) => done(coded('NO_KEY'))), { server: 'NO_KEY' }],
    [
      'only an SNICallback',
      trusting,
      { SNICallback: (_name, done) => done(null, createSecureContext(pki.chained)) },
      { client: TRUSTED },
    ],
  ];
}

function optionCases(pki) {
  const trusting = { ca: pki.root, servername: 'localhost' };
  const both = (name, client, server, expected) => [
    name,
    { ...trusting, ...client },
    { ...pki.good, ...server },
    expected,
  ];
  const agreed = (facts) => ({ client: facts, server: facts });
  const refused = (reason) => ({ server: `ERR_SSL_${reason}` });
  const old = { ...LAX, minVersion: 'TLSv1', maxVersion: 'TLSv1.1' };
  const [aes128, aes256] = ['ECDHE-ECDSA-AES128-GCM-SHA256', 'ECDHE-ECDSA-AES256-GCM-SHA384'];
  const [rising, falling] = [{ ...TLS12, ciphers: `${aes128}:${aes256}` }, { ciphers: `${aes256}:${aes128}` }];
  const finiteField = { ...TLS12, ciphers: 'DHE-RSA-AES128-GCM-SHA256' };
  const locked = createPrivateKey(pki.good.key).export({
    type: 'pkcs8',
    format: 'pem',
    cipher: 'aes-128-cbc',
    passphrase: 'sesame',
  });
  const psk = { psk: createHash('sha256').digest(), identity: 'me' };
  const pskCiphers = { ...TLS12, ciphers: 'PSK+HIGH' };
  return [
    both('the defaults', {}, {}, agreed({ protocol: 'TLSv1.3', alpnProtocol: false })),
    both('TLS 1.1 from a client', old, {}, refused('UNSUPPORTED_PROTOCOL')),
    both('TLS 1.1 from a server', {}, old, { client: 'ERR_SSL_TLSV1_ALERT_PROTOCOL_VERSION' }),
    both('TLS 1.1 where it is allowed', old, old, agreed({ protocol: 'TLSv1.1' })),
    both('minVersion', TLS12, { minVersion: 'TLSv1.3' }, refused('UNSUPPORTED_PROTOCOL')),
    both('a version that does not exist', { minVersion: 'TLSv9' }, {}, { client: 'ERR_TLS_INVALID_PROTOCOL_VERSION' }),
    both('secureProtocol', { secureProtocol: 'TLSv1_2_client_method' }, {}, agreed({ protocol: 'TLSv1.2' })),
    both('secureOptions', {}, { secureOptions: constants.SSL_OP_NO_TLSv1_3 }, agreed({ protocol: 'TLSv1.2' })),
    both(
      'a TLS 1.3 cipher',
      { ciphers: 'TLS_CHACHA20_POLY1305_SHA256' },
      {},
      agreed({ cipher: 'TLS_CHACHA20_POLY1305_SHA256' }),
    ),
    both("the server's order of ciphers", rising, falling, agreed({ cipher: aes256 })),
    both("the client's order of ciphers", rising, { ...falling, honorCipherOrder: false }, agreed({ cipher: aes128 })),
    both('no cipher in common', { ...TLS12, ciphers: aes128 }, { ciphers: aes256 }, refused('NO_SHARED_CIPHER')),
    both('a cipher that encrypts nothing', { ...TLS12, ciphers: 'eNULL@SECLEVEL=0' }, {}, refused('NO_SHARED_CIPHER')),
    both('a cipher without a certificate', ...Array(2).fill({ ...TLS12, ciphers: 'aNULL@SECLEVEL=0' }), {
      client: 'UNABLE_TO_GET_ISSUER_CERT',
    }),
    both('ciphers that do not exist', {}, { ciphers: 'ROT13' }, { server: 'ERR_SSL_NO_CIPHER_MATCH' }),
    both('a second try at a curve', { ecdhCurve: 'X25519:P-384' }, { ecdhCurve: 'P-384' }, agreed(OK)),
    both('no curve in common', { ecdhCurve: 'X25519' }, { ecdhCurve: 'P-384' }, { server: /^ERR_SSL_NO_SUITABLE/ }),
    both('no signature in common', { sigalgs: 'ed25519' }, {}, { server: /^ERR_SSL_NO_S\w+_SIGNATURE/ }),
    both(
      'dhparam',
      finiteField,
      { ...pki.rsa, ...finiteField, dhparam: 'auto' },
      agreed({ cipher: finiteField.ciphers }),
    ),
    both(
      'minDHSize',
      { ...finiteField, minDHSize: 4096 },
      { ...pki.rsa, ...finiteField, dhparam: 'auto' },
      { client: 'ERR_TLS_DH_PARAM_SIZE' },
    ),
    both('a key with a passphrase', {}, { key: locked, passphrase: 'sesame' }, agreed(OK)),
    both('the wrong passphrase', {}, { key: locked, passphrase: 'barley' }, { server: /^ERR_OSSL_/ }),
    both("another certificate's key", {}, { key: pki.other.key }, { server: 'ERR_OSSL_X509_KEY_VALUES_MISMATCH' }),
    both(
      'two certificates',
      { sigalgs: 'rsa_pss_rsae_sha256:ed25519' },
      { key: [pki.good.key, { pem: pki.rsa.key }], cert: [pki.good.cert, pki.rsa.cert] },
      agreed(OK),
    ),
    both(
      'pfx',
      {},
      { key: undefined, cert: undefined, pfx: Buffer.from(pki.pfx, 'base64'), passphrase: 'sesame' },
      agreed(OK),
    ),
    both('allowPartialTrustChain', { ca: pki.middle, allowPartialTrustChain: true }, pki.chained, { client: TRUSTED }),
    both('ALPN', { ALPNProtocols: ['a', 'b', 'c'] }, { ALPNProtocols: ['c', 'b'] }, agreed({ alpnProtocol: 'c' })),
    both('ALPN as bytes', ...Array(2).fill({ ALPNProtocols: Buffer.from('\x02h2') }), agreed({ alpnProtocol: 'h2' })),
    both('ALPN on a client alone', { ALPNProtocols: ['a'] }, {}, agreed({ alpnProtocol: false })),
    both('ALPN on a server alone', {}, { ALPNProtocols: ['a'] }, agreed({ alpnProtocol: false })),
    both(
      'no protocol in common',
      { ALPNProtocols: ['a'] },
      { ALPNProtocols: ['b'] },
      refused('NO_APPLICATION_PROTOCOL'),
    ),
    // The rest are options that the native engine leaves to node:tls.
    both(
      'ALPNCallback',
      { ALPNProtocols: ['a', 'b'] },
      { ALPNCallback: ({ protocols }) => protocols[1] },
      { ...agreed({ alpnProtocol: 'b' }), fallsBack: 'server' },
    ),
    both(
      'secureContext',
      { ca: undefined, secureContext: createSecureContext({ ca: pki.root }) },
      {},
      { client: TRUSTED, fallsBack: 'client' },
    ),
    both(
      'a pre-shared key',
      { ...pskCiphers, pskCallback: () => psk, checkServerIdentity() {} },
      { ...pskCiphers, pskCallback: () => psk.psk },
      { ...agreed({ chain: [] }), fallsBack: 'client server' },
    ),
  ];
}

/** In these, `before` are the options of an earlier connection, whose session is offered. */
function resumptionCases(pki) {
  const trusting = { ca: pki.root, servername: 'localhost' };
  const resuming = (name, client, server, expected, before = {}) => [
    name,
    { ...trusting, ...client },
    { ...pki.good, ...server },
    { ...expected, before },
  ];
  const [resumed, anew] = [true, false].map((reused) => ({ client: { reused, authorized: true }, server: { reused } }));
  const [keys, otherKeys] = [1, 2].map((fill) => ({ ticketKeys: Buffer.alloc(48, fill) }));
  return [
    resuming('a session', {}, {}, resumed),
    resuming('a session under shared ticket keys', {}, keys, resumed, { server: { sessionTimeout: 99 } }),
    resuming('a session under other ticket keys', {}, keys, anew, { server: otherKeys }),
    resuming('a session of another context', {}, keys, anew, { server: { sessionIdContext: 'other' } }),
    resuming(
      "a client's session",
      pki.client,
      { requestCert: true, ca: pki.root },
      { server: { reused: true, authorized: true } },
    ),
    resuming(
      'a session with an expired certificate',
      {},
      pki.expired,
      { client: 'CERT_HAS_EXPIRED' },
      { client: { rejectUnauthorized: false } },
    ),
    // Some releases of node:tls let these through, so only the engines are held to them.
    resuming(
      'a session under other trust',
      { ca: pki.otherRoot },
      {},
      { client: /^UNABLE_TO_VERIFY/, stricter: true },
      { client: trusting },
    ),
    resuming(
      'a session for another name',
      { servername: 'other.test' },
      {},
      { client: WRONG_NAME, stricter: true },
      { client: trusting },
    ),
    resuming(
      'a session with a tolerated name',
      {},
      pki.other,
      { client: WRONG_NAME, stricter: true },
      { client: { rejectUnauthorized: false } },
    ),
    resuming('a session that is tolerated again', { rejectUnauthorized: false }, pki.other, {
      client: { reused: true, authorized: false, authorizationError: WRONG_NAME },
      stricter: true,
    }),
    resuming(
      "an anonymous client's session",
      {},
      { requestCert: true, rejectUnauthorized: false },
      { server: { reused: true, authorized: false }, stricter: true },
    ),
    resuming(
      "a client's session under another name",
      pki.client,
      { requestCert: true, ca: pki.root, SNICallback: (_name, done) => done(null) },
      { server: { reused: false }, stricter: true },
    ),
  ];
}

/** Every case, as `{ name, options: { client, server }, client, server, before, stricter, fallsBack }`. */
export function makeCases(pki) {
  const inBothVersions = [...certificateCases(pki), ...resumptionCases(pki)].flatMap(([name, client, ...rest]) => [
    [name, client, ...rest],
    [`${name}, in TLS 1.2`, { ...client, ...TLS12 }, ...rest],
  ]);
  return [...inBothVersions, ...optionCases(pki)].map(([name, client, server, expected]) => ({
    name,
    options: { client, server },
    ...expected,
  }));
}
