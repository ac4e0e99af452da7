import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { connect, createSecureContext, createServer } from 'node:tls';
import { delimited, type Loop, type Socket } from 'anyloop';
import { type ClientTlsOptions, type ServerTlsOptions, startTls } from 'anyloop/node';
import { expect, onTestFinished, test, vi } from 'vitest';
import { certificateFor, localhost } from '../support/certificates.js';
import { collect, HOST, listen, listenWithNode, loopOn, runScript, tcp, text } from '../support/network.js';
import { nextRecord } from './support/records.js';
import { withEachEngine } from './support/setup.js';

const trusting = { ca: localhost.cert, servername: 'localhost' };
const stranger = await certificateFor('stranger.test');

/** Starts both sides of a handshake. A test may ignore the outcome of either. */
async function handshake(loop: Loop, client: ClientTlsOptions = trusting, server: Partial<ServerTlsOptions> = {}) {
  const plain = await tcp(loop);
  const sides = [startTls(plain[0], client), startTls(plain[1], { isServer: true, ...localhost, ...server })] as const;
  void Promise.allSettled(sides);
  return { plain, client: sides[0], server: sides[1], both: () => Promise.all(sides) };
}

withEachEngine('startTls', () => {
  test('carries a large stream both ways, across a half-close, and closes the plain sockets', async () => {
    const { plain, both } = await handshake(loopOn('auto'));
    const [client, server] = await both();
    const data = randomBytes(8_000_000);
    void client.write(data);
    void client.shutdown();
    void server.write(await collect(server));
    const [echoed] = await Promise.all([collect(client), server.close()]);
    expect(echoed.equals(data)).toBe(true);
    expect(client.remoteAddress).toEqual(plain[1].localAddress);
    await client.close();
    expect(await Promise.all(plain.map((socket) => socket.closed))).toEqual([undefined, undefined]);
  });

  test('a slow reader loses nothing when both ends have finished', async () => {
    const loop = loopOn('auto');
    const [client, server] = await (await handshake(loop)).both();
    await client.shutdown();
    for (let part = 0; part < 30; part++) await server.write(Buffer.alloc(10_000));
    await server.close();
    await loop.sleep(25);
    expect((await collect(client)).length).toBe(300_000);
    await client.close();
  });

  test('talks to a node:tls server', async () => {
    const server = createServer({ ...localhost, ALPNProtocols: ['b'] }, (peer) => peer.end(`${peer.servername}`));
    const plain = await loopOn('auto').connect({ host: HOST, port: await listenWithNode(server) });
    const socket = await startTls(plain, { ca: localhost.cert, host: 'localhost', ALPNProtocols: ['a', 'b'] });
    expect([await text(socket), socket.tls.alpnProtocol, socket.tls.authorized]).toEqual(['localhost', 'b', true]);
    await socket.close();
  });

  test('answers a node:tls client whose hello has been looked at', async () => {
    const listener = await listen(loopOn('auto'));
    const answer = text(connect({ ...listener.address, ...trusting }));
    const plain = await listener.accept();
    const first = Buffer.alloc(1);
    await plain.read(first);
    plain.unread(first);
    const socket = await startTls(plain, { isServer: true, ...localhost });
    void socket.write('hello');
    await socket.close();
    expect(await answer).toBe('hello');
  });

  test('hellos that came with a request for TLS survive when a frame handler starts it', async () => {
    const loop = loopOn('auto');
    const connections = await Promise.all(
      [1, 2, 3].map(async () => {
        const [[near, tap], [wire, far]] = [await tcp(loop), await tcp(loop)];
        const connecting = startTls(near, trusting);
        await wire.write([Buffer.from('STARTTLS;'), await nextRecord(tap)]);
        void Promise.allSettled([tap.pipeTo(wire), wire.pipeTo(tap)]);
        return { far, connecting };
      }),
    );
    // All three are read in one round, into the same memory.
    const received = connections.map(async ({ far, connecting }, index) => {
      const server = new Promise<Socket>((resolve) => {
        const stop = new AbortController();
        const upgrade = () => {
          stop.abort();
          resolve(startTls(far, { isServer: true, ...localhost }));
        };
        far.receive(upgrade, { framing: delimited(';'), signal: stop.signal }).catch(() => {});
      });
      const send = (client: Socket) => Promise.all([client.write(`client ${index}`), client.shutdown()]);
      return (await Promise.all([server.then(text), connecting.then(send)]))[0];
    });
    expect(await Promise.all(received)).toEqual(['client 0', 'client 1', 'client 2']);
  });

  test.each([
    ['an unknown authority', { servername: 'localhost' }, 'DEPTH_ZERO_SELF_SIGNED_CERT'],
    ['another name', { ...trusting, servername: 'other.test' }, 'ERR_TLS_CERT_ALTNAME_INVALID'],
    ['a name when only an address was given', { ca: localhost.cert }, 'ERR_TLS_CERT_ALTNAME_INVALID'],
  ])('refuses a certificate for %s, and closes the socket', async (_what, options, code) => {
    const { client, plain } = await handshake(loopOn('auto'), options);
    await expect(client).rejects.toMatchObject({ code });
    await plain[0].closed;
  });

  test('verifies client certificates when asked to', async () => {
    const loop = loopOn('auto');
    const demanding = { requestCert: true, ca: stranger.cert };
    const known = await handshake(loop, { ...trusting, ...stranger }, demanding);
    expect((await known.server).tls.getPeerCertificate().subject.CN).toBe('stranger.test');
    const unknown = await handshake(loop, { ...trusting, ...localhost }, demanding);
    await expect(unknown.server).rejects.toMatchObject({ code: 'DEPTH_ZERO_SELF_SIGNED_CERT' });
    const anonymous = await handshake(loop, trusting, demanding);
    await expect(anonymous.server).rejects.toMatchObject({ code: 'ERR_SSL_PEER_DID_NOT_RETURN_A_CERTIFICATE' });
    await expect(anonymous.client.then(text)).rejects.toMatchObject({ code: 'EPROTO' });
  });

  test('uses the certificate of each call', async () => {
    const loop = loopOn('auto');
    for (const identity of [localhost, stranger, localhost]) {
      const client = await (await handshake(loop, { rejectUnauthorized: false }, identity)).client;
      expect(client.tls.getPeerCertificate().subject.CN).toBe(identity === stranger ? 'stranger.test' : 'localhost');
    }
  });

  test.each(['client', 'server'])('plaintext left over from before fails the handshake of a %s', async (side) => {
    const [near, far] = await tcp(loopOn('auto'));
    await far.write('STARTTLS\nINJECTED COMMAND\n');
    await near.read(Buffer.alloc('STARTTLS\n'.length));
    const options = [trusting, { isServer: true, ...localhost } as const];
    if (side === 'server') options.reverse();
    const [outcome] = await Promise.allSettled([startTls(near, options[0]), startTls(far, options[1])]);
    expect(outcome).toMatchObject({ status: 'rejected', reason: { code: expect.stringMatching(/^ERR_SSL_/) } });
  });

  test('the plain socket can no longer read or write', async () => {
    const { plain, both } = await handshake(loopOn('auto'));
    await both();
    await expect(plain[0].write('INJECTED COMMAND\n')).rejects.toMatchObject({ code: 'EBUSY' });
    await expect(plain[1].read(Buffer.alloc(1))).rejects.toMatchObject({ code: 'EBUSY' });
  });

  test('verifies the name that the socket was connected to', async () => {
    const loop = loopOn('auto');
    const listener = await listen(loop);
    const accepted = listener.accept().then((plain) => startTls(plain, { isServer: true, ...localhost }));
    const plain = await loop.connect({ host: 'localhost', port: listener.address.port });
    const client = await startTls(plain, { ca: localhost.cert });
    expect([client.tls.authorized, (await accepted).tls.servername]).toEqual([true, 'localhost']);
  });

  test("is one of its loop's sockets", async () => {
    const loop = loopOn('auto');
    const [client, server] = await (await handshake(loop)).both();
    const before = loop.metrics().bytesWritten;
    await client.write('12345');
    expect(loop.metrics().bytesWritten - before).toBe(5);
    await server.read(Buffer.alloc(5));
    void server.read(Buffer.alloc(1));
    expect(loop.holds()).toHaveLength(1);
    if (loop.capabilities.tcpInfo) expect(client.tcpInfo()).toBeTypeOf('object');
  });

  test.each(['resolves', 'throws'])('serve closes the secure socket too when its handler %s', async (how) => {
    const loop = loopOn('auto');
    const listener = await listen(loop);
    let served: Socket | undefined;
    const handler = async (plain: Socket) => {
      served = await startTls(plain, { isServer: true, ...localhost });
      await served.read(Buffer.alloc(1));
      void served.write(Buffer.alloc(1_000_000));
      if (how === 'throws') throw new Error('on purpose');
    };
    void listener.serve(handler, { onError() {} });
    const client = await startTls(await loop.connect(listener.address), trusting);
    await client.write('?');
    const outcome = await collect(client).then(
      ({ length }) => length,
      ({ code }) => code,
    );
    expect(outcome).toBe(how === 'throws' ? 'ECONNRESET' : 1_000_000);
    await served?.closed;
  });

  test('process.exit sends what was just written', async () => {
    const server = createServer(localhost);
    const port = await listenWithNode(server);
    const received = once(server, 'secureConnection').then(([peer]) => {
      peer.on('error', () => {}).write('go');
      return once(peer, 'data');
    });
    await runScript(
      'auto',
      `import { defaultLoop, startTls } from 'anyloop';
       const socket = await startTls(await defaultLoop().connect({ host: '${HOST}', port: ${port} }), ${JSON.stringify(trusting)});
       await socket.read(Buffer.alloc(2));
       socket.write('last words');
       process.exit();`,
    );
    expect(`${await received}`).toBe('last words');
  });

  test('passes a reset on', async () => {
    const [client, server] = await (await handshake(loopOn('auto'))).both();
    await client.reset();
    await expect(text(server)).rejects.toMatchObject({ code: 'ECONNRESET' });
    await server.reset();
  });

  test('gives up on a timeout, a signal or a peer that leaves', async () => {
    const loop = loopOn('auto');
    const [[slow], [aborted], [left, leaver]] = await Promise.all([tcp(loop), tcp(loop), tcp(loop)]);
    await expect(startTls(slow, trusting, { timeout: 10 })).rejects.toMatchObject({ code: 'ETIMEDOUT' });
    const signal = AbortSignal.timeout(10);
    await expect(startTls(aborted, { ...trusting, signal })).rejects.toMatchObject({ code: 'ABORT_ERR' });
    await leaver.shutdown();
    await expect(startTls(left, { isServer: true, ...localhost })).rejects.toMatchObject({ code: 'ECONNRESET' });
    await Promise.all([slow.closed, aborted.closed, left.closed]);
  });

  test.each(['close', 'reset', 'loop'] as const)(
    'a %s during the handshake cancels it, on either side',
    async (how) => {
      for (const options of [trusting, { isServer: true, ...localhost } as const]) {
        const loop = loopOn('auto');
        const [socket] = await tcp(loop);
        const outcome = startTls(socket, options).catch(({ code }) => code);
        await loop.sleep(1);
        await (how === 'loop' ? loop.close() : socket[how]());
        expect(await outcome).toBe('ECANCELED');
      }
    },
  );

  test('timeout takes the place of handshakeTimeout', async () => {
    const [one, other] = await tcp(loopOn('auto'));
    const options = { isServer: true, ...localhost, handshakeTimeout: 1 } as const;
    await expect(startTls(one, options, { timeout: 30 })).rejects.toMatchObject({ code: 'ETIMEDOUT' });
    await other.close();
    const [alone] = await tcp(loopOn('auto'));
    await expect(startTls(alone, options)).rejects.toMatchObject({ code: 'ETIMEDOUT' });
  });

  test("keeps the plain socket's maxQueuedBytes", async () => {
    const { plain, both } = await handshake(loopOn('auto'));
    plain[1].setOptions({ maxQueuedBytes: 100_000 });
    const [, server] = await both();
    await expect(server.write(Buffer.alloc(64_000_000))).rejects.toMatchObject({ code: 'ENOBUFS' });
  });

  test("keeps the plain socket's idleTimeout, until it is given another", async () => {
    const loop = loopOn('auto');
    const [freed, kept] = [await handshake(loop), await handshake(loop)];
    const [[client, server], [, idle]] = [await freed.both(), await kept.both()];
    freed.plain[1].setOptions({ idleTimeout: 5 });
    server.setOptions({ idleTimeout: 0 });
    kept.plain[1].setOptions({ idleTimeout: 20 });
    await expect(text(idle)).rejects.toMatchObject({ code: 'ETIMEDOUT' });
    await server.write('x');
    expect(await client.read(Buffer.alloc(1))).toBe(1);
  });

  test('a client needs a name to verify where the peer has no IP address', async () => {
    const [near, far] = await loopOn('auto').pair();
    await expect(startTls(near, { ca: localhost.cert })).rejects.toThrow(/"host" must be the name to verify/);
    await far.close();
    for (const way of [trusting, { checkServerIdentity: () => undefined }, { rejectUnauthorized: false }]) {
      const [client, server] = await loopOn('auto').pair();
      const accepted = startTls(server, { isServer: true, ...localhost });
      const [secure] = await Promise.all([startTls(client, { ca: localhost.cert, ...way }), accepted]);
      expect(secure.tls.authorized).toBe(true);
    }
  });

  test('a session resumes although another server has shaken hands since', async () => {
    const loop = loopOn('auto');
    const resumable = { ...trusting, maxVersion: 'TLSv1.2' } as const;
    const [first] = await (await handshake(loop, resumable)).both();
    await (await handshake(loop, { rejectUnauthorized: false }, stranger)).both();
    const [second] = await (await handshake(loop, { ...resumable, session: first.tls.getSession() })).both();
    expect(second.tls.isSessionReused()).toBe(true);
  });

  const sendHttp = (plain: Socket) => plain.write('GET / HTTP/1.1\r\n\r\n');
  const greet = (plain: Socket) => startTls(plain, { ...trusting, ...localhost });
  const failLookup: ServerTlsOptions['SNICallback'] = (_name, done) => done(new Error('no such key'));
  test.each([
    ['plain HTTP', 0, {}, sendHttp],
    ['a refused certificate', 0, { requestCert: true, ca: stranger.cert }, greet],
    ['the wrong key', 1, { key: stranger.key }, greet],
    ['a failing SNICallback', 1, { SNICallback: failLookup }, greet],
  ])('for %s, serve prints %i errors', async (_what, count, options, act) => {
    const printed = vi.spyOn(console, 'error').mockImplementation(() => {});
    onTestFinished(() => printed.mockRestore());
    const loop = loopOn('auto');
    const listener = await listen(loop);
    let failures = 0;
    const served = listener.serve(async (plain) => {
      void listener.close();
      try {
        await text(await startTls(plain, { isServer: true, ...localhost, ...options }));
      } catch (error) {
        failures++;
        throw error;
      }
    });
    act(await loop.connect(listener.address)).catch(() => {});
    await served;
    expect([failures, printed.mock.calls.length]).toEqual([1, count]);
  });

  test('says what a server is missing', async () => {
    const [one, other] = await tcp(loopOn('auto'));
    const [keyless] = await tcp(loopOn('auto'));
    await expect(startTls(keyless, { isServer: true, cert: localhost.cert })).rejects.toThrow(/"key" must be given/);
    await expect(startTls(one, { isServer: true })).rejects.toThrow(/"cert" must be given/);
    const options = { isServer: true, secureContext: createSecureContext(localhost) } as const;
    await expect(startTls(other, options)).rejects.toThrow(/pass "key" and "cert"/);
  });

  test('an idle socket lets the process exit, and a closing one does not', async () => {
    const server = createServer(localhost);
    const port = await listenWithNode(server);
    const received = once(server, 'secureConnection').then(([peer]) => collect(peer));
    await runScript(
      'auto',
      `import { defaultLoop, startTls } from 'anyloop';
       const open = async () => startTls(await defaultLoop().connect({ host: '${HOST}', port: ${port} }), ${JSON.stringify(trusting)});
       const closing = await open();
       await open();
       closing.write(Buffer.alloc(8_000_000));
       closing.close();`,
    );
    expect((await received).length).toBe(8_000_000);
  });
});
