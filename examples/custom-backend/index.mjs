// A complete backend, written against public exports alone. Its sockets never leave the thread, so tests that use it
// open no port. Try it: npx anyloop-conformance --backend examples/custom-backend/index.mjs
import { ERROR, failureOf, HANGUP, READABLE, SEAM_VERSION, WOULD_BLOCK } from '@anyloop/core';
import { claim, Listener, Stream } from './network.mjs';

const UNNAMED = { path: '' };

/** Level-triggered readiness: looks at what is watched whenever something has changed, and again while any is ready. */
class MemoryReactor {
  #interests = new Map();
  #scheduled = false;

  constructor(port, open) {
    this.port = port;
    this.open = open;
  }

  setInterest(handle, interest) {
    if (interest === 0) this.#interests.delete(handle);
    else this.#interests.set(handle, interest);
    this.wake();
    return 0;
  }

  wake = () => {
    if (this.#scheduled) return;
    this.#scheduled = true;
    setImmediate(() => {
      this.#scheduled = false;
      if (this.#interests.size > 0) this.port.batch(this.#deliver);
    });
  };

  #deliver = () => {
    for (const [handle, interest] of this.#interests) {
      const events = this.open[handle].events & (interest | ERROR | (interest & READABLE ? HANGUP : 0));
      if (events === 0) continue;
      this.port.ready(handle, events);
      this.wake();
    }
  };
}

/** The non-blocking calls. A handle is an index into `open`. */
function memorySystem(open, reactor) {
  const resetting = new WeakSet();
  const handleFor = (endpoint) => {
    endpoint.onChange = reactor.wake;
    const handle = open.includes(undefined) ? open.indexOf(undefined) : open.length;
    open[handle] = endpoint;
    return handle;
  };
  return {
    listen(address) {
      const local = claim(address);
      return local ? handleFor(new Listener(local)) : failureOf('EADDRINUSE');
    },
    accept(handle) {
      const stream = open[handle].backlog.shift();
      return stream ? handleFor(stream) : WOULD_BLOCK;
    },
    connect(address, _settings, local = { host: address.host, port: 0 }) {
      const listener = Listener.at(address);
      if (!listener) return failureOf('path' in address ? 'ENOENT' : 'ECONNREFUSED');
      const from = 'path' in address ? UNNAMED : claim(local);
      return from ? handleFor(listener.admit(from)) : failureOf('EADDRINUSE');
    },
    connectResult: () => 0,
    pair: () => Stream.pair(UNNAMED, UNNAMED).map(handleFor),
    read: (handle, bytes, start, length) => open[handle].read(bytes.subarray(start, start + length)),
    write: (handle, bytes, start, length) => open[handle].write(bytes.subarray(start, start + length)),
    shutdown: (handle) => open[handle].shutdown() ?? 0,
    // What is written is with the peer at once.
    unacknowledged: () => 0,
    resetOnClose: (handle) => void resetting.add(open[handle]),
    close(handle) {
      open[handle].close({ reset: resetting.has(open[handle]) });
      open[handle] = undefined;
    },
    localAddress: (handle) => open[handle].local,
    remoteAddress: (handle) => open[handle].remote,
    configure: () => 0,
  };
}

/** @type {import('@anyloop/core').Backend} */
export const memory = {
  name: 'memory',
  seamVersion: SEAM_VERSION,
  open(port) {
    const open = [];
    const reactor = new MemoryReactor(port, open);
    return {
      capabilities: { unixSockets: true, hangupEvents: true },
      system: memorySystem(open, reactor),
      reactor,
      close() {},
    };
  },
};
