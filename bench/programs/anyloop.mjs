// anyloop, as its documentation writes it, with default options. ANYLOOP_BACKEND names the backend.
import { createLoop, lengthPrefixed, lines, startTls } from 'anyloop';
import * as jobs from './jobs.mjs';
import { frameCounter, helloServer, host, REPLY, requestCounter, TEXT } from './messages.mjs';

const stall = { threshold: 100, onStall() {} };
const loop = process.env.BENCH_STALL_REPORTS ? createLoop({ stall }) : createLoop();
const interop = () => import('anyloop/node');

export async function serve(handler) {
  const listener = await loop.listen({ host, port: 0 });
  listener.serve(handler);
  return listener.address.port;
}

export const about = () => ({ version: process.version, backend: loop.backend });

export const echo = () => serve((socket) => socket.receive((chunk) => socket.write(chunk)));

export const echoIterate = () =>
  serve(async (socket) => {
    for await (const chunk of socket) await socket.write(chunk);
  });

async function readAndEcho(socket, bufferSize, options) {
  const buffer = Buffer.allocUnsafe(bufferSize);
  for (let size = await socket.read(buffer, options); size > 0; size = await socket.read(buffer, options)) {
    await socket.write(buffer.subarray(0, size));
  }
}

export const echoRead = ({ bufferSize = 4096 }, makeOptions) =>
  serve((socket) => readAndEcho(socket, bufferSize, makeOptions?.()));

export const echoWithSignal = () => echoRead({}, () => ({ signal: new AbortController().signal }));

export const echoWithTimeout = () => echoRead({}, () => ({ timeout: 600_000 }));

export function echoWatch() {
  const buffer = Buffer.allocUnsafe(65536);
  return serve((socket) => {
    loop.watch(socket, { readable: true }, () => {
      const size = socket.tryRead(buffer);
      if (size === 0) socket.close();
      if (!size) return;
      const sent = socket.tryWrite(buffer.subarray(0, size)) ?? 0;
      if (sent < size) socket.write(Buffer.from(buffer.subarray(sent, size)));
    });
    return socket.closed;
  });
}

async function answerOnce(socket) {
  const buffer = Buffer.allocUnsafe(256);
  const size = await socket.read(buffer);
  socket.write(buffer.subarray(0, size));
}

export const echoOnce = () => serve(answerOnce);

export const pipelined = () =>
  serve((socket) => {
    const countRequests = requestCounter();
    return socket.receive((chunk) => {
      for (let count = countRequests(chunk.length); count > 0; count--) socket.write(REPLY);
    });
  });

export const strings = () => serve((socket) => socket.receive(() => socket.write(TEXT)));

export function broadcast() {
  const sockets = new Set();
  const sendToAll = (chunk) => {
    for (const socket of sockets) socket.write(chunk);
  };
  return serve((socket) => {
    sockets.add(socket);
    return socket.receive(sendToAll).finally(() => sockets.delete(socket));
  });
}

export async function sendFile({ path }) {
  const file = await loop.open(path, 'r');
  return serve((socket) => socket.receive(() => socket.sendFile(file)));
}

export const proxy = ({ upstream }) =>
  serve(async (socket) => {
    const target = await loop.connect({ host, port: upstream });
    await Promise.all([socket.pipeTo(target), target.pipeTo(socket)]).finally(() => target.close());
  });

export async function udpEcho() {
  const socket = await loop.bind({ host, port: 0 });
  socket.receive((data, from) => socket.send(data, from));
  return socket.address.port;
}

export async function echoDuplex() {
  const { toDuplex } = await interop();
  return serve((socket) => {
    const stream = toDuplex(socket);
    stream.on('data', (chunk) => stream.write(chunk));
    return socket.closed;
  });
}

export async function http({ tls }) {
  const { attach } = await interop();
  const listener = await loop.listen({ host, port: 0 });
  attach(listener, await helloServer(tls));
  return listener.address.port;
}

export const echoTls = ({ tls }) =>
  serve(async (plain) => {
    const socket = await startTls(plain, { ...tls, isServer: true });
    await socket.receive((chunk) => socket.write(chunk));
  });

export const echoReadTls = ({ tls, bufferSize }) =>
  serve(async (plain) => readAndEcho(await startTls(plain, { ...tls, isServer: true }), bufferSize));

export const echoOnceTls = ({ tls }) =>
  serve(async (plain) => answerOnce(await startTls(plain, { ...tls, isServer: true })));

export const tlsClients = (parameters) =>
  clients(parameters, (plain) => startTls(plain, { ca: parameters.tls.cert, servername: 'localhost' }));

export async function redis() {
  const { serveClient } = await import('../../examples/redis/connection.mjs');
  const data = new Map();
  return serve((socket) => serveClient(socket, data));
}

const framed = (framing) => (parameters) =>
  serve((socket) => socket.receive(frameCounter(parameters, socket), { framing }));

export const frames = framed(lengthPrefixed({ size: 4 }));

export const textLines = framed(lines());

export const linesIterate = (parameters) =>
  serve(async (socket) => {
    const count = frameCounter(parameters, socket);
    for await (const line of socket.frames(lines())) count(line);
  });

/** Reads lines whose every byte arrives by itself. */
export async function trickle({ length }) {
  const [near, far] = await loop.pair();
  return async (slice) => {
    let count = 0;
    for (; slice.running; count++) {
      const reading = near.readFrame(lines());
      for (let left = length; left >= 0; left--) {
        await far.write(left > 0 ? '.' : '\n');
        while (near.bytesRead < far.bytesWritten) await new Promise(setImmediate);
      }
      if ((await reading).length !== length) throw new Error('a line is wrong');
    }
    return count;
  };
}

export async function postgres(parameters) {
  const { connect } = await import('../../examples/postgres/connection.mjs');
  const { Pool } = await import('../../examples/postgres/pool.mjs');
  const { account, tls, size } = parameters;
  const options = { ...account, loop, tls };
  return jobs.queries(parameters, size ? new Pool({ ...options, size }) : await connect(options));
}

export const clients = (parameters, prepare = (socket) => socket) =>
  jobs.clients(parameters, async (onChunk) => {
    const socket = await prepare(await loop.connect({ host, port: parameters.upstream }));
    socket.receive(onChunk);
    return (message, times) => {
      for (let i = 0; i < times; i++) socket.write(message);
    };
  });

export async function streamClients(parameters) {
  const { toDuplex } = await interop();
  return jobs.clients(parameters, async (onChunk) => {
    const stream = toDuplex(await loop.connect({ host, port: parameters.upstream }));
    return jobs.corkedWriter(stream.on('data', onChunk));
  });
}

export const shortClients = (parameters) =>
  jobs.shortClients(parameters, async (message, onChunk, onClosed) => {
    const socket = await loop.connect({ host, port: parameters.upstream });
    socket.write(message);
    await socket.receive(onChunk);
    await socket.close();
    onClosed();
  });

export async function fileReads(parameters) {
  const file = await loop.open(parameters.path, 'r');
  return jobs.fileReads(parameters, (buffer, onRead) => (position) => file.read(buffer, position).then(onRead));
}

export async function durableWrites({ folder }) {
  const file = await loop.open(`${folder}/log-${process.pid}`, 'w');
  return jobs.durableWrites(async (block, position, onDurable) => {
    await file.write(block, position);
    await file.sync({ dataOnly: true });
    onDurable();
  });
}

const startTimer = (ms, callback) => loop.timer(ms, callback);

export const firingTimers = (parameters) => jobs.firingTimers(parameters, startTimer);

export const cancelledTimers = (parameters) => jobs.cancelledTimers(parameters, startTimer, (timer) => timer.close());

/** One of Node's own programs, unchanged, under `anyloop/register`. */
export async function registered({ program, ...parameters }) {
  await import('anyloop/register');
  return (await import('./node.mjs'))[program](parameters);
}
