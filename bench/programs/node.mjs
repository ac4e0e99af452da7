// Node's own modules, each in the fastest idiom that their public interfaces allow.
import { Buffer } from 'node:buffer';
import { once } from 'node:events';
import fs from 'node:fs';
import net from 'node:net';
import process from 'node:process';
import * as jobs from './jobs.mjs';
import { batchOfReplies, frameCounter, helloServer, host, requestCounter, TEXT } from './messages.mjs';

async function listen(server) {
  await once(server.listen({ host, port: 0, backlog: 4096 }), 'listening');
  return server.address().port;
}

const serve = (handler) => listen(net.createServer({ noDelay: true }, handler));
const connect = (port, options) => net.connect({ host, port, noDelay: true, ...options });
const ignore = () => {};

export const about = () => ({ version: process.version });

// One listener for all sockets spares each a closure.
function writeBack(chunk) {
  this.write(chunk);
}

export const echo = () => serve((socket) => socket.on('data', writeBack));

async function iterate(socket) {
  for await (const chunk of socket) socket.write(chunk);
}

export const echoIterate = () => serve(iterate);

export const echoWithTimeout = () => serve((socket) => iterate(socket.setTimeout(600_000, () => socket.destroy())));

export function echoWithSignal() {
  return serve(async (socket) => {
    const { signal } = new AbortController();
    while (socket.readable) {
      await once(socket, 'readable', { signal });
      for (let chunk = socket.read(); chunk !== null; chunk = socket.read()) socket.write(chunk);
    }
  });
}

export const echoOnce = () =>
  serve((socket) => socket.on('data', (chunk) => socket.write(chunk, () => socket.destroy())));

export const pipelined = () =>
  serve((socket) => {
    const countRequests = requestCounter();
    socket.on('data', (chunk) => socket.write(batchOfReplies(countRequests(chunk.length))));
  });

export const strings = () => serve((socket) => socket.on('data', () => socket.write(TEXT)));

export function broadcast() {
  const sockets = new Set();
  const sendToAll = (chunk) => {
    for (const socket of sockets) socket.write(chunk);
  };
  return serve((socket) => {
    sockets.add(socket);
    socket.on('data', sendToAll).on('close', () => sockets.delete(socket));
  });
}

export function sendFile({ path }) {
  // One read for the whole file costs a third less than the default chunks.
  const { size } = fs.statSync(path);
  const options = { fd: fs.openSync(path), start: 0, end: size - 1, highWaterMark: size, autoClose: false };
  return serve((socket) => socket.on('data', () => fs.createReadStream('', options).pipe(socket, { end: false })));
}

export const proxy = ({ upstream }) => serve((socket) => socket.pipe(connect(upstream)).pipe(socket));

export async function udpEcho() {
  const { createSocket } = await import('node:dgram');
  // The default lookup would put off every send until the next tick.
  const socket = createSocket({ type: 'udp4', lookup: (address, _family, callback) => callback(null, address, 4) });
  socket.on('message', (data, from) => socket.send(data, from.port, from.address));
  await new Promise((resolve) => socket.bind(0, host, resolve));
  return socket.address().port;
}

export const http = async ({ tls }) => listen(await helloServer(tls));

async function serveTls(tls, handler) {
  const { createServer } = await import('node:tls');
  return listen(createServer({ ...tls, noDelay: true }, handler));
}

export const echoTls = ({ tls }) => serveTls(tls, (socket) => socket.on('data', writeBack));

export const echoOnceTls = ({ tls }) =>
  serveTls(tls, (socket) => socket.on('error', ignore).once('data', (chunk) => socket.end(chunk)));

export async function redis() {
  const { commands } = await import('../../examples/redis/protocol.mjs');
  const { execute } = await import('../../examples/redis/commands.mjs');
  const data = new Map();
  return serve((socket) => {
    let rest;
    socket.on('error', ignore).on('data', (chunk) => {
      const replies = [];
      const bytes = rest ? Buffer.concat([rest, chunk]) : chunk;
      let start = 0;
      while (start < bytes.length) {
        const end = start + (commands.measure(bytes, start, 0) ?? Infinity);
        if (end > bytes.length) break;
        replies.push(execute(data, commands.decode(bytes, start, end)));
        start = end;
      }
      rest = start < bytes.length && bytes.subarray(start);
      socket.write(replies.length === 1 ? replies[0] : Buffer.concat(replies));
    });
  });
}

export async function readline(parameters) {
  const { createInterface } = await import('node:readline');
  return serve((input) => createInterface({ input, crlfDelay: Infinity }).on('line', frameCounter(parameters, input)));
}

export async function readlineIterate(parameters) {
  const { createInterface } = await import('node:readline');
  return serve(async (input) => {
    const count = frameCounter(parameters, input);
    for await (const line of createInterface({ input, crlfDelay: Infinity })) count(line);
  });
}

export async function split2(parameters) {
  const { default: split } = await import('split2');
  return serve((socket) => socket.pipe(split()).on('data', frameCounter(parameters, socket)));
}

export async function postgres(parameters) {
  const { Client, Pool } = await import('pg');
  const { account, tls, size } = parameters;
  const options = { ...account, ssl: tls };
  const client = size ? new Pool({ ...options, max: size, idleTimeoutMillis: 0 }) : new Client(options);
  if (!size) await client.connect();
  return jobs.queries(parameters, client);
}

// `onread` delivers into one buffer and bypasses the stream. Only clients can ask for it.
const inbox = Buffer.allocUnsafe(65536);
const direct = (onChunk) => ({ onread: { buffer: inbox, callback: (size) => onChunk(inbox, size) } });

async function writerOf(socket) {
  await once(socket, 'connect');
  return jobs.corkedWriter(socket);
}

export const clients = (parameters) =>
  jobs.clients(parameters, (onChunk) => writerOf(connect(parameters.upstream, direct(onChunk))));

export const streamClients = (parameters) =>
  jobs.clients(parameters, (onChunk) => writerOf(connect(parameters.upstream).on('data', onChunk)));

export async function tlsClients(parameters) {
  const tls = await import('node:tls');
  const options = { host, port: parameters.upstream, ca: parameters.tls.cert, servername: 'localhost' };
  return jobs.clients(parameters, (onChunk) => writerOf(tls.connect({ ...options, ...direct(onChunk) }).setNoDelay()));
}

export const shortClients = (parameters) =>
  jobs.shortClients(parameters, (message, onChunk, onClosed) => {
    connect(parameters.upstream, direct(onChunk)).on('close', onClosed).write(message);
  });

const orThrow = (callback) => (error, result) => {
  if (error) throw error;
  callback(result);
};

export function fileReads(parameters) {
  const fd = fs.openSync(parameters.path);
  return jobs.fileReads(parameters, (buffer, onRead) => {
    const callback = orThrow(onRead);
    return (position) => fs.read(fd, buffer, 0, buffer.length, position, callback);
  });
}

export function durableWrites({ folder }) {
  const fd = fs.openSync(`${folder}/log-${process.pid}`, 'w');
  return jobs.durableWrites((block, position, onDurable) => {
    const sync = () => fs.fdatasync(fd, orThrow(onDurable));
    fs.write(fd, block, 0, block.length, position, orThrow(sync));
  });
}

const startTimer = (ms, callback) => setTimeout(callback, ms);

export const firingTimers = (parameters) => jobs.firingTimers(parameters, startTimer);

export const cancelledTimers = (parameters) => jobs.cancelledTimers(parameters, startTimer, clearTimeout);
