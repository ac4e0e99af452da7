// Feeds the TLS addon mutated conversations and hostile arguments, and prints what came of them. A memory fault ends
// the process, or is reported by a sanitizer.
//
//   abuse-addon.mjs <file with the PKI> <the addon> <rounds>
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { createSecureContext } from 'node:tls';

const [pkiFile, path, rounds] = process.argv.slice(2);
const pki = JSON.parse(readFileSync(pkiFile, 'utf8'));
const loaded = { exports: {} };
process.dlopen(loaded, path);
const addon = loaded.exports;

let state = 1;
function random(bound) {
  state = (Math.imul(state, 1_664_525) + 1_013_904_223) >>> 0;
  return Math.floor((state / 2 ** 32) * bound);
}
const pick = (values) => values[random(values.length)];

/** Memory of its own and of exactly its size, so that a sanitizer sees one byte too many. */
function exact(content) {
  const bytes = new Uint8Array(new ArrayBuffer(content.length));
  bytes.set(content);
  return bytes;
}

const NONE = new Uint8Array(0);
const [NAME, ALPN, MESSAGE] = ['localhost', '\x02h2\x03foo', 'a message. '.repeat(40)].map((text) =>
  exact(Buffer.from(text)),
);
const handleOf = (options) => createSecureContext({ ca: pki.root, sessionIdContext: 'test', ...options }).context;
const serverHandle = handleOf(pki.good);
const handles = [serverHandle, handleOf(pki.client), handleOf({ ...pki.client, maxVersion: 'TLSv1.2' })];
const plaintext = new Uint8Array(20_000);

const MUTATIONS = [
  (bytes, at) => bytes.fill(bytes[at] ^ (1 << random(8)), at, at + 1),
  (bytes, at) => bytes.fill(pick([0, 255]), at, Math.min(at + 1 + random(4), bytes.length)),
  (bytes, at) => bytes.subarray(0, at),
  (bytes, at) => Buffer.concat([bytes.subarray(0, at), bytes.subarray(at + 1 + random(40))]),
  (bytes, at) => Buffer.concat([bytes.subarray(0, at), bytes.subarray(random(bytes.length))]),
  (bytes) => Buffer.concat([bytes, bytes]),
];

/** One end of a conversation, which sends `MESSAGE` and ends as soon as it can. */
class End {
  isOpen = false;
  isOver = false;
  received = [];

  constructor(id) {
    this.id = id;
  }

  /** Takes bytes in pieces of any size, and gives the answer. */
  take(bytes) {
    const output = [];
    let offset = 0;
    let status;
    do {
      const piece = exact(bytes.subarray(offset, offset + pick([1, 7, 300, 99_999])));
      offset += piece.length;
      status = this.#step(piece, output);
    } while (!this.isOver && (offset < bytes.length || status & (addon.HAS_INPUT | addon.WANTS_CERTIFICATE)));
    return Buffer.concat(output);
  }

  #step(piece, output) {
    const status = (this.isOpen ? addon.decrypt : addon.handshake)(this.id, piece, 0, piece.length, plaintext);
    this.received.push(Buffer.from(plaintext.subarray(0, status & addon.COUNT_MASK)));
    this.isOver ||= (status & (addon.FAILED | addon.ENDED)) !== 0;
    if (status & addon.WANTS_CERTIFICATE) addon.useContext(this.id, serverHandle._external);
    if (status & addon.ESTABLISHED) {
      this.isOpen = true;
      this.isOver = addon.verifyResult(this.id) !== 0;
      if (this.isOver) return status;
      addon.encrypt(this.id, MESSAGE, 0, MESSAGE.length, NONE);
      addon.shutdown(this.id);
    }
    output.push(addon.takeOutput(this.id));
    return status;
  }
}

/** Runs a conversation in which flight number `spoilt` is mutated, and gives both ends. */
function converse([server, ...clients], spoilt, session = NONE) {
  const ends = [
    new End(addon.openClient(pick(clients), NAME, ALPN, session)),
    new End(addon.openServer(server, ALPN, true, true, random(2) === 0)),
  ];
  let flight = NONE;
  for (let turn = 0; turn < 7; turn++) {
    flight = ends[turn % 2].take(flight);
    if (turn === spoilt && flight.length > 0)
      flight = pick(MUTATIONS)(flight, random(pick([9, 200, flight.length])) % flight.length);
  }
  return ends;
}

const adoptAll = () => handles.map((handle) => addon.adoptContext(handle._external));

function mutateConversations() {
  const contexts = adoptAll();
  const outcomes = { whole: 0, broken: 0 };
  let session = NONE;
  for (let round = 0; round < rounds; round++) {
    const spoilt = random(6);
    const offered = pick([NONE, NONE, session, pick(MUTATIONS)(Buffer.from(session.length ? session : MESSAGE), 0)]);
    const ends = converse(contexts, spoilt, exact(offered));
    const heard = ends.map(({ received }) => Buffer.concat(received));
    for (const bytes of heard) assert.ok(bytes.length === 0 || bytes.equals(MESSAGE), 'altered bytes were delivered');
    const isWhole = heard.every((bytes) => bytes.length > 0);
    outcomes[isWhole ? 'whole' : 'broken']++;
    if (isWhole) session = addon.session(ends[0].id);
    for (const { id } of ends) addon.close(id);
  }
  for (const id of contexts) addon.closeContext(id);
  return outcomes;
}

/** Each function's parameters: connection, context, pointer, bytes, slice, number and flag. */
const SIGNATURES = {
  adoptContext: 'p',
  closeContext: 'x',
  openClient: 'xbbb',
  openServer: 'xbfff',
  handshake: 'cs',
  putAside: 'cs',
  useContext: 'cp',
  decrypt: 'csb',
  encrypt: 'csb',
  verifyMessage: 'n',
  peerCertificate: 'cn',
  finished: 'cf',
  exportKeyingMaterial: 'cbbbf',
};

function passHostileArguments() {
  const detached = new Uint8Array(64);
  structuredClone(detached.buffer, { transfer: [detached.buffer] });
  const closed = handleOf({});
  closed.close();
  const views = [
    NONE,
    NONE,
    ...[NAME, ALPN, MESSAGE].map(exact),
    detached,
    plaintext,
    new Uint8Array(new SharedArrayBuffer(256)).fill(97),
  ];
  views.push(exact([200, 1]), exact([0]), new Uint8Array(70_000).fill(1));
  const numbers = [-1, 0, 1, 2, 255, 2 ** 31 - 1, -(2 ** 31)];
  const junk = [
    undefined,
    null,
    0.5,
    Number.NaN,
    2 ** 53,
    'text',
    {},
    [],
    new Int32Array(4),
    closed._external,
    serverHandle,
  ];
  const kinds = {
    c: () => [random(14)],
    x: () => [random(14)],
    p: () => [pick(handles)._external],
    b: () => [pick(views)],
    n: () => [pick(numbers)],
    f: () => [random(2) === 0],
    s: (view = pick(views)) => [
      view,
      ...pick([
        [0, view.length],
        [1, view.length - 1],
        [pick(numbers), pick(numbers)],
      ]),
    ],
  };
  const names = Object.keys(addon).filter((name) => typeof addon[name] === 'function');
  const accepted = Object.fromEntries(names.map((name) => [name, 0]));
  const attempt = (call, ...values) => {
    try {
      call(...values);
      return 1;
    } catch (error) {
      if (error.code !== 'ERR_INVALID_ARG_VALUE') throw error;
      return 0;
    }
  };
  for (let round = 0; round < rounds / 8; round++) {
    // Connections in each state: new, waiting for a certificate, open and ended.
    const contexts = adoptAll();
    converse(contexts, random(9));
    const hello = new End(addon.openClient(contexts[1], NAME, ALPN, NONE)).take(NONE);
    addon.handshake(addon.openServer(contexts[0], ALPN, false, false, true), hello, 0, hello.length);
    const open = [
      addon.openClient(contexts[1], NAME, NONE, NONE),
      addon.openServer(contexts[0], NONE, false, false, false),
    ];
    for (let turn = 0; turn < 4; turn++) {
      const flight = addon.takeOutput(open[(turn + 1) % 2]);
      addon.handshake(open[turn % 2], flight, 0, flight.length);
    }
    for (let call = 0; call < 400; call++) {
      const name = pick(names);
      const values = [...(SIGNATURES[name] ?? 'c')].flatMap((kind) => (random(12) ? kinds[kind]() : [pick(junk)]));
      if (!name.startsWith('close') || random(4) === 0) accepted[name] += attempt(addon[name], ...values);
    }
    // The ids are given out again in the reverse of this order.
    for (let id = 99; id >= 0; id--) attempt(addon.close, id) || attempt(addon.closeContext, id);
  }
  return accepted;
}

Error.stackTraceLimit = 0;
console.log(JSON.stringify({ ...mutateConversations(), accepted: passHostileArguments() }));
