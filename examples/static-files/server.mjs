// A static file server. On Linux `sendFile` sends what is cached from inside the kernel.
//
//   node examples/static-files/server.mjs [port] [folder]
//   curl http://127.0.0.1:8080/README.md
import { realpath } from 'node:fs/promises';
import { extname } from 'node:path';
import { createLoop } from 'anyloop';
import { errorResponse, HttpError, requests, responseHead } from './http.mjs';
import { locate } from './locate.mjs';

const TYPES = {
  '.css': 'text/css',
  '.html': 'text/html; charset=utf-8',
  '.jpg': 'image/jpeg',
  '.js': 'text/javascript',
  '.json': 'application/json',
  '.md': 'text/plain; charset=utf-8',
  '.mjs': 'text/javascript',
  '.png': 'image/png',
  '.svg': 'image/svg+xml',
  '.txt': 'text/plain; charset=utf-8',
};
const STATUSES = { ENOENT: 404, ENOTDIR: 404, ENAMETOOLONG: 404, ELOOP: 404, EACCES: 403 };

const [port = 8080, folder = '.'] = process.argv.slice(2);
const root = await realpath(folder);
const loop = createLoop();

async function respond(socket, request) {
  if (request.method !== 'GET' && request.method !== 'HEAD') throw new HttpError(405, { allow: 'GET, HEAD' });
  const path = await locate(root, request.target);
  const file = await loop.open(path, 'r');
  try {
    const { size } = await file.stat();
    const type = TYPES[extname(path).toLowerCase()] ?? 'application/octet-stream';
    // The head need not be awaited: the file takes its turn behind it.
    socket.write(responseHead(request, 200, { 'content-type': type, 'content-length': size }));
    if (request.method === 'HEAD') return;
    if ((await socket.sendFile(file, { length: size })) < size) throw new Error(`${path} shrank while it was sent`);
  } finally {
    await file.close();
  }
}

/** Answers with the status for `error`. Anything unforeseen is thrown on, and `serve` resets the connection. */
function refuse(socket, request, error) {
  if (error instanceof HttpError) return socket.write(errorResponse(request, error));
  if (error.code in STATUSES) return refuse(socket, request, new HttpError(STATUSES[error.code]));
  throw error;
}

const listener = await loop.listen({ host: '127.0.0.1', port: Number(port), idleTimeout: 30_000 });
console.log(`Listening on port ${listener.address.port} with ${loop.backend}, and serving ${root}`);

await listener.serve(async (socket) => {
  try {
    for await (const request of requests(socket)) {
      await respond(socket, request).catch((error) => refuse(socket, request, error));
      if (!request.keepAlive) return;
    }
  } catch (error) {
    await refuse(socket, { keepAlive: false }, error);
  }
});
