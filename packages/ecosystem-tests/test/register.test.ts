import { describe, expect, test } from 'vitest';
import { localhost } from './support/certificates.js';
import { BACKENDS, run, runRegistered } from './support/network.js';

const PRELUDE = `
  import { fork, spawn } from 'node:child_process';
  import { once } from 'node:events';
  import http from 'node:http';
  import net from 'node:net';
  import { text } from 'node:stream/consumers';
  import tls from 'node:tls';
  import { defaultLoop } from 'anyloop';
  const certificate = ${JSON.stringify(localhost)};
  const trusting = { ca: certificate.cert, servername: 'localhost' };
  const listen = async (server) => (await once(server.listen(0, '127.0.0.1'), 'listening'), server.address().port);
  const say = (...words) => console.log(words.join(' '));
  /** How many connections the loop has accepted and made. */
  const carried = () => ['accepts', 'connects'].map((name) => defaultLoop().metrics().operations[name]).join('+');
`;

describe.each(BACKENDS.filter((name) => name !== 'node' && name !== 'iocp'))('register on %s', (backend) => {
  const output = async (source: string) => (await runRegistered(backend, PRELUDE + source)).trim();

  test('carries fastify, express, fetch and ws', async () => {
    const source = `
      import express from 'express';
      import Fastify from 'fastify';
      import { WebSocket, WebSocketServer } from 'ws';
      const app = Fastify().post('/', async ({ body }) => ({ length: body.length }));
      const first = await fetch(await app.listen({ host: '127.0.0.1', port: 0 }), { method: 'POST', body: 'x'.repeat(900_000) });
      const server = http.createServer(express().get('/', ({ ip }, response) => response.send(ip)));
      new WebSocketServer({ server }).on('connection', (peer) => peer.on('message', (data) => peer.send(data)));
      const port = await listen(server);
      const second = await fetch('http://127.0.0.1:' + port);
      const socket = new WebSocket('ws://localhost:' + port);
      await once(socket, 'open');
      socket.send(Buffer.alloc(3_000_000));
      const [echo] = await once(socket, 'message');
      say((await first.json()).length, await second.text(), echo.length, carried());
      socket.close();
      server.close();
      await app.close();`;
    expect(await output(source)).toBe('900000 127.0.0.1 3000000 3+3');
  });

  test('a server has its address at once, and fails in the words of Node', async () => {
    const source = `
      const server = net.createServer().listen(0).unref();
      const [error] = await once(net.createServer().listen(server.address().port), 'error');
      say(defaultLoop().metrics().open.listener, error.message.replace(/\\d+$/, ''));`;
    expect(await output(source)).toMatch(/^1 listen EADDRINUSE: address already in use (::|0.0.0.0):$/);
  });

  test('leaves TLS to Node, and moves a connection there when it turns to TLS', async () => {
    const source = `
      const secure = tls.createServer(certificate, (peer) => peer.end('direct'));
      say(await text(tls.connect({ port: await listen(secure), host: '127.0.0.1', ...trusting })), carried());
      const plain = net.createServer((peer) => {
        peer.write('go ahead');
        new tls.TLSSocket(peer, { isServer: true, ...certificate }).end('upgraded');
      });
      const socket = net.connect(await listen(plain), '127.0.0.1');
      await once(socket, 'data');
      const upgraded = tls.connect({ socket, ...trusting });
      say(defaultLoop().metrics().open.socket, await text(upgraded), carried());
      secure.close();
      plain.close();`;
    expect(await output(source)).toBe('direct 0+0\n0 upgraded 1+1');
  });

  test('leaves HTTP/2 to Node', async () => {
    const source = `
      import http2 from 'node:http2';
      const server = http2.createServer((_request, response) => response.end('answer'));
      const session = http2.connect('http://127.0.0.1:' + (await listen(server)));
      say(await text(session.request()), carried());
      session.close();
      server.close();`;
    expect(await output(source)).toBe('answer 0+0');
  });

  test('gives busy sockets and a server to child processes', async () => {
    const source = `
      const peers = [];
      const server = net.createServer((peer) => peers.push(peer.on('data', (data) => peer.write(data))));
      const port = await listen(server);
      const clients = [];
      while (clients.length < 16) await once(clients[clients.push(net.connect(port, '127.0.0.1')) - 1], 'connect');
      // That much company is what puts sockets on the ring.
      for (let round = 0; round < 100; round++) await Promise.all(clients.map((each) => (each.write('x'), once(each, 'data'))));
      const ask = async (client) => String((client.write('?'), await once(client, 'data')));

      spawn(process.execPath, ['-e', 'process.stdin.once("data", () => process.stdout.write("stdio", process.exit))'], { stdio: [peers[0], peers[0]] });
      const answer = 'process.on("message", (kind, given) => { const greet = (peer) => peer.on("data", () => peer.end(kind)); kind === "socket" ? greet(given) : given.on("connection", greet); process.send("ready") })';
      const child = spawn(process.execPath, ['-e', answer], { stdio: ['ignore', 'ignore', 'inherit', 'ipc'] });
      child.send('socket', peers[1]);
      await once(child, 'message');
      child.send('server', server, () => server.close());
      await once(child, 'message');
      say(await ask(clients[0]), await ask(clients[1]), await ask(clients[2]), await ask(net.connect(port, '127.0.0.1')));
      child.kill();
      process.exit();`;
    expect(await output(source)).toBe('stdio socket ? server');
  });

  test('moves a connection that is long the only busy one to Node, in the middle of its requests', async () => {
    const source = `
      const server = http.createServer(({ url }, response) => response.end(url));
      const socket = net.connect({ port: await listen(server), host: '127.0.0.1', localAddress: '127.0.0.1' });
      let answered = 0;
      for (let round = 0; round < 1100; round++) {
        socket.write('GET /' + round + ' HTTP/1.1\\r\\nHost: test\\r\\n\\r\\n');
        if (String(await once(socket, 'data')).endsWith('/' + round)) answered++;
      }
      say(answered, carried(), defaultLoop().metrics().open.socket);
      server.close();`;
    expect(await output(source)).toBe('1100 1+0 0');
  });

  test('a cluster shares its port', async () => {
    const worker = 'require("net").createServer((peer) => peer.end("worker")).listen(0, "127.0.0.1")';
    const source = `
      import cluster from 'node:cluster';
      cluster.setupPrimary({ exec: 'none', execArgv: ['--import', 'anyloop/register', '-e', '${worker}'] });
      const [{ port }] = await once(cluster.fork(), 'listening');
      say(await text(net.connect(port, '127.0.0.1')));
      cluster.disconnect();`;
    expect(await output(source)).toBe('worker');
  });

  test('keeps the async context of a request on a reused connection', async () => {
    const source = `
      import { AsyncLocalStorage } from 'node:async_hooks';
      const server = http.createServer(({ url, socket }, response) => (url === '/' ? response.end() : socket.resetAndDestroy()));
      const [port, storage] = [await listen(server), new AsyncLocalStorage()];
      for (const path of ['/', '/reset']) {
        await new Promise((done) => storage.run(path, () => {
          const request = http.get({ host: '127.0.0.1', port, path }, (response) => response.resume());
          request.on('error', ({ message }) => say(message, storage.getStore(), request.reusedSocket)).on('close', () => setImmediate(done));
        }));
      }
      server.close();`;
    expect(await output(source)).toBe('read ECONNRESET /reset true');
  });

  test('a program can be simulated under it', async () => {
    const source = `
      import { simulate } from 'anyloop/sim';
      await simulate(async (sim) => {
        await sim.run('server', () => void tls.createServer(certificate, (peer) => peer.end('simulated')).listen(443));
        say(await sim.run('client', () => text(tls.connect({ host: 'server', port: 443, ...trusting }))), carried());
      });
      const server = net.createServer((peer) => peer.end('real'));
      say(await text(net.connect(await listen(server), '127.0.0.1')), carried());
      server.close();`;
    expect(await output(source)).toBe('simulated 0+0\nreal 1+1');
  });
});

describe('register changes nothing', () => {
  const patched = (setUp: string, entry: string, env = {}) => {
    const source = `
      const { prototype } = require('node:net').Socket;
      const { connect } = prototype;
      process.removeAllListeners('warning').on('warning', ({ code }) => console.log(code));
      ${setUp};
      require('${entry}');
      console.log(prototype.connect !== connect);`;
    return run(process.execPath, ['--eval', source], env);
  };

  test('but for one warning, on a Node that lacks a private part', async () => {
    expect(await patched('delete prototype._reset', 'anyloop/register')).toBe('false\nANYLOOP_REGISTER\n');
  });

  test('on the node backend', async () => {
    expect(await patched('', 'anyloop/register', { ANYLOOP_BACKEND: 'node' })).toBe('false\n');
  });

  test('unless it is imported', async () => {
    expect(await patched("require('anyloop/sim')", 'anyloop/node')).toBe('false\n');
  });
});

test('attach still serves on a Node that lacks a private part', async () => {
  const source = `
    delete require('node:net').Socket.prototype._reset;
    const http = require('node:http');
    const { Agent, attach, SocketStream } = require('anyloop/node');
    const listen = () => require('anyloop').defaultLoop().listen({ host: '127.0.0.1', port: 0 });
    Promise.all([listen(), listen()]).then(async ([first, second]) => {
      const server = http.createServer(({ socket }, response) => response.end(String(socket instanceof SocketStream)));
      server.once('listening', () => {
        attach(second, server.close()).then(() => console.log(' closed'));
        http.get({ ...second.address, agent: new Agent() }, (response) => response.on('end', () => server.close()).pipe(process.stdout));
      });
      await attach(first, server);
    });`;
  expect(await run(process.execPath, ['--eval', source])).toBe('true closed\n');
});
