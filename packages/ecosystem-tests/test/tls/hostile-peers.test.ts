// What a peer, or someone on the path, can do to the records.
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { connect as connectTcp } from 'node:net';
import tls, { connect, createServer } from 'node:tls';
import { type SecureSocket, type Socket, startTls } from 'anyloop';
import { expect, onTestFinished, test, vi } from 'vitest';
import { collect, HOST, listen, listenWithNode, loopOn, tcp, text } from '../support/network.js';
import { Direction, message, nextRecord, shakeHandsTwice, vector } from './support/records.js';
import { pki, serving, trusting, withEachEngine } from './support/setup.js';

const codeOf = (promise: Promise<unknown>) => promise.then(String, ({ code }) => code);

/** A connection whose client's records pass through the test: it reads them from `tap`, and writes to `wire`. */
async function tapped(version: 'TLSv1.2' | 'TLSv1.3') {
  const loop = loopOn('auto');
  const [[near, tap], [wire, far]] = [await tcp(loop), await tcp(loop)];
  wire.receive((chunk) => tap.write(chunk)).catch(() => {});
  const handshakeOver = new AbortController();
  const relay = tap.receive((chunk) => wire.write(chunk), { signal: handshakeOver.signal }).catch(() => {});
  const [client, server] = await Promise.all([
    startTls(near, { ...trusting, maxVersion: version }),
    startTls(far, serving),
  ]);
  handshakeOver.abort();
  await relay;
  const recordOf = (plaintext: string) => client.write(plaintext).then(() => nextRecord(tap));
  return { client, server, tap, wire, recordOf };
}

/** All that a reader gets, and how its stream ends. */
async function readOut(socket: SecureSocket): Promise<[string, string]> {
  let received = '';
  const receiving = socket.receive((chunk) => {
    received += chunk;
  });
  const outcome = await codeOf(receiving);
  return [received, outcome];
}

const flipped = (bytes: Buffer, index: number) =>
  Buffer.from(bytes).fill((bytes.at(index) as number) ^ 1, index, index + 1);

withEachEngine('a hostile peer', (engine) => {
  const versions = ['TLSv1.2', 'TLSv1.3'] as const;
  const tamperings: Record<string, (first: Buffer, second: Buffer, third: Buffer) => Buffer[]> = {
    'an altered record': (first, second) => [first, flipped(second, 20)],
    'an altered type': (first, second) => [first, flipped(second, 0)],
    'a repeated record': (first) => [first, first],
    'a dropped record': (first, _second, third) => [first, third],
    plaintext: (first) => [first, Buffer.from('INJECTED COMMAND\n')],
    'a forged close_notify': (first) => [first, Buffer.of(21, 3, 3, 0, 2, 1, 0)],
    'a record that is too long': (first) => [first, Buffer.of(23, 3, 3, 255, 255)],
    'a cut in a header': (first, second) => [first, second.subarray(0, 3)],
    'a cut after a header': (first, second) => [first, second.subarray(0, 5)],
    'a cut in a body': (first, second) => [first, second.subarray(0, -1)],
  };
  const combinations = versions.flatMap((version) => Object.keys(tamperings).map((what) => [what, version] as const));

  test.each(combinations)('%s in %s is an error, after the good data', async (what, version) => {
    const { server, wire, recordOf } = await tapped(version);
    const records = [await recordOf('first'), await recordOf('second'), await recordOf('third')] as const;
    void wire.write(tamperings[what]?.(...records) ?? []);
    void wire.shutdown();
    expect(await readOut(server)).toEqual(['first', 'EPROTO']);
    expect(server.tls.errored).toMatchObject({ code: expect.stringMatching(/^ERR_SSL_/) });
    await expect(server.write('more')).rejects.toMatchObject({ code: 'EPROTO' });
  });

  test.each(versions)('an end between records is an end, and says if close_notify came, in %s', async (version) => {
    for (const withNotify of [false, true]) {
      const { client, server, tap, wire, recordOf } = await tapped(version);
      void wire.write(await recordOf('all'));
      await client.shutdown();
      if (withNotify) void wire.write([await nextRecord(tap), Buffer.from('what follows is ignored')]);
      void wire.shutdown();
      expect([await text(server), server.tls.receivedCloseNotify]).toEqual(['all', withNotify]);
      await server.write('still heard');
      expect(await client.read(Buffer.alloc(99))).toBe(11);
    }
  });

  test('a handshake and data that come a byte at a time are understood', async () => {
    const loop = loopOn('auto');
    const [[near, tap], [wire, far]] = [await tcp(loop), await tcp(loop)];
    const drip = (from: Socket, to: Socket) =>
      from.receive(async (chunk) => {
        for (const byte of chunk) await to.write(Buffer.of(byte)).then(() => new Promise(setImmediate));
      });
    void Promise.allSettled([drip(tap, wire), drip(wire, tap)]);
    const [client, server] = await Promise.all([startTls(near, trusting), startTls(far, serving)]);
    void client.write('slowly');
    void client.shutdown();
    expect(await text(server)).toBe('slowly');
  });

  test.each([
    ['random bytes', randomBytes(100_000).fill(0x47, 0, 1)],
    ['a hello that claims 16 MiB', Buffer.of(22, 3, 3, 0, 4, 1, 255, 255, 255)],
    ['empty records', Buffer.alloc(50_000, Buffer.of(22, 3, 3, 0, 0))],
    ['warnings', Buffer.alloc(70_000, Buffer.of(21, 3, 3, 0, 2, 1, 90))],
    ['data before the handshake', Buffer.of(23, 3, 3, 0, 1, 0)],
  ])('%s fail the handshake of either side at once', async (_what, bytes) => {
    for (const options of [trusting, serving]) {
      const [socket, peer] = await tcp(loopOn('auto'));
      void peer.write(bytes);
      expect(await codeOf(startTls(socket, options))).toMatch(/^ERR_SSL_/);
    }
  });

  test('a handshake that keeps trickling still times out', async () => {
    const loop = loopOn('auto');
    const [socket, peer] = await tcp(loop);
    void peer.write(Buffer.of(22, 3, 3, 64, 0));
    const trickle = setInterval(() => void peer.write('\0'), 2);
    onTestFinished(() => clearInterval(trickle));
    expect(await codeOf(startTls(socket, serving, { timeout: 50 }))).toBe('ETIMEDOUT');
  });

  test('a client that floods while its certificate is being chosen is dropped', async () => {
    const loop = loopOn('auto');
    const [[near, tap], [wire, far]] = [await tcp(loop), await tcp(loop)];
    startTls(near, trusting).catch(() => {});
    const accepting = startTls(far, { ...serving, SNICallback: () => void wire.write(Buffer.alloc(8_000_000)) });
    void wire.write(await nextRecord(tap));
    expect(await codeOf(accepting)).toBe('ERR_SSL_EXCESSIVE_MESSAGE_SIZE');
  });

  test.each([
    ['keeps its name is served', 'other.test', 'other.test, authorized: true'],
    ['changes its name is refused', 'localhost', 'ERR_SSL_SERVERNAME_CHANGED'],
  ])('a client that is asked for a second hello and %s', async (_what, secondName, expected) => {
    const [near, far] = await tcp(loopOn('auto'));
    // Only other.test trusts the client's authority.
    const trustsClient = tls.createSecureContext({ ...pki.other, ca: pki.root });
    const accepting = startTls(far, {
      ...serving,
      requestCert: true,
      SNICallback: (name, done) => done(null, name === 'other.test' ? trustsClient : undefined),
    });
    const outcome = codeOf(accepting.then(({ tls }) => `${tls.servername}, authorized: ${tls.authorized}`));
    await shakeHandsTwice(near, ['other.test', secondName], pki.client);
    expect(await outcome).toBe(expected);
  });

  // node:tls does not receive on behalf of a write, so there the peer is held back like any other.
  test.runIf(engine === 'native')('a server that floods while a write waits for a ticket is dropped', async () => {
    const loop = loopOn('auto');
    let secret = Buffer.alloc(0);
    const server = createServer({ ...pki.good, ciphers: 'TLS_AES_128_GCM_SHA256' }, (peer) =>
      peer.on('error', () => {}),
    );
    server.on('keylog', (line) => {
      const [label, , hex = ''] = String(line).trim().split(' ');
      if (label === 'SERVER_TRAFFIC_SECRET_0') secret = Buffer.from(hex, 'hex');
    });
    const [near, tap] = await tcp(loop);
    const wire = await loop.connect({ host: HOST, port: await listenWithNode(server) });
    const connecting = startTls(near, trusting);
    // The client's last flight stays here, so the server sends nothing more, and the test can speak in its place.
    await wire.write(await nextRecord(tap));
    wire.receive((chunk) => tap.write(chunk)).catch(() => {});
    const client = await connecting;

    const forged = new Direction(secret);
    const lifetimeAndAge = Buffer.alloc(8, 1);
    const ticket = message(4, lifetimeAndAge, vector(1), vector(2, Buffer.alloc(8000)), vector(2));
    const [head, tail] = [ticket.subarray(0, 100), ticket.subarray(100)];
    await tap.write([forged.seal(23, Buffer.from('!')), forged.seal(22, head)]);
    await client.read(Buffer.alloc(1));
    const writing = codeOf(client.write('blocked'));
    // Each record ends one ticket and begins the next, so the write never gets its turn until the last.
    const flood = Array.from({ length: 256 }, () => forged.seal(22, Buffer.concat([tail, head])));
    tap.write([...flood, forged.seal(22, tail)]).catch(() => {});
    expect(await writing).toBe('EPROTO');
    expect(client.tls.errored).toMatchObject({ code: 'ERR_SSL_EXCESSIVE_MESSAGE_SIZE' });
  });

  test('a client that asks to renegotiate is dropped', async () => {
    const listener = await listen(loopOn('auto'));
    const client = connect({ ...listener.address, ...trusting, maxVersion: 'TLSv1.2' }).on('error', () => {});
    onTestFinished(() => void client.destroy());
    const server = await startTls(await listener.accept(), serving);
    if (!client.authorized) await once(client, 'secureConnect');
    const renegotiate = () => client.renegotiate({}, () => client.write('after', renegotiate));
    renegotiate();
    expect(await readOut(server)).toEqual(['', 'EPROTO']);
    expect(server.tls.errored).toMatchObject({ code: 'ERR_TLS_RENEGOTIATION_DISABLED' });
  });

  test('a server that asks to renegotiate is dropped', async () => {
    const server = createServer({ ...pki.good, maxVersion: 'TLSv1.2' }, (peer) => {
      peer.on('error', () => {}).once('data', () => peer.renegotiate({}, () => peer.end('after')));
    });
    const plain = await loopOn('auto').connect({ host: HOST, port: await listenWithNode(server) });
    const client = await startTls(plain, trusting);
    void client.write('before');
    expect(await readOut(client)).toEqual(['', 'EPROTO']);
    expect(client.tls.errored).toMatchObject({ code: 'ERR_TLS_RENEGOTIATION_DISABLED' });
  });

  test('a write waits for the rest of a ticket that spans several records', async () => {
    const loop = loopOn('auto');
    const server = createServer({ ...pki.good, requestCert: true, ca: pki.root, SNICallback: splitRecords });
    function splitRecords(this: tls.TLSSocket, _name: string, done: (error: null) => void) {
      this.setMaxSendFragment(512);
      done(null);
    }
    const received = once(server, 'secureConnection').then(([peer]) => text(peer));
    const [[near, tap], wire] = [
      await tcp(loop),
      await loop.connect({ host: HOST, port: await listenWithNode(server) }),
    ];
    void tap.pipeTo(wire).catch(() => {});
    const handshakeOver = new AbortController();
    wire.receive((chunk) => tap.write(chunk), { signal: handshakeOver.signal }).catch(() => {});
    const client = await startTls(near, { ...trusting, ...pki.rsa });
    handshakeOver.abort();
    const reading = client.read(Buffer.alloc(1));
    await tap.write(await nextRecord(wire));
    await loop.sleep(20);
    void client.write('patient');
    void client.shutdown();
    await loop.sleep(20);
    void wire.pipeTo(tap).catch(() => {});
    expect([await received, await reading]).toEqual(['patient', 0]);
  });

  test('serve prints nothing for a broken record', async () => {
    const printed = vi.spyOn(console, 'error').mockImplementation(() => {});
    onTestFinished(() => printed.mockRestore());
    const listener = await listen(loopOn('auto'));
    let failure: unknown;
    const served = listener.serve(async (plain) => {
      void listener.close();
      const secure = await startTls(plain, serving);
      raw.write('GET / HTTP/1.1\r\n\r\n');
      await collect(secure).finally(() => {
        failure = secure.tls.errored;
      });
    });
    const raw = connectTcp(listener.address.port, HOST).on('error', () => {});
    connect({ ...trusting, socket: raw }).on('error', () => {});
    await served;
    expect([failure, printed.mock.calls]).toEqual([expect.any(Error), []]);
  });

  test('a failure leaves nothing behind for node:crypto or the next connection to trip over', async () => {
    const [socket, peer] = await tcp(loopOn('auto'));
    const { client, server, wire, recordOf } = await tapped('TLSv1.3');
    void peer.write('GET / HTTP/1.1\r\n\r\n');
    expect(await codeOf(startTls(socket, serving))).toBe('ERR_SSL_HTTP_REQUEST');
    expect(() => tls.createSecureContext({ cert: 'nonsense' })).toThrow(/PEM/);
    await wire.write(await recordOf('fine'));
    expect([await server.read(Buffer.alloc(9)), client.tls.engine]).toEqual([4, engine]);
  });
});
