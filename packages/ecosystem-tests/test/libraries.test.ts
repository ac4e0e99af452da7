import { randomBytes } from 'node:crypto';
import { on, once } from 'node:events';
import * as http from 'node:http';
import * as https from 'node:https';
import type { Socket as NetSocket } from 'node:net';
import { Agent, startTls, toDuplex } from 'anyloop/node';
import { Agent as Dispatcher, fetch } from 'undici';
import { describe, expect, test } from 'vitest';
import { WebSocket, WebSocketServer } from 'ws';
import { localhost } from './support/certificates.js';
import { BACKENDS, HOST, loopOn, serve } from './support/network.js';

const trusting = { ca: localhost.cert, servername: 'localhost' };
const serverFor = (secure: boolean) => (secure ? https.createServer(localhost) : http.createServer());

describe.each(BACKENDS)('published libraries on %s', (backend) => {
  test.each(['ws', 'wss'])('ws exchanges messages over %s, with anyloop at both ends', async (scheme) => {
    const loop = loopOn(backend);
    const server = serverFor(scheme === 'wss');
    new WebSocketServer({ server }).on('connection', (peer) => peer.on('message', (data) => peer.send(data)));
    const { port } = await serve(loop, server);
    const client = new WebSocket(`${scheme}://${HOST}:${port}`, { agent: new Agent({ loop, ...trusting }) });
    await once(client, 'open');

    const messages = [1, 200, 70_000, 3_000_000].map((size) => randomBytes(size));
    const echoes = on(client, 'message');
    for (const message of messages) client.send(message);
    for (const message of messages) expect((await echoes.next()).value[0].equals(message)).toBe(true);
    client.close(1000);
    expect((await once(client, 'close'))[0]).toBe(1000);
    expect(loop.metrics().operations).toMatchObject({ accepts: 1, connects: 1 });
  });

  test.each(['http', 'https'])('undici fetches over %s', async (scheme) => {
    const loop = loopOn(backend);
    const server = serverFor(scheme === 'https').on('request', (request, response) => request.pipe(response));
    const { port } = await serve(loop, server);
    const dispatcher = new Dispatcher({
      connections: 1,
      connect({ hostname, port, protocol }, callback) {
        loop
          .connect({ host: hostname, port: Number(port) })
          .then((socket) => (protocol === 'https:' ? startTls(socket, trusting) : socket))
          .then(
            (socket) => callback(null, toDuplex(socket) as unknown as NetSocket),
            (error) => callback(error, null),
          );
      },
    });

    for (const body of [randomBytes(10), randomBytes(2_000_000)]) {
      const response = await fetch(`${scheme}://${HOST}:${port}`, { method: 'POST', body, dispatcher });
      expect(body.equals(new Uint8Array(await response.arrayBuffer()))).toBe(true);
    }
    await dispatcher.close();
    expect(loop.metrics().operations.connects).toBe(1);
  });
});
