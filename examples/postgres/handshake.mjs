// The exchanges that come before the first query, which read as a sequence of steps.
import { startTls } from 'anyloop';
import { BODY, messages, ServerError, saslResponse, saslStart, startup, TLS_REQUEST, typeOf } from './protocol.mjs';
import { scram } from './scram.mjs';

const [AUTHENTICATED, SASL] = [0, 10];

/** Connects, secures the socket if `tls` is given, and runs `greet` on it. A failure or an abort leaves nothing open. */
export async function dial({ loop, host, port, tls }, signal, greet) {
  let socket = await loop.connect({ host, port, keepAlive: true, signal });
  try {
    if (tls) {
      socket.write(TLS_REQUEST);
      if (String(await socket.readExactly(1, { signal })) !== 'S') throw new Error('The server does not offer TLS');
      socket = await startTls(socket, { host, ...tls, signal });
    }
    return await greet(socket);
  } catch (error) {
    socket.reset();
    throw error;
  }
}

/** Logs in, waits until the server is ready, and gives the key that cancels this connection's queries. */
export async function logIn(socket, { user, password, database = user }, signal) {
  async function next() {
    const message = await socket.readFrame(messages, { signal });
    if (message === null) throw new Error('The server closed the connection');
    if (typeOf(message) === 'E') throw new ServerError(message);
    return message;
  }

  async function askSasl(request) {
    socket.write(request);
    return (await next()).toString('utf8', BODY + 4);
  }

  socket.write(startup(user, database));
  const method = (await next()).readUInt32BE(BODY);
  if (method === SASL) {
    if (password === undefined) throw new Error('The server asks for a password');
    const { first, answer } = scram(password);
    const { response, confirmation } = answer(await askSasl(saslStart('SCRAM-SHA-256', first)));
    const confirmed = (await askSasl(saslResponse(response))) === confirmation;
    if (!confirmed) throw new Error('The server does not know the password');
  } else if (method !== AUTHENTICATED) {
    throw new Error(`The server asks for authentication method ${method}, and only SCRAM is supported`);
  }

  let cancelKey;
  for (let message = await next(); typeOf(message) !== 'Z'; message = await next()) {
    if (typeOf(message) === 'K') cancelKey = message.subarray(BODY);
  }
  return cancelKey;
}
