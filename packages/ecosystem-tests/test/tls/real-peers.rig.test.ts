// Both engines against other implementations of TLS.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { type SecureSocket, type ServerTlsOptions, startTls } from 'anyloop';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { startPostgres } from '../../../../test/support/daemons.mjs';
import { localhost } from '../support/certificates.js';
import { HOST, listen, loopOn, run, text } from '../support/network.js';
import { fileOf, identityFile, pki, rootFile, serving, trusting, withEachEngine } from './support/setup.js';

const clientFile = fileOf('client.pem', pki.client.key + pki.client.cert);
const demanding = { requestCert: true, ca: pki.root, ALPNProtocols: ['http/1.1'] };

let postgres: Awaited<ReturnType<typeof startPostgres>>;
beforeAll(async () => {
  postgres = await startPostgres(localhost);
});
afterAll(() => postgres?.stop());

/** Starts a program. `said` waits for its next output that matches. */
function start(command: string, ...args: unknown[]) {
  const child = spawn('stdbuf', ['--output=0', command, ...args.map(String)]);
  onTestFinished(() => void child.kill());
  child.stdin.on('error', () => {});
  let output = '';
  for (const stream of [child.stdout, child.stderr]) {
    stream.on('data', (chunk) => {
      output += chunk;
      child.emit('output');
    });
  }
  const said = async (pattern: RegExp) => {
    while (!pattern.test(output)) await once(child, 'output');
    const match = pattern.exec(output) as RegExpExecArray;
    output = output.slice(match.index + match[0].length);
    return match;
  };
  return { input: child.stdin, said };
}

/** A port, and the secure socket of the one client that comes to it. */
async function acceptOne(options: Partial<ServerTlsOptions>) {
  const listener = await listen(loopOn('auto'));
  const accepted = listener.accept().then((plain) => startTls(plain, { ...serving, ...options }));
  return [listener.address.port, accepted] as const;
}

async function exchange(secure: SecureSocket, peer: ReturnType<typeof start>) {
  peer.input.write('from the peer\n');
  const buffer = Buffer.alloc(99);
  expect(`${buffer.subarray(0, await secure.read(buffer))}`).toBe('from the peer\n');
  await secure.write('from anyloop\n');
  await peer.said(/from anyloop/);
}

withEachEngine('real peers', () => {
  test.each(['TLSv1.2', 'TLSv1.3'])('openssl s_client in %s, with a client certificate', async (version) => {
    const [port, accepted] = await acceptOne(demanding);
    const flags = ['-CAfile', rootFile, '-verify_return_error', '-cert', clientFile, '-max_protocol', version];
    const peer = start('openssl', 's_client', '-connect', `${HOST}:${port}`, '-servername', 'localhost', ...flags);
    const secure = await accepted;
    expect([secure.tls.getProtocol(), secure.tls.getPeerCertificate().subject.CN]).toEqual([version, 'alice']);
    await exchange(secure, peer);
    if (version === 'TLSv1.3') {
      // This asks for new keys in both directions.
      peer.input.write('K\n');
      await peer.said(/KEYUPDATE/);
      await exchange(secure, peer);
    }
    peer.input.end();
    expect([await text(secure), secure.tls.receivedCloseNotify]).toEqual(['', true]);
  });

  test.each(['TLSv1.2', 'TLSv1.3'] as const)('openssl s_server in %s, resuming a session', async (maxVersion) => {
    const peer = start('openssl', 's_server', '-accept', `${HOST}:0`, '-cert', identityFile, '-alpn', 'b');
    const port = Number((await peer.said(/ACCEPT .*:(\d+)\n/))[1]);
    let session: Buffer | undefined;
    for (const reused of [false, true]) {
      const plain = await loopOn('auto').connect({ host: HOST, port });
      const secure = await startTls(plain, { ...trusting, maxVersion, session, ALPNProtocols: ['a', 'b'] });
      await peer.said(/CIPHER is/);
      await exchange(secure, peer);
      if (maxVersion === 'TLSv1.3') {
        peer.input.write('K\n');
        await peer.said(/SSL_do_handshake -> 1/);
        await exchange(secure, peer);
      }
      expect([secure.tls.isSessionReused(), secure.tls.alpnProtocol]).toEqual([reused, 'b']);
      session = secure.tls.getSession();
      await secure.close();
      await peer.said(/CONNECTION CLOSED/);
    }
  });

  test.each(['1.2', '1.3'])('gnutls-cli in TLS %s', async (version) => {
    const [port, accepted] = await acceptOne(demanding);
    const identity = ['--x509cafile', rootFile, '--x509certfile', clientFile, '--x509keyfile', clientFile];
    const flags = ['--verify-hostname=localhost', `--priority=NORMAL:-VERS-ALL:+VERS-TLS${version}`, '--alpn=http/1.1'];
    const peer = start('gnutls-cli', '-p', port, ...identity, ...flags, HOST);
    const secure = await accepted;
    expect([secure.tls.authorized, secure.tls.alpnProtocol]).toEqual([true, 'http/1.1']);
    await exchange(secure, peer);
    await secure.close();
    await peer.said(/Peer has closed the GnuTLS connection/);
  });

  test('curl, with a body that ends with the connection', async () => {
    const [port, accepted] = await acceptOne({ ALPNProtocols: ['http/1.1'] });
    const body = 'a body. '.repeat(100_000);
    const flags = ['--noproxy', '*', '--cacert', rootFile, '--resolve', `localhost:${port}:${HOST}`];
    const fetched = run('curl', ['-sS', ...flags, `https://localhost:${port}/`]);
    const secure = await accepted;
    await secure.read(Buffer.alloc(999));
    void secure.write(`HTTP/1.0 200 OK\r\n\r\n${body}`);
    await secure.close();
    expect((await fetched) === body).toBe(true);
  });

  test('PostgreSQL, which starts TLS in the middle of a conversation', async () => {
    const message = (type: string, body: string) => {
      const bytes = Buffer.from(`${type}....${body}`, 'latin1');
      bytes.writeUInt32BE(body.length + 4, type.length);
      return bytes;
    };
    const plain = await loopOn('auto').connect({ host: HOST, port: postgres.port });
    void plain.write(message('', '\x04\xd2\x16\x2f'));
    const answer = Buffer.alloc(1);
    await plain.read(answer);
    expect(`${answer}`).toBe('S');
    const secure = await startTls(plain, { ca: localhost.cert, servername: 'localhost' });
    const query = "select version || repeat('!', 500000) from pg_stat_ssl where pid = pg_backend_pid()\0";
    void secure.write([
      message('', '\0\x03\0\0user\0test\0database\0postgres\0\0'),
      message('Q', query),
      message('X', ''),
    ]);
    expect((await text(secure)).includes(`TLSv1.3${'!'.repeat(500_000)}`)).toBe(true);
  });
});
