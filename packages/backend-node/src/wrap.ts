import { Socket as NetSocket } from 'node:net';
import type { Duplex } from 'node:stream';
import { type Loop, openLoop, SEAM_VERSION, type Socket } from '@anyloop/core';
import { Dispatcher } from './dispatcher.js';
import { createDriver } from './driver.js';
import { LayeredStream } from './streams/layered-stream.js';
import { inetAddress, NetStream } from './streams/net-stream.js';
import { Stream } from './streams/stream.js';

let wrapping: { loop: Loop; dispatcher: Dispatcher } | undefined;

/** A loop of this thread that nobody else sees, whose `adopt` takes the handle of a stream. */
function openWrappingLoop(): { loop: Loop; dispatcher: Dispatcher } {
  let dispatcher!: Dispatcher;
  const loop = openLoop({
    name: 'node',
    seamVersion: SEAM_VERSION,
    open(port) {
      dispatcher = new Dispatcher(port);
      const driver = createDriver(dispatcher);
      // As TCP, a stream is told of resets and settings, and may half-close. It passes on what it can.
      driver.system.adopt = (handle) => ({ handle, kind: 'tcp' });
      return driver;
    },
  });
  return { loop, dispatcher };
}

/** A `net.Socket`, or a `tls.TLSSocket`, which may still be connecting. */
function wrapNetSocket(dispatcher: Dispatcher, socket: NetSocket): Stream {
  socket.unref();
  const stream = socket.constructor === NetSocket ? new NetStream(dispatcher, socket) : new Stream(dispatcher, socket);
  const learnAddresses = () => {
    stream.local = inetAddress(socket.localAddress, socket.localPort);
    stream.remote = inetAddress(socket.remoteAddress, socket.remotePort);
  };
  if (socket.connecting) socket.once('connect', learnAddresses);
  else learnAddresses();
  return stream;
}

/** Makes a byte stream a `Socket`. `carrier` is the socket that the stream runs over, if it is one of anyloop's. */
export function wrapDuplex(duplex: Duplex, carrier?: Socket): Socket {
  wrapping ??= openWrappingLoop();
  const { loop, dispatcher } = wrapping;
  if (carrier) return loop.adopt(new LayeredStream(dispatcher, duplex, carrier).handle);
  const stream = duplex instanceof NetSocket ? wrapNetSocket(dispatcher, duplex) : new Stream(dispatcher, duplex);
  return loop.adopt(stream.handle);
}
