import { Socket, type SocketConstructorOpts } from 'node:net';
import type { DuplexOptions } from 'node:stream';
import {
  type Address,
  failureOf,
  type InetAddress,
  type Result,
  type StreamSettings,
  WOULD_BLOCK,
} from '@anyloop/core';
import type { Dispatcher } from '../dispatcher.js';
import { asPipeName } from '../socket-file.js';
import { inetAddress, NetStream } from './net-stream.js';

const SOCKET_OPTIONS: SocketConstructorOpts & DuplexOptions = { readableHighWaterMark: 1 };

/** A stream that this side started. */
export class Connection extends NetStream {
  #connected = false;

  constructor(dispatcher: Dispatcher, address: Address, settings: StreamSettings, from?: InetAddress) {
    const socket = new Socket(SOCKET_OPTIONS);
    if ('path' in address) socket.connect({ path: asPipeName(address.path) });
    else socket.connect({ host: address.host, port: address.port, localAddress: from?.host, localPort: from?.port });
    super(dispatcher, socket.unref());
    this.remote = address;
    socket.once('connect', () => {
      this.#connected = true;
      if ('host' in address) {
        this.local = inetAddress(socket.localAddress, socket.localPort);
        this.remote = { host: socket.remoteAddress ?? address.host, port: address.port };
        this.configure(settings);
      }
      this.wake();
    });
  }

  /** As `System.connectResult`. */
  get result(): Result {
    if (this.#connected) return 0;
    // A Unix socket whose backlog is full fails with EAGAIN, which here would mean "still trying".
    return this.failure === WOULD_BLOCK ? failureOf('ECONNREFUSED') : this.failure || WOULD_BLOCK;
  }

  override readiness(): number {
    return this.#connected || this.failure ? super.readiness() : 0;
  }
}
