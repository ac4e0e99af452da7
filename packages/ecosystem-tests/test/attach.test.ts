import { once } from 'node:events';
import * as http from 'node:http';
import * as http2 from 'node:http2';
import * as https from 'node:https';
import * as net from 'node:net';
import * as tls from 'node:tls';
import { Agent, attach } from 'anyloop/node';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { localhost } from './support/certificates.js';
import { BACKENDS, HOST, listen, loopOn, serve, text } from './support/network.js';

const GET = 'GET / HTTP/1.1\r\nHost: test\r\n\r\n';
const trusting = { ca: localhost.cert, servername: 'localhost' };
const hello: http.RequestListener = (_request, response) => response.end('hello');
const tellPeer = (request: { socket: net.Socket }, response: { end(body: string): unknown }) =>
  response.end(`${request.socket.remoteAddress} ${request.socket.remotePort}`);

describe.each(BACKENDS)('attach on %s', (backend) => {
  /** Sends `request` to a new server, and gives all that comes back until the server closes the connection. */
  async function exchange(server: net.Server, request: string): Promise<string> {
    const loop = loopOn(backend);
    const socket = await loop.connect({ host: HOST, port: (await serve(loop, server)).port });
    await socket.write(request);
    return text(socket);
  }

  test('a TLS server answers while a test has replaced setImmediate', async () => {
    const { port } = await serve(
      loopOn(backend),
      tls.createServer(localhost, (socket) => socket.pipe(socket)),
    );
    const client = tls.connect({ host: HOST, port, ...trusting });
    onTestFinished(() => void client.destroy());
    const echo = async (message: string) => {
      client.write(message);
      return String(await once(client, 'data'));
    };
    await echo('before');
    await new Promise((resolve) => setTimeout(resolve, 25));
    vi.useFakeTimers({ toFake: ['setImmediate'] });
    onTestFinished(() => void vi.useRealTimers());
    expect([await echo('a'), await echo('b')]).toEqual(['a', 'b']);
  });

  test('answers pipelined requests in order', async () => {
    const server = http.createServer((request, response) => response.end(`<${request.url}>`));
    const paths = Array.from({ length: 2000 }, (_, index) => `/${index}`);
    const requests = paths.map((path) => `GET ${path} HTTP/1.1\r\nHost: test\r\n\r\n`).join('');
    const answers = await exchange(server, `${requests.slice(0, -2)}Connection: close\r\n\r\n`);
    expect(answers.match(/(?<=<).*?(?=>)/g)).toEqual(paths);
  });

  test.each([
    ['headers', 'GET / HTTP/1.1\r\nHost:'],
    ['a body', 'POST / HTTP/1.1\r\nHost: test\r\nContent-Length: 9\r\n\r\nhalf'],
  ])('times out on %s that never finish', async (_what, request) => {
    const server = http.createServer({ headersTimeout: 20, requestTimeout: 30, connectionsCheckingInterval: 5 });
    expect(await exchange(server, request)).toMatch(/^HTTP\/1.1 408 /);
  });

  test('closes a kept-alive connection after its timeout', async () => {
    expect(await exchange(http.createServer({ keepAliveTimeout: 1 }, hello), GET)).toMatch(/keep-alive.*hello$/s);
  });

  test('closes a silent connection after server.timeout, and a silent TLS one after handshakeTimeout', async () => {
    expect(await exchange(http.createServer().setTimeout(10), '')).toBe('');
    expect(await exchange(https.createServer({ ...localhost, handshakeTimeout: 10 }), '')).toBe('');
  });

  test("sends Node's answers to bad requests", async () => {
    expect(await exchange(http.createServer(), 'nonsense\r\n\r\n')).toMatch(/^HTTP\/1.1 400 /);
    const oversized = `GET / HTTP/1.1\r\nCookie: ${'x'.repeat(100_000)}\r\n\r\n`;
    expect(await exchange(http.createServer(), oversized)).toMatch(/^HTTP\/1.1 431 /);
  });

  test('drops connections beyond maxConnections, and counts the others', async () => {
    const loop = loopOn(backend);
    const server = Object.assign(net.createServer(), { maxConnections: 1 });
    const { listener } = await serve(loop, server);
    await Promise.all([once(server, 'connection'), loop.connect(listener.address)]);
    const [[dropped], second] = await Promise.all([once(server, 'drop'), loop.connect(listener.address)]);
    expect([dropped.remoteAddress, await text(second)]).toEqual([HOST, '']);
    expect(await new Promise((resolve) => server.getConnections((_error, count) => resolve(count)))).toBe(1);
  });

  test("honours a net.Server's allowHalfOpen and pauseOnConnect", async () => {
    const loop = loopOn(backend);
    const server = net.createServer({ allowHalfOpen: true, pauseOnConnect: true });
    const { listener } = await serve(loop, server);
    const [[stream], client] = await Promise.all([once(server, 'connection'), loop.connect(listener.address)]);
    expect(stream).toMatchObject({ allowHalfOpen: true, readableFlowing: false });
    expect(stream.server).toBe(server);
    await client.close();
  });

  test.each(['server', 'listener'])('closing the %s finishes requests and drops idle connections', async (which) => {
    const loop = loopOn(backend);
    const server = http.createServer();
    const { listener, port, done } = await serve(loop, server);
    expect([server.listening, server.address()]).toEqual([true, { address: HOST, family: 'IPv4', port }]);
    const ask = async (request: string) => {
      const socket = await loop.connect(listener.address);
      const [[, response]] = await Promise.all([once(server, 'request'), socket.write(request)]);
      return { answer: text(socket), response: response as http.ServerResponse };
    };
    const idle = await ask(GET);
    await once(idle.response.end('first'), 'close');
    const busy = await ask('GET / HTTP/1.0\r\n\r\n');
    const events: string[] = [];
    server.on('close', () => events.push('close'));
    if (which === 'server') server.close((error) => events.push(`callback ${error}`));
    else await listener.close();
    expect(await idle.answer).toMatch(/first$/);
    expect([events, server.listening]).toEqual([[], false]);
    busy.response.end('second');
    expect(await busy.answer).toMatch(/second$/);
    await done;
    expect(events).toEqual(which === 'server' ? ['close', 'callback undefined'] : ['close']);
    await expect(loop.connect(listener.address)).rejects.toMatchObject({ code: 'ECONNREFUSED' });
  });

  test('a signal stops the server, and resets what outlasts the grace', async () => {
    const loop = loopOn(backend);
    const [listener, server, stop] = [await listen(loop), http.createServer(), new AbortController()];
    const done = attach(listener, server, { signal: stop.signal, grace: 10 });
    const socket = await loop.connect(listener.address);
    await Promise.all([once(server, 'request'), socket.write(GET)]);
    stop.abort();
    await expect(text(socket)).rejects.toMatchObject({ code: 'ECONNRESET' });
    await done;
  });

  test('drops peers on the block list', async () => {
    const blockList = new net.BlockList();
    blockList.addAddress(HOST);
    expect(await exchange(Object.assign(http.createServer(hello), { blockList }), '')).toBe('');
  });

  test.each(['before', 'after'])('lets go of a TLS client that leaves %s the handshake', async (when) => {
    const server = https.createServer(localhost, hello);
    const { port, done } = await serve(loopOn(backend), server);
    const client = when === 'before' ? net.connect(port, HOST) : tls.connect({ host: HOST, port, ...trusting });
    await once(server, when === 'before' ? 'connection' : 'secureConnection');
    await text(client.end());
    server.close();
    await done;
  });

  test('tells each https request who its peer is', async () => {
    const { port } = await serve(loopOn(backend), https.createServer(localhost, tellPeer));
    const ask = async () => {
      const client = tls.connect({ host: HOST, port, ...trusting });
      await once(client, 'secureConnect');
      const expected = `${HOST} ${client.localPort}`;
      client.write('GET / HTTP/1.0\r\n\r\n');
      expect((await text(client)).split('\r\n\r\n')[1]).toBe(expected);
    };
    await Promise.all(Array.from({ length: 8 }, ask));
  });

  test.each(['http', 'https'])(
    'tells an HTTP/2 request over %s who its peer is, and closes sessions',
    async (scheme) => {
      const server = scheme === 'http' ? http2.createServer(tellPeer) : http2.createSecureServer(localhost, tellPeer);
      const { port, done } = await serve(loopOn(backend), server);
      const session = http2.connect(`${scheme}://${HOST}:${port}`, trusting);
      expect(await text(session.request())).toBe(`${HOST} ${session.socket.localPort}`);
      server.close();
      await Promise.all([done, once(session, 'close')]);
    },
  );

  test("can be closed within 'listening'", async () => {
    const [listener, server] = [await listen(loopOn(backend)), http.createServer()];
    const events: string[] = [];
    server.on('listening', () => server.close((error) => events.push(`callback ${error}`)));
    server.on('close', () => events.push('close'));
    await attach(listener, server);
    await listener.closed;
    expect(events).toEqual(['close', 'callback undefined']);
  });

  test('listens again right after a close', async () => {
    const loop = loopOn(backend);
    const [first, second, server] = [await listen(loop), await listen(loop), http.createServer(hello)];
    const done = attach(first, server);
    await once(server, 'listening');
    server.close();
    void attach(second, server);
    await done;
    const socket = await loop.connect(second.address);
    await socket.write('GET / HTTP/1.0\r\n\r\n');
    expect(await text(socket)).toMatch(/hello$/);
    expect(server.address()).toMatchObject({ port: second.address.port });
  });

  test("tells an HTTP/2 client the code of its session's destruction", async () => {
    const server = http2.createServer().on('sessionError', () => {});
    server.on('stream', (stream) => stream.on('error', () => {}).session?.destroy(new Error('calm down'), 11));
    const session = http2.connect(`http://${HOST}:${(await serve(loopOn(backend), server)).port}`);
    session
      .on('error', () => {})
      .request()
      .on('error', () => {});
    expect((await once(session, 'goaway'))[0]).toBe(11);
  });

  test('outlasts an HTTP/2 client that resets a stream in the packet that opens it', async () => {
    const loop = loopOn(backend);
    const server = http2.createServer().on('stream', (stream, headers) => {
      stream.on('error', () => {}).respond();
      stream.end(`answer to ${headers[':path']}`);
    });
    const frame = (type: number, flags: number, id: number, payload: number[]) =>
      Buffer.of(0, 0, payload.length, type, flags, 0, 0, 0, id, ...payload);
    // GET over http from the host "a", with the path that this index stands for in HPACK's static table.
    const request = (id: number, path: number) => frame(1, 5, id, [0x82, 0x86, 0x80 + path, 1, 1, 0x61]);
    const socket = await loop.connect({ host: HOST, port: (await serve(loop, server)).port });
    const preface = Buffer.from('PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n');
    await socket.write([preface, frame(4, 0, 0, []), request(1, 4), frame(3, 0, 1, [0, 0, 0, 2]), request(3, 5)]);
    let received = '';
    for await (const chunk of socket) {
      received += chunk;
      if (received.includes('answer to /index.html')) break;
    }
    expect(received.match(/answer to [\w/.]*html/g)).toEqual(['answer to /index.html']);
  });

  test('renegotiates with both ends on one loop', async () => {
    const loop = loopOn(backend);
    const server = https.createServer({ ...localhost, maxVersion: 'TLSv1.2' }, hello);
    const agent = new Agent({ loop, keepAlive: true, ...trusting });
    const { port } = await serve(loop, server);
    for (let round = 0; round < 3; round++) {
      const [response] = await once(https.get({ host: HOST, port, agent }), 'response');
      const { socket } = response;
      expect(await text(response)).toBe('hello');
      expect(await new Promise((resolve) => socket.renegotiate({}, resolve))).toBe(null);
    }
  });

  test('refuses swapped arguments and a server that already listens', async () => {
    const loop = loopOn(backend);
    const [listener, server] = [await listen(loop), http.createServer()];
    await expect(attach(server as never, listener as never)).rejects.toThrow(/must be an anyloop Listener/);
    await expect(attach(listener, hello as never)).rejects.toThrow(/must be a net.Server/);
    await serve(loop, server);
    await expect(attach(listener, server)).rejects.toMatchObject({ code: 'ERR_SERVER_ALREADY_LISTEN' });
  });
});
