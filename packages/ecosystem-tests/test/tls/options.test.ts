// What `startTls` adds to node:tls's options, and how it chooses an engine.
import tls, { createSecureContext } from 'node:tls';
import { type ClientTlsOptions, type ServerTlsOptions, startTls } from 'anyloop';
import { expect, onTestFinished, test, vi } from 'vitest';
import { loopOn, run, tcp } from '../support/network.js';
import { fileOf, pki, pkiFile, ROOT, serving, trusting, withEachEngine } from './support/setup.js';

async function connect(client: ClientTlsOptions = {}, server: Partial<ServerTlsOptions> = {}) {
  const [near, far] = await tcp(loopOn('auto'));
  const accepting = startTls(far, { ...serving, ...server });
  accepting.catch(() => {});
  return (await startTls(near, { ...trusting, ...client })).tls;
}

withEachEngine('the options', () => {
  test('a key, a root or a default that is changed in place takes effect', async () => {
    const [cert, key] = [pki.good.cert, pki.good.key].map((text) => Buffer.from(text.padEnd(2000, '\n')));
    const ca = [pki.root];
    await connect({ ca }, { cert, key });
    ca[0] = pki.otherRoot;
    await expect(connect({ ca }, { cert, key })).rejects.toMatchObject({ code: 'UNABLE_TO_VERIFY_LEAF_SIGNATURE' });
    cert?.fill('\n').write(pki.expired.cert);
    key?.fill('\n').write(pki.expired.key);
    await expect(connect({}, { cert, key })).rejects.toMatchObject({ code: 'CERT_HAS_EXPIRED' });

    onTestFinished(() => void Object.assign(tls, { DEFAULT_MAX_VERSION: 'TLSv1.3' }));
    await connect();
    tls.DEFAULT_MAX_VERSION = 'TLSv1.2';
    expect((await connect()).getProtocol()).toBe('TLSv1.2');
  });

  test("a server's inherited options count", async () => {
    class Options {
      isServer = true as const;
      get requestCert() {
        return true;
      }
    }
    const [near, far] = await tcp(loopOn('auto'));
    startTls(near, trusting).catch(() => {});
    const accepting = startTls(far, Object.assign(new Options(), pki.good));
    await expect(accepting).rejects.toMatchObject({ code: 'ERR_SSL_PEER_DID_NOT_RETURN_A_CERTIFICATE' });
  });

  test('keys behind getters are told apart', async () => {
    const behindGetter = (pem: string) => [Object.create({ pem })];
    await connect({}, { key: behindGetter(pki.good.key) });
    await expect(connect({}, { key: behindGetter(pki.other.key) })).rejects.toMatchObject({ code: 'ECONNRESET' });
  });

  test("a session from a server that asks for no certificate does not stand in a client's way", async () => {
    const alice = { ...pki.client, maxVersion: 'TLSv1.2' } as const;
    const session = (await connect(alice, { ca: pki.root })).getSession();
    expect((await connect({ ...alice, session }, { ca: pki.root, requestCert: true })).isSessionReused()).toBe(false);
  });

  test('a connection outlives the context that it was made from', async () => {
    const loop = loopOn('auto');
    const [near, far] = await tcp(loop);
    const accepting = startTls(far, { ...serving, sessionTimeout: 1000 });
    for (let sessionTimeout = 1; sessionTimeout < 40; sessionTimeout++) await connect({}, { sessionTimeout });
    await (await startTls(near, trusting)).write('x');
    expect(await (await accepting).read(Buffer.alloc(9))).toBe(1);
  });

  test('an identity check that throws, or answers later, refuses the server', async () => {
    const throwing = () => {
      throw Object.assign(new Error('pin'), { code: 'WRONG_PIN' });
    };
    await expect(connect({ checkServerIdentity: throwing })).rejects.toMatchObject({ code: 'WRONG_PIN' });
    const later = (async () => {}) as never;
    await expect(connect({ checkServerIdentity: later })).rejects.toMatchObject({ code: 'ERR_INVALID_RETURN_VALUE' });
  });

  test.each([
    ['throws', () => JSON.parse('{'), /JSON/],
    ['gives no context', (_name, done) => done(null, { key: pki.good.key }), /context/i],
  ])('an SNICallback that %s fails only its handshake', async (_what, SNICallback, message) => {
    const [near, far] = await tcp(loopOn('auto'));
    startTls(near, trusting).catch(() => {});
    await expect(startTls(far, { ...serving, SNICallback })).rejects.toThrow(message);
  });

  test('an SNICallback may answer after its socket has closed', async () => {
    const [near, far] = await tcp(loopOn('auto'));
    startTls(near, trusting).catch(() => {});
    let answer = () => {};
    const SNICallback = (_name, done) => {
      answer = () => done(null, createSecureContext(pki.good));
      void far.reset();
    };
    await expect(startTls(far, { ...serving, SNICallback })).rejects.toMatchObject({ code: 'ECANCELED' });
    answer();
    expect((await connect()).authorized).toBe(true);
  });

  test('a session that is damaged, or not from startTls, leads to a full handshake', async () => {
    const resumable = { maxVersion: 'TLSv1.2' } as const;
    const session = (await connect(resumable)).getSession() as Buffer;
    expect((await connect({ ...resumable, session })).isSessionReused()).toBe(true);
    for (const bad of [
      session.subarray(session.indexOf('\n') + 1),
      session.subarray(0, 30),
      session.subarray(0, 200),
    ]) {
      const details = await connect({ ...resumable, session: bad });
      expect([details.authorized, details.isSessionReused()]).toEqual([true, false]);
    }
  });

  test("a closed connection does not answer with another's details", async () => {
    const [near, far] = await tcp(loopOn('auto'));
    const [first] = await Promise.all([startTls(near, trusting), startTls(far, serving)]);
    expect(first.tls.getPeerX509Certificate()?.subject).toBe('CN=localhost');
    await first.reset();
    await connect();
    expect([first.tls.getCipher(), first.tls.getPeerCertificate(), first.tls.authorized]).toEqual([null, null, true]);
  });
});

test('ANYLOOP_TLS_ENGINE takes any case, and names what is wrong', async () => {
  onTestFinished(() => void vi.unstubAllEnvs());
  vi.stubEnv('ANYLOOP_TLS_ENGINE', ' Node ');
  expect((await connect()).engine).toBe('node');
  vi.stubEnv('ANYLOOP_TLS_ENGINE', 'openssl');
  await expect(connect()).rejects.toThrow(/"ANYLOOP_TLS_ENGINE" must be/);
  vi.stubEnv('ANYLOOP_TLS_ENGINE', 'native');
  await expect(connect({ requestOCSP: true } as never)).rejects.toThrow(/does not implement the option "requestOCSP"/);
});

test('a replaced tls.createSecureContext, which may share its contexts, gets node:tls', async () => {
  const spy = vi.spyOn(tls, 'createSecureContext');
  onTestFinished(() => spy.mockRestore());
  expect(await connect()).toMatchObject({ engine: 'node', authorized: true });
});

const pretending = (versions: object) => {
  const source = `Object.defineProperty(process, 'versions', { value: { ...process.versions, ...${JSON.stringify(versions)} } });`;
  return ['--require', fileOf(`${Object.entries(versions)}.cjs`, source)];
};

test.each([
  ['this Node', [], 'native', /shares its OpenSSL 3/],
  ['no addons', ['--no-addons'], 'node', /addons/],
  ['Electron', pretending({ electron: '40.0.0' }), 'node', /Electron/],
  ['OpenSSL 4', pretending({ openssl: '4.0.0' }), 'node', /needs OpenSSL 3/],
  ["an OpenSSL that is not Node's", pretending({ openssl: '3.99.0' }), 'node', /but Node uses 3.99.0/],
  ['a Node from the future', pretending({ node: '99.0.0' }), 'node', /checked only up to/],
  ['a key log', [`--tls-keylog=${pkiFile}.keys`], 'node', /--tls-keylog/],
])('anyloop doctor names the engine for %s', async (_host, flags, engine, reason) => {
  const report = await run(process.execPath, [...flags, `${ROOT}/packages/anyloop/bin/anyloop.js`, 'doctor', '--json']);
  expect(JSON.parse(report).tls).toEqual({ engine, reason: expect.stringMatching(reason) });
});

test('importing anyloop loads nothing of TLS', async () => {
  const script = "require('anyloop').createLoop(); process.moduleLoadList.filter((name) => / tls$/.test(name)).length";
  expect(await run(process.execPath, ['-p', script])).toBe('0\n');
});
