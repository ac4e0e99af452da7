// Deno's own socket interfaces, reading into a buffer that each connection keeps.
import { batchOfReplies, host, REPLY, requestCounter } from './messages.mjs';

// Deno's own files have no read at a position.
export { fileReads } from './node.mjs';

function serve(handler) {
  const listener = Deno.listen({ hostname: host, port: 0, tcpBacklog: 4096 });
  (async () => {
    for await (const connection of listener) handler(connection);
  })();
  return listener.addr.port;
}

/** Serves connections by answering each chunk with what their `makeAnswer()` function gives. */
const answerChunks = (bufferSize, makeAnswer) =>
  serve(async (connection) => {
    connection.setNoDelay(true);
    const buffer = new Uint8Array(bufferSize);
    const answer = makeAnswer(buffer);
    for (let size = await connection.read(buffer); size !== null; size = await connection.read(buffer)) {
      const reply = answer(size);
      let sent = await connection.write(reply);
      while (sent < reply.length) sent += await connection.write(reply.subarray(sent));
    }
    connection.close();
  });

export const about = () => ({ version: Deno.version.deno });

export const echo = ({ bufferSize = 256 }) => answerChunks(bufferSize, (buffer) => (size) => buffer.subarray(0, size));

export const echoOnce = () =>
  serve(async (connection) => {
    const buffer = new Uint8Array(64);
    await connection.write(buffer.subarray(0, await connection.read(buffer)));
    connection.close();
  });

export const pipelined = () =>
  answerChunks(4096, (buffer) => {
    const countRequests = requestCounter();
    return (size) => {
      const count = countRequests(size);
      return batchOfReplies(count, buffer).subarray(0, count * REPLY.length);
    };
  });

export function udpEcho() {
  const socket = Deno.listenDatagram({ transport: 'udp', hostname: host, port: 0 });
  (async () => {
    const buffer = new Uint8Array(65536);
    for (;;) await socket.send(...(await socket.receive(buffer)));
  })();
  return socket.addr.port;
}
