// The "kernel" of the memory backend: connections and listeners that live in this thread's memory.
import { ERROR, failureOf, HANGUP, READABLE, WOULD_BLOCK, WRITABLE } from '@anyloop/core';

/** How many bytes may wait for a reader before the writer is held back. */
const CAPACITY = 256 * 1024;

/** One end of a connection. */
export class Stream {
  /** Called when `events` may have changed. */
  onChange = () => {};
  /** What the peer has written and this end has not read. */
  #chunks = [];
  #waiting = 0;
  #peerFinished = false;
  #wasReset = false;
  #peer;

  constructor(local, remote) {
    this.local = local;
    this.remote = remote;
  }

  static pair(here, there) {
    const [near, far] = [new Stream(here, there), new Stream(there, here)];
    near.#peer = far;
    far.#peer = near;
    return [near, far];
  }

  get events() {
    if (this.#wasReset) return ERROR;
    const hasRoom = !this.#peer || this.#peer.#waiting < CAPACITY;
    return (this.#waiting > 0 ? READABLE : 0) | (this.#peerFinished ? READABLE | HANGUP : 0) | (hasRoom ? WRITABLE : 0);
  }

  read(target) {
    let count = 0;
    while (count < target.length && this.#chunks.length > 0) {
      const chunk = this.#chunks.shift();
      const copied = chunk.copy(target, count);
      if (copied < chunk.length) this.#chunks.unshift(chunk.subarray(copied));
      count += copied;
    }
    if (count === 0) return this.#wasReset ? failureOf('ECONNRESET') : this.#peerFinished ? 0 : WOULD_BLOCK;
    this.#waiting -= count;
    this.#peer?.onChange();
    return count;
  }

  write(source) {
    const peer = this.#peer;
    if (!peer) return failureOf(this.#wasReset ? 'ECONNRESET' : 'EPIPE');
    // The bytes are only lent, so they are copied.
    const chunk = Buffer.from(source.subarray(0, CAPACITY - peer.#waiting));
    if (chunk.length === 0) return WOULD_BLOCK;
    peer.#chunks.push(chunk);
    peer.#waiting += chunk.length;
    peer.onChange();
    return chunk.length;
  }

  shutdown() {
    if (!this.#peer) return;
    this.#peer.#peerFinished = true;
    this.#peer.onChange();
  }

  close({ reset }) {
    if (!this.#peer) return;
    this.shutdown();
    this.#peer.#wasReset = reset;
    this.#peer.#peer = undefined;
    this.#peer = undefined;
  }
}

const listeners = new Map();
const keyOf = (address) => address.path ?? `${address.host} ${address.port}`;
let lastPort = 1023;

/** The address, with a port that nothing listens on if it asks for port 0. Nothing, if it is in use. */
export function claim(address) {
  while (address.port === 0) {
    lastPort = lastPort === 65_535 ? 1024 : lastPort + 1;
    const candidate = claim({ ...address, port: lastPort });
    if (candidate) return candidate;
  }
  return listeners.has(keyOf(address)) ? undefined : address;
}

/** Takes connections at an address that `claim` gave. */
export class Listener {
  onChange = () => {};
  backlog = [];

  constructor(local) {
    this.local = local;
    listeners.set(keyOf(local), this);
  }

  static at(address) {
    return listeners.get(keyOf(address));
  }

  get events() {
    return this.backlog.length > 0 ? READABLE : 0;
  }

  /** Gives the client's end of a new connection. */
  admit(from) {
    const [client, server] = Stream.pair(from, this.local);
    this.backlog.push(server);
    this.onChange();
    return client;
  }

  close() {
    listeners.delete(keyOf(this.local));
    for (const stream of this.backlog) stream.close({ reset: true });
  }
}
