// The bytes that servers and their load agree on, and the application code that all subjects share.
import { Buffer } from 'node:buffer';

export const host = '127.0.0.1';
export const REQUEST = Buffer.from('GET counter 0001');
export const REPLY = Buffer.from('+OK 0123456789\r\n');
export const TEXT = JSON.stringify({ city: 'Zürich', readings: Array.from({ length: 40 }, (_, hour) => hour * 1.5) });
export const HTTP_REQUEST = 'GET / HTTP/1.1\r\nHost: localhost\r\n\r\n';
export const HTTP_REPLY =
  'HTTP/1.1 200 OK\r\nConnection: keep-alive\r\nKeep-Alive: timeout=600\r\nContent-Length: 11\r\n\r\nHello world';

/** Makes a function that says how many requests each chunk of one connection completes. */
export function requestCounter() {
  let partial = 0;
  return (size) => {
    const total = partial + size;
    partial = total % REQUEST.length;
    return (total - partial) / REQUEST.length;
  };
}

/** Makes a handler that checks the length of each frame, and replies after every `depth` of them. */
export function frameCounter({ length, depth }, socket) {
  let count = 0;
  return (frame) => {
    if (frame.length !== length) throw new Error('a frame is wrong');
    if (++count % depth === 0) socket.write(REPLY);
  };
}

/** Hand batching, for the peers: copies `count` replies, one at a time, into one buffer. */
export function batchOfReplies(count, buffer = Buffer.allocUnsafe(count * REPLY.length)) {
  for (let i = 0; i < count; i++) buffer.set(REPLY, i * REPLY.length);
  return buffer;
}

/** A node:http server that answers with HTTP_REPLY, or a node:https one if given `tls`. */
export async function helloServer(tls) {
  const { createServer } = await import(tls ? 'node:https' : 'node:http');
  // Connections sit idle while the other subjects take their turns.
  return createServer({ ...tls, keepAliveTimeout: 600_000 }, (_request, response) => {
    response.sendDate = false;
    response.end('Hello world');
  });
}
