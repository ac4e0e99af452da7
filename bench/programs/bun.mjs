// Bun's own socket interfaces, which are faster there than node:net.
import * as jobs from './jobs.mjs';
import { batchOfReplies, host, REPLY, requestCounter } from './messages.mjs';

// Bun has no other way to read at a position into the caller's buffer without blocking.
export { fileReads } from './node.mjs';

/** Bun's `write` takes what fits and leaves the rest to the program, which keeps it in `socket.data`. */
function send(socket, bytes) {
  if (socket.data) {
    socket.data.push(bytes);
    return;
  }
  const sent = socket.write(bytes);
  if (sent < bytes.length) socket.data = [bytes.subarray(sent)];
}

function drain(socket) {
  const backlog = socket.data ?? [];
  socket.data = undefined;
  for (const bytes of backlog) send(socket, bytes);
}

const open = (socket) => void socket.setNoDelay(true);
const serve = (handlers, tls) => Bun.listen({ hostname: host, port: 0, tls, socket: handlers }).port;

export const about = () => ({ version: Bun.version });

export const echo = () => serve({ open, data: send, drain });

export const echoOnce = () => serve({ data: (socket, chunk) => void socket.end(chunk) });

export const echoTls = ({ tls }) => serve({ open, data: send, drain }, tls);

export const echoOnceTls = ({ tls }) => serve({ open, data: (socket, chunk) => void socket.end(chunk) }, tls);

export const clients = (parameters) =>
  jobs.clients(parameters, async (onChunk) => {
    const handlers = { open, data: (_socket, chunk) => onChunk(chunk), drain };
    const socket = await Bun.connect({ hostname: host, port: parameters.upstream, socket: handlers });
    return (message, times) => {
      for (let i = 0; i < times; i++) send(socket, message);
    };
  });

export function pipelined() {
  const batch = Buffer.allocUnsafe(65536);
  return serve({
    open(socket) {
      open(socket);
      socket.data = requestCounter();
    },
    data(socket, chunk) {
      const count = socket.data(chunk.length);
      socket.write(batchOfReplies(count, batch), 0, count * REPLY.length);
    },
  });
}

export async function udpEcho() {
  let packets = [];
  const flush = () => {
    socket.sendMany(packets);
    packets = [];
  };
  const data = (_socket, bytes, port, address) => {
    if (packets.push(bytes, port, address) === 3) setImmediate(flush);
  };
  const socket = await Bun.udpSocket({ hostname: host, port: 0, socket: { data } });
  return socket.port;
}
