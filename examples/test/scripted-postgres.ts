// As much of a PostgreSQL server as the client's tests need. A statement is answered with its own text, after doing
// what it says: `sleep <ms>`, `fail`, `cut` (half a message, then the end) or `nonsense`.
import { lengthPrefixed } from 'anyloop';
import { BODY, encode, messages, TLS_REQUEST, typeOf } from '../postgres/protocol.mjs';

const openings = lengthPrefixed({ size: 4, adjust: -4 });
const CANCEL_CODE = 80_877_102;

const message = (type, ...parts) =>
  encode(
    type,
    parts.map((part) => Buffer.from(part)),
  );
const authentication = (step, text = '') => message('R', [0, 0, 0, step], text);
const failure = (code) => message('E', `VERROR\0C${code}\0Mscripted\0\0`);
const READY = message('Z', 'I');

const answer = (text) => [
  message('T', [0, 1], 'answer\0', Buffer.alloc(18)),
  message('D', [0, 1, 0, 0, 0, Buffer.byteLength(text)], text),
  message('C', 'SELECT 1\0'),
];

/** Goes through SCRAM without knowing the password. */
async function impersonate(socket) {
  socket.write(authentication(10, 'SCRAM-SHA-256\0\0'));
  const [nonce] = /r=.*/.exec(String(await socket.readFrame(messages)));
  socket.write(authentication(11, `${nonce}more,s=c2FsdA==,i=1`));
  await socket.readFrame(messages);
  socket.write(authentication(12, 'v=Z3Vlc3M='));
}

/** Listens on the host `db`. `login` may be 'impostor' or 'silent'. */
export async function scriptedServer(sim, { login = 'trusting' } = {}) {
  const loop = sim.host('db');
  const server = { connections: 0 };
  /** What cancels the statement that each connection ran last. */
  const running = new Map();

  async function run(text, key) {
    running.set(key, new AbortController());
    const [verb, ms = 0] = text.split(' ');
    try {
      await loop.sleep(Number(ms), { signal: running.get(key).signal });
      return verb === 'fail' ? [failure('42601')] : answer(text);
    } catch {
      return [failure('57014')];
    }
  }

  async function serve(socket) {
    const opening = await socket.readFrame(openings);
    if (opening === null) return;
    if (opening.equals(TLS_REQUEST)) return socket.write('N');
    if (opening.readUInt32BE(4) === CANCEL_CODE) return running.get(opening[8])?.abort();
    if (login === 'silent') return socket.receive(() => {});
    if (login === 'impostor') await impersonate(socket);

    const key = ++server.connections;
    socket.write([authentication(0), message('K', Buffer.alloc(8, key)), READY]);
    for await (const request of socket.frames(messages)) {
      if (typeOf(request) !== 'P') continue;
      const text = request.toString('utf8', BODY + 1, request.length - 3);
      if (text === 'cut') return socket.write(answer(text)[0].subarray(0, 9));
      if (text === 'nonsense') return socket.write('D\0\0\0\0');
      await socket.write([...(await run(text, key)), READY]);
    }
  }

  const listener = await loop.listen({ host: '0.0.0.0', port: 5432 });
  sim.spawn('db', () => listener.serve(serve));
  return server;
}
