// As much of HTTP/1.1 as serving files takes: requests without bodies, and keep-alive.
import { STATUS_CODES } from 'node:http';
import { delimited } from 'anyloop';

const heads = delimited('\r\n\r\n', { maxLength: 16 * 1024 });

/** A request that cannot be served, and the status that says why. */
export class HttpError extends Error {
  constructor(status, headers = {}) {
    super(STATUS_CODES[status]);
    Object.assign(this, { status, headers });
  }
}

function parse(head) {
  const [, method, target, minor] = /^(\S+) (\S+) HTTP\/1\.([01])(?:\r\n|$)/.exec(head) ?? [];
  if (!method) throw new HttpError(400);
  // A body is never read, so whatever follows one must not be taken for the next request.
  const hasBody = /^(transfer-encoding\s*:|content-length\s*:(?!\s*0\s*$))/im.test(head);
  return { method, target, keepAlive: minor === '1' && !hasBody && !/^connection:.*\bclose\b/im.test(head) };
}

/** The framing of requests. It throws an `HttpError` at one that is malformed. */
export const requests = { ...heads, decode: (...frame) => parse(heads.decode(...frame).toString('latin1')) };

/** The head of the response to `request`. */
export function responseHead({ keepAlive }, status, headers) {
  const lines = Object.entries({ ...headers, connection: keepAlive ? 'keep-alive' : 'close' });
  return `HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\n${lines.map((line) => `${line.join(': ')}\r\n`).join('')}\r\n`;
}

/** The whole response for an `HttpError`. */
export function errorResponse(request, { status, headers, message }) {
  const body = `${message}\n`;
  const head = responseHead(request, status, {
    ...headers,
    'content-type': 'text/plain',
    'content-length': body.length,
  });
  return request.method === 'HEAD' ? head : head + body;
}
