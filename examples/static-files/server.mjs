// A static file server. On Linux `sendFile` sends what is cached from inside the kernel.
//
//   node examples/static-files/server.mjs [port] [folder]
//   curl http://127.0.0.1:8080/README.md
import { realpath } from 'node:fs/promises';
import { createLoop } from 'anyloop';
import { errorResponse, HttpError, requests } from './http.mjs';
import { respond } from './respond.mjs';

const STATUSES = { ENOENT: 404, ENOTDIR: 404, ENAMETOOLONG: 404, ELOOP: 404, EACCES: 403, ERR_FRAME_TOO_LONG: 431 };

const [port = 8080, folder = '.'] = process.argv.slice(2);
const root = await realpath(folder);
const loop = createLoop();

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
    for await (const request of socket.frames(requests)) {
      await respond(loop, root, socket, request).catch((error) => refuse(socket, request, error));
      if (!request.keepAlive) return;
    }
  } catch (error) {
    await refuse(socket, { keepAlive: false }, error);
  }
});
