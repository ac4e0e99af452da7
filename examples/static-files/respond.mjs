import { extname } from 'node:path';
import { HttpError, responseHead } from './http.mjs';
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

/** Resolves once the response has gone, so that a client that asks without reading is made to wait. */
export async function respond(loop, root, socket, request) {
  if (request.method !== 'GET' && request.method !== 'HEAD') throw new HttpError(405, { allow: 'GET, HEAD' });
  const path = await locate(root, request.target);
  const file = await loop.open(path, 'r');
  try {
    const { size } = await file.stat();
    const type = TYPES[extname(path).toLowerCase()] ?? 'application/octet-stream';
    const head = responseHead(request, 200, { 'content-type': type, 'content-length': size });
    if (request.method === 'HEAD') return await socket.write(head);
    // This need not be awaited: the file takes its turn behind it.
    socket.write(head);
    if ((await socket.sendFile(file, { length: size })) < size) throw new Error(`${path} shrank while it was sent`);
  } finally {
    await file.close();
  }
}
