import { once } from 'node:events';
import * as http from 'node:http';
import * as https from 'node:https';
import { type LookupFunction, Socket } from 'node:net';
import * as tls from 'node:tls';
import { Agent, type AgentOptions, attach } from 'anyloop/node';
import { simulate } from 'anyloop/sim';
import { describe, expect, onTestFinished, test } from 'vitest';
import { localhost } from './support/certificates.js';
import { BACKENDS, HOST, listen, listenWithNode, loopOn, runScript, text } from './support/network.js';

const trusting = { ca: localhost.cert, servername: 'localhost' };
const tellPort: http.RequestListener = (request, response) => response.end(`${request.socket.remotePort}`);

async function get(url: string, options: https.RequestOptions): Promise<string> {
  const [response] = await once((url.startsWith('https') ? https : http).get(url, options), 'response');
  return text(response);
}

test('an Agent on a simulated loop finds simulated hosts', () =>
  simulate(async (sim) => {
    const listener = await sim.host('server').listen({ host: '0.0.0.0', port: 80 });
    void attach(
      listener,
      http.createServer((_request, response) => response.end('simulated')),
    );
    expect(await get('http://server', { agent: new Agent({ loop: sim.host('client') }) })).toBe('simulated');
  }));

describe.each(BACKENDS)('Agent on %s', (backend) => {
  function agentWith(options: AgentOptions = {}) {
    const loop = loopOn(backend);
    const agent = new Agent({ loop, ...options });
    onTestFinished(() => agent.destroy());
    return { loop, agent };
  }

  test('one agent serves http and https, and keeps a connection to each', async () => {
    const { loop, agent } = agentWith({ keepAlive: true, ...trusting });
    const plain = `http://${HOST}:${await listenWithNode(http.createServer(tellPort))}`;
    const secure = `https://${HOST}:${await listenWithNode(https.createServer(localhost, tellPort))}`;
    const first = [await get(plain, { agent }), await get(secure, { agent })];
    expect([await get(plain, { agent }), await get(secure, { agent })]).toEqual(first);
    expect(loop.metrics().operations.connects).toBe(2);
  });

  test('never sends an https request over a pooled plain connection', async () => {
    const { agent } = agentWith({ keepAlive: true });
    const port = await listenWithNode(http.createServer(tellPort));
    await get(`http://${HOST}:${port}`, { agent });
    const request = https.get({ host: HOST, port, agent });
    expect(await once(request, 'error')).toMatchObject([{ code: expect.stringMatching(/EPROTO|ERR_SSL/) }]);
  });

  test("takes each protocol's default port, and writes the Host header as Node's agents do", async () => {
    const { agent } = agentWith();
    /** The headers that a request would send, and the port that it would send them to. */
    function prepare(client: typeof http | typeof https, options: https.RequestOptions, chosen: http.Agent) {
      const request = client.request({ host: 'service.test', agent: chosen, lookup() {}, ...options }).end();
      const seen = [Reflect.get(request, '_header'), request.getHeader('host'), Object.keys(chosen.sockets).at(-1)];
      const queued = Reflect.get(request, 'outputData').map(({ data }) => data);
      request.on('error', () => {}).destroy();
      for (const name of Object.keys(chosen.sockets)) Reflect.deleteProperty(chosen.sockets, name);
      return [...seen, queued];
    }
    const extras = [{}, { headers: { Expect: '100-continue' } }, { headers: { HOST: 'mine:80' } }, { defaultPort: 81 }];
    for (const client of [http, https]) {
      for (const port of [undefined, 80, '80', 443, 8080]) {
        for (const extra of extras) {
          expect(prepare(client, { port, ...extra }, agent)).toEqual(
            prepare(client, { port, ...extra }, new client.Agent()),
          );
        }
      }
    }
  });

  test.each(['http', 'https', 'http and https'])('serves both protocols as the global agent of %s', async (names) => {
    const plain = await listenWithNode(http.createServer((_request, response) => response.end('plain')));
    const secure = await listenWithNode(https.createServer(localhost, (_request, response) => response.end('secure')));
    const output = await runScript(
      backend,
      `import http from 'node:http';
       import https from 'node:https';
       import { Agent } from 'anyloop/node';
       const agent = new Agent();
       ${names
         .split(' and ')
         .map((name) => `${name}.globalAgent = agent;`)
         .join('')}
       for (const [client, scheme, port] of [[http, 'http', ${plain}], [https, 'https', ${secure}]]) {
         for (const options of [{}, { agent }, { agent: false }].map((each) => ({ ...each, ...${JSON.stringify(trusting)} }))) {
           for (const args of [[scheme + '://${HOST}:' + port, options], [{ host: '${HOST}', port, ...options }]]) {
             const response = await new Promise((resolve) => client.get(...args, resolve));
             for await (const chunk of response) process.stdout.write(chunk);
           }
         }
       }`,
    );
    expect(output).toBe('plain'.repeat(6) + 'secure'.repeat(6));
  });

  test.each(['http', 'https'] as const)('tries every address of a name over %s, and tells of it', async (scheme) => {
    const { agent } = agentWith(trusting);
    const port = await listenWithNode(
      scheme === 'http' ? http.createServer(tellPort) : https.createServer(localhost, tellPort),
    );
    const addresses = ['127.0.0.2', HOST].map((address) => ({ address, family: 4 }));
    const lookup: LookupFunction = (_host, _options, callback) => void setImmediate(callback, null, addresses);
    const request = { http, https }[scheme].get({ host: 'service.test', port, agent, lookup });
    const [socket] = await once(request, 'socket');
    const events: string[] = [];
    for (const name of ['lookup', 'connect']) socket.on(name, () => events.push(name));
    expect([socket instanceof Socket, socket.connecting]).toEqual([true, true]);
    const [response] = await once(request, 'response');
    expect([`${socket.localPort}`, events]).toEqual([await text(response), ['lookup', 'lookup', 'connect']]);
  });

  test('verifies certificates and names', async () => {
    const { agent } = agentWith({ keepAlive: true });
    const url = `https://${HOST}:${await listenWithNode(https.createServer(localhost, tellPort))}`;
    await get(url, { agent, rejectUnauthorized: false });
    await expect(get(url, { agent })).rejects.toMatchObject({ code: 'DEPTH_ZERO_SELF_SIGNED_CERT' });
    await expect(get(url, { agent, ca: localhost.cert })).rejects.toMatchObject({
      code: 'ERR_TLS_CERT_ALTNAME_INVALID',
    });
  });

  test('resumes TLS sessions', async () => {
    const { agent } = agentWith(trusting);
    const server = https.createServer(localhost, ({ socket }, out) =>
      out.end(`${(socket as tls.TLSSocket).isSessionReused()}`),
    );
    const url = `https://${HOST}:${await listenWithNode(server)}`;
    expect([await get(url, { agent }), await get(url, { agent })]).toEqual(['false', 'true']);
  });

  test('a slow reader gets all of an https response that ends with the connection', async () => {
    const { loop, agent } = agentWith(trusting);
    const body = 'x'.repeat(40_000);
    const server = tls.createServer(localhost, (peer) => peer.resume().end(`HTTP/1.0 200 OK\r\n\r\n${body}`));
    const request = https.get({ host: HOST, port: await listenWithNode(server), agent });
    const [response] = await once(request, 'response');
    await loop.sleep(50);
    expect(await text(response)).toBe(body);
  });

  test('keeps to maxSockets', async () => {
    const { agent } = agentWith({ keepAlive: true, maxSockets: 2 });
    const url = `http://${HOST}:${await listenWithNode(http.createServer(tellPort))}`;
    const ports = await Promise.all(Array.from({ length: 10 }, () => get(url, { agent })));
    expect(new Set(ports).size).toBe(2);
  });

  test("resolves names with the request's own lookup", async () => {
    const { agent } = agentWith();
    const port = await listenWithNode(http.createServer((request, response) => response.end(request.headers.host)));
    const lookup: LookupFunction = (_host, _options, callback) => callback(null, [{ address: HOST, family: 4 }]);
    expect(await get(`http://service.test:${port}`, { agent, lookup })).toBe(`service.test:${port}`);
    const refuse: LookupFunction = (_host, _options, callback) => callback(new Error('not allowed'), '');
    await expect(get(`http://localhost:${port}`, { agent, lookup: refuse })).rejects.toThrow('not allowed');
  });

  test.each(['http', 'https'] as const)('reports timeouts and refusals over %s', async (scheme) => {
    const { loop, agent } = agentWith();
    const listener = await listen(loop);
    const url = `${scheme}://${HOST}:${listener.address.port}`;
    const request = { http, https }[scheme].get(url, { agent, timeout: 10 });
    await once(request, 'timeout');
    await once(request.destroy(), 'error');
    await listener.close();
    await expect(get(url, { agent })).rejects.toMatchObject({ code: 'ECONNREFUSED' });
  });

  test('pooled connections let the process exit', async () => {
    const server = https.createServer({ ...localhost, keepAliveTimeout: 0 }, (_request, out) => out.end('done'));
    const output = await runScript(
      backend,
      `import { get } from 'node:https';
       import { Agent } from 'anyloop/node';
       const agent = new Agent({ keepAlive: true, ...${JSON.stringify(trusting)} });
       get('https://${HOST}:${await listenWithNode(server)}', { agent }, (response) => response.pipe(process.stdout));`,
    );
    expect(output).toBe('done');
  });
});
