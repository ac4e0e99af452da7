// Up to `size` connections, each of which serves one caller at a time.
import { addAbortListener } from 'node:events';
import { connect } from './connection.mjs';

export class Pool {
  #options;
  #idle = [];
  /** How many more callers may have a connection now, and those who wait, in order. */
  #places;
  #waiting = [];
  #closed = false;

  /** Takes the options of `connect` too. */
  constructor({ size = 10, ...options }) {
    this.#places = size;
    this.#options = options;
  }

  query(statement, values, options) {
    return this.use((connection) => connection.query(statement, values, options), options);
  }

  /** Lends `work` a connection, for a transaction or a pipeline. `signal` gives up the wait for one. */
  async use(work, { signal } = {}) {
    if (this.#closed) throw new Error('The pool is closed');
    if (this.#places > 0) this.#places--;
    else await this.#nextPlace(signal);
    let connection;
    try {
      connection = this.#takeIdle() ?? (await connect({ ...this.#options, signal }));
      return await work(connection);
    } finally {
      if (connection?.isReusable && !this.#closed) this.#idle.push(connection);
      else connection?.close();
      this.#passPlace();
    }
  }

  /** Closes the idle connections. The others close as their callers finish. */
  async close() {
    this.#closed = true;
    await Promise.all(this.#idle.splice(0).map((connection) => connection.close()));
  }

  /** Passes over connections that the server has dropped meanwhile. */
  #takeIdle() {
    while (this.#idle.at(-1)?.isReusable === false) this.#idle.pop();
    return this.#idle.pop();
  }

  #nextPlace(signal) {
    return new Promise((resolve, reject) => {
      const watch = signal && addAbortListener(signal, () => reject(signal.reason));
      this.#waiting.push({ signal, watch, resolve });
    });
  }

  #passPlace() {
    while (this.#waiting[0]?.signal?.aborted) this.#waiting.shift();
    const waiter = this.#waiting.shift();
    if (!waiter) this.#places++;
    waiter?.watch?.[Symbol.dispose]();
    waiter?.resolve();
  }
}
