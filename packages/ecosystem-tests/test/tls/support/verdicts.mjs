// Runs the table of cases on this runtime, with its flags and its environment, and prints each side's verdicts as JSON.
//
//   verdicts.mjs <file with the PKI> [the names of some cases]
//
// Each side is played in turn by node:tls, by the engine that is chosen by default, and by the node:tls engine. Its
// peer is always node:tls.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import net from 'node:net';
import tls from 'node:tls';
import { createLoop, startTls } from 'anyloop';
import { makeCases } from './cases.mjs';

const host = '127.0.0.1';
const loop = createLoop();
const [pkiFile, ...names] = process.argv.slice(2);
const cases = makeCases(JSON.parse(readFileSync(pkiFile, 'utf8')));

function factsOf(secure) {
  const chain = [];
  const leaf = secure.getPeerCertificate(true);
  for (let each = leaf; each?.raw; each = each.issuerCertificate === each ? null : each.issuerCertificate) {
    chain.push(each.subject.CN);
  }
  const reused = secure.isSessionReused();
  const { authorized, authorizationError, alpnProtocol, servername, engine } = secure;
  return {
    ...{ engine, reused, authorized, authorizationError, alpnProtocol },
    protocol: secure.getProtocol(),
    cipher: secure.getCipher().name,
    // What is left of these in a resumed session differs between releases of Node.
    ...(!reused && { servername, chain, certificate: secure.getPeerCertificate() }),
    secrets: [
      secure.exportKeyingMaterial(16, 'EXPORTER-test', Buffer.from('context')),
      secure.getFinished(),
      secure.getPeerFinished(),
    ].map((bytes) => bytes.toString('hex')),
    session: secure.getSession(),
  };
}

/** A side that is refused may see a reset, a broken pipe or an early end, as the timing has it. */
const codeOf = ({ code, message }) => (['EPIPE', 'ECONNRESET'].includes(code) ? 'ECONNRESET' : (code ?? message));

/** Each side sends a byte and answers the other's. By the answer, a TLS 1.3 client has its tickets or its refusal. */
function talkWithNode(secure, ready) {
  return new Promise((resolve) => {
    secure.on('error', (error) => resolve(codeOf(error))).on('close', () => resolve('ECONNRESET'));
    secure.on('data', (chunk) => {
      if (chunk.includes('?')) secure.write('!');
      if (!chunk.includes('!')) return;
      resolve(factsOf(secure));
      secure.end();
    });
    if (ready) secure.once(ready, () => secure.write('?'));
    else secure.write('?');
  });
}

async function talkWithEngine(engine, plain, options) {
  process.env.ANYLOOP_TLS_ENGINE = engine;
  let secure;
  try {
    secure = await startTls(plain, options);
    for (const word of '?!') {
      secure.write(word);
      if ((await secure.read(Buffer.alloc(1))) === 0) return 'ECONNRESET';
    }
    return factsOf(secure.tls);
  } catch (error) {
    return codeOf(secure?.tls.errored ?? error);
  } finally {
    secure?.close();
  }
}

async function connect(player, port, options) {
  if (player !== 'node:tls') return talkWithEngine(player, await loop.connect({ host, port }), options);
  // `startTls` sends the host as SNI, which `tls.connect` leaves to its caller.
  const servername = options.servername ?? (/^[a-z]/.test(options.host ?? '0') ? options.host : undefined);
  const socket = net.connect({ host, port, noDelay: true });
  await once(socket, 'connect');
  try {
    return await talkWithNode(tls.connect({ host, ...options, servername, socket }), 'secureConnect');
  } catch (error) {
    socket.destroy();
    return codeOf(error);
  }
}

/** Gives a port, and the verdict on the one connection that comes to it. `shared` keeps node:tls's ticket keys. */
async function accept(player, options, shared) {
  if (player !== 'node:tls') {
    const listener = await loop.listen({ host, port: 0 });
    const verdict = listener.accept().then((plain) => talkWithEngine(player, plain, { ...options, isServer: true }));
    return [listener.address.port, verdict.finally(() => listener.close())];
  }
  let server;
  try {
    server = tls.createServer({ ticketKeys: shared, noDelay: true, ...options });
  } catch (error) {
    return [undefined, codeOf(error)];
  }
  const verdict = new Promise((resolve) => {
    server.on('secureConnection', (secure) => resolve(talkWithNode(secure)));
    server.on('tlsClientError', (error, secure) => resolve(secure.authorizationError ?? codeOf(error)));
  });
  await once(server.listen(0, host), 'listening');
  return [server.address().port, verdict.finally(() => server.close())];
}

async function meet(players, options, shared) {
  const [port, accepted] = await accept(players.server, options.server, shared);
  const [client, server] = await Promise.all([
    port ? connect(players.client, port, options.client) : 'ECONNRESET',
    accepted,
  ]);
  if (client.secrets && server.secrets) {
    const [exported, own, peers] = server.secrets;
    client.secretsMatch = server.secretsMatch = `${client.secrets}` === `${[exported, peers, own]}`;
  }
  return { client, server };
}

async function play(players, { options, before }) {
  const shared = crypto.getRandomValues(Buffer.alloc(48));
  const changed = (side) => ({ ...options[side], ...before[side] });
  const earlier = before && (await meet(players, { client: changed('client'), server: changed('server') }, shared));
  // A context's ticket keys must outlive whatever the collector can take.
  if (before) globalThis.gc();
  return meet(players, { ...options, client: { ...options.client, session: earlier?.client.session } }, shared);
}

const verdicts = {};
for (const each of cases.filter(({ name }) => names.length === 0 || names.includes(name))) {
  const both = { client: 'node:tls', server: 'node:tls' };
  verdicts[each.name] = { 'node:tls': await play(both, each) };
  for (const engine of ['auto', 'node']) {
    const { client } = await play({ ...both, client: engine }, each);
    const { server } = await play({ ...both, server: engine }, each);
    verdicts[each.name][engine] = { client, server };
  }
}
const readable = (key, value) =>
  ['secrets', 'session'].includes(key)
    ? undefined
    : value?.type === 'Buffer'
      ? Buffer.from(value.data).toString('base64')
      : value;
console.log(JSON.stringify(verdicts, readable));
await loop.close();
