// One connection to PostgreSQL. Queries are pipelined: each is sent at once, and the replies come in order.
import { addAbortListener } from 'node:events';
import { defaultLoop } from 'anyloop';
import { dial, logIn } from './handshake.mjs';
import { BODY, cancelRequest, messages, query, rowDecoder, ServerError, TERMINATE, typeOf } from './protocol.mjs';

const CONNECT_TIMEOUT = 30_000;
/** A query that has not stopped this long after its signal fired costs its connection. */
const CANCEL_TIMEOUT = 5000;
const CANCEL_INTERVAL = 100;

/** The types of acknowledgements, notices and notifications, which need no action. */
const IGNORED = '12nINSA';
/** The status of a server that is ready and in no transaction. */
const IDLE = 'I'.charCodeAt(0);

/** `tls` is `true` or the options of `startTls`. Without a `signal`, connecting may take 30 s. */
export function connect({ loop = defaultLoop(), host = 'localhost', port = 5432, tls, signal, ...account }) {
  const server = { loop, host, port, tls };
  signal ??= loop.deadline(CONNECT_TIMEOUT);
  return dial(server, signal, async (socket) => new Connection(server, socket, await logIn(socket, account, signal)));
}

class Connection {
  #server;
  #socket;
  #cancelKey;
  /** The queries that wait for their turn, and those that wait for their reply. */
  #held = [];
  #sent = [];
  #cancelling = false;
  #inTransaction = false;
  /** Why no more queries are taken. */
  #refusal;
  #closing = false;

  constructor(server, socket, cancelKey) {
    this.#server = server;
    this.#socket = socket;
    this.#cancelKey = cancelKey;
    socket
      .receive((message) => this.#take(message), { framing: messages })
      .then(
        () => this.#fail(new Error('The server closed the connection')),
        (error) => this.#fail(error),
      );
    this.#advance();
  }

  /** Whether somebody else could use it as if it were new. */
  get isReusable() {
    return !this.#refusal && !this.#inTransaction && this.#sent.length + this.#held.length === 0;
  }

  /** Resolves with `{ rows, tag }`. When `signal` fires the server is asked to cancel, which rejects with code 57014. */
  query(statement, values = [], { signal } = {}) {
    return new Promise((resolve, reject) => {
      if (this.#refusal) throw this.#refusal;
      signal?.throwIfAborted();
      const job = { request: query(statement, values), result: { rows: [], tag: '' }, resolve, reject };
      job.watch = signal && addAbortListener(signal, () => this.#abort(job, signal.reason));
      this.#held.push(job);
      this.#advance();
    });
  }

  /** Takes no more queries, lets those that it has finish, and closes. */
  async close() {
    this.#closing ||= !this.#refusal;
    this.#refusal ??= new Error('The connection is closed');
    this.#advance();
    await this.#socket.closed;
  }

  /** Sends what may be sent. The server cancels whichever query is running, so one that has a signal runs alone. */
  #advance() {
    const [held, sent, socket] = [this.#held, this.#sent, this.#socket];
    while (held.length > 0 && !this.#cancelling && (sent.length === 0 || !(held[0].watch || sent[0].watch))) {
      sent.push(held.shift());
      socket.write(sent.at(-1).request);
    }
    if (held.length + sent.length > 0) {
      socket.ref();
    } else if (this.#closing) {
      this.#closing = false;
      socket.write(TERMINATE);
      socket.ref().close();
    } else if (!this.#refusal) {
      socket.unref(); // An idle connection lets the process exit.
    }
  }

  #take(message) {
    const job = this.#sent[0];
    const type = typeOf(message);
    if (IGNORED.includes(type)) return;
    if (type === 'E') {
      const error = new ServerError(message);
      if (!job || error.severity !== 'ERROR') throw error;
      job.error = error;
    } else if (!job) throw new Error(`The server sent a message of type ${type} unasked`);
    else if (type === 'D') job.result.rows.push(job.decodeRow(message));
    else if (type === 'T') job.decodeRow = rowDecoder(message);
    else if (type === 'C') job.result.tag = message.toString('utf8', BODY, message.length - 1);
    else if (type === 'Z') {
      this.#inTransaction = message[BODY] !== IDLE;
      settle(this.#sent.shift(), job.error);
      this.#advance();
    } else throw new Error(`The server sent a message of type ${type}, which is not supported`);
  }

  async #abort(job, reason) {
    if (this.#sent[0] !== job) {
      this.#held = this.#held.filter((each) => each !== job);
      settle(job, reason);
    } else {
      this.#cancelling = true;
      await this.#cancel(job).catch(() => this.#fail(reason));
      this.#cancelling = false;
    }
    this.#advance();
  }

  /** A request that overtakes its query is ignored, so it is repeated until the query is over. */
  async #cancel(job) {
    const signal = this.#server.loop.deadline(CANCEL_TIMEOUT);
    while (this.#sent[0] === job) {
      await dial(this.#server, signal, async (socket) => {
        socket.write(cancelRequest(this.#cancelKey));
        // The server closes once it has acted. Until then the request could still hit the next query.
        await socket.receive(() => {}, { signal });
        socket.close();
      });
      if (this.#sent[0] === job) await this.#server.loop.sleep(CANCEL_INTERVAL, { signal });
    }
  }

  #fail(error) {
    // A close that has begun in good order is left to finish.
    if (!this.#refusal || this.#sent.length + this.#held.length > 0) this.#socket.reset();
    this.#refusal ??= error;
    this.#closing = false;
    for (const job of [...this.#sent.splice(0), ...this.#held.splice(0)]) settle(job, error);
  }
}

function settle({ watch, result, resolve, reject }, error) {
  watch?.[Symbol.dispose]();
  if (error === undefined) resolve(result);
  else reject(error);
}
