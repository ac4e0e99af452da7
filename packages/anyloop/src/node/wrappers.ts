import type { Socket as NetSocket } from 'node:net';
import type { SocketStream } from './socket-stream.js';

// node:tls and node:http2 wrap a stream in a socket of their own, which passes on its bytes and nothing else. So
// `request.socket.remoteAddress` would be undefined, and `unref` would do nothing. This module connects the two.

const TRANSPORT = Symbol('anyloop.transport');
type Wrapper = NetSocket & { [TRANSPORT]: SocketStream };

const PROPERTIES = ['remoteAddress', 'remotePort', 'remoteFamily', 'localAddress', 'localPort', 'localFamily'] as const;
const METHODS = ['ref', 'unref', 'setNoDelay', 'setKeepAlive', 'resetAndDestroy'] as const;

const forwarded: PropertyDescriptorMap = {
  address: {
    value(this: Wrapper) {
      return this[TRANSPORT].address();
    },
    writable: true,
    configurable: true,
  },
};
for (const name of PROPERTIES) {
  forwarded[name] = {
    get(this: Wrapper) {
      return this[TRANSPORT][name];
    },
    configurable: true,
  };
}
for (const name of METHODS) {
  forwarded[name] = {
    value(this: Wrapper, ...args: unknown[]) {
      Reflect.apply(this[TRANSPORT][name], this[TRANSPORT], args);
      return this;
    },
    writable: true,
    configurable: true,
  };
}

/** Gives `wrapper` the addresses and socket settings of the stream under it. */
export function connectWrapper<T extends NetSocket>(wrapper: T, transport: SocketStream): T {
  (wrapper as NetSocket as Wrapper)[TRANSPORT] = transport;
  return Object.defineProperties(wrapper, forwarded);
}
