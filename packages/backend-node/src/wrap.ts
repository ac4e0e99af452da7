import { Socket as NetSocket } from 'node:net';
import type { Duplex } from 'node:stream';
import { type Loop, openChannel, openLoop, SEAM_VERSION, type Socket } from '@anyloop/core';
import { DuplexChannel } from './channels/duplex-channel.js';
import { inetAddress, NetChannel } from './channels/net-channel.js';
import { Dispatcher } from './dispatcher.js';
import { createDriver } from './driver.js';

/** All wrapped streams of a thread share one loop, which nobody else sees. */
let loop: Loop | undefined;
let dispatcher: Dispatcher;

function openWrappingLoop(): Loop {
  return openLoop({
    name: 'node',
    seamVersion: SEAM_VERSION,
    open(port) {
      dispatcher = new Dispatcher(port);
      return createDriver(dispatcher);
    },
  });
}

/** A `net.Socket`, or a `tls.TLSSocket`, which may still be connecting. */
function channelOverSocket(socket: NetSocket): DuplexChannel {
  const channel = new (socket.constructor === NetSocket ? NetChannel : DuplexChannel)(dispatcher, socket.unref());
  const learnAddresses = () => {
    channel.local = inetAddress(socket.localAddress, socket.localPort);
    channel.remote = inetAddress(socket.remoteAddress, socket.remotePort);
  };
  if (socket.connecting) socket.once('connect', learnAddresses);
  else learnAddresses();
  return channel;
}

/** Makes a byte stream a `Socket`. */
export function wrapDuplex(duplex: Duplex): Socket {
  loop ??= openWrappingLoop();
  return openChannel(
    loop,
    duplex instanceof NetSocket ? channelOverSocket(duplex) : new DuplexChannel(dispatcher, duplex),
  );
}
