import { type ListenOptions, type Loop, listenNow, nextTick } from '@anyloop/core';
import {
  IPV6_ONLY,
  type NativeHandle,
  type NodeServer,
  type NodeSocket,
  type NodeTlsSocket,
  OWNER,
  optionsOf,
  REUSE_PORT,
  replaceHandle,
  serverPrototype,
  socketPrototype,
  tlsPrototype,
} from './internals.js';
import { ListenerHandle } from './listener-handle.js';
import type { Patches } from './patches.js';
import { statusOf } from './status.js';
import { StreamHandle } from './stream-handle.js';

/** Node's own, for a server that names none. */
const DEFAULT_BACKLOG = 511;

/** Says which loop a new socket or server goes on. Without one it stays Node's. */
export interface Router {
  forSocket(options: Record<string, unknown>): Loop | undefined;
  forServer(server: NodeServer): Loop | undefined;
  /** For a `TLSSocket` that is to make its own connection. */
  forTls?(): Loop | undefined;
  onAlone?(handle: StreamHandle): void;
}

type ListenArguments = Parameters<NodeServer['_listen2']>;

function listenOptionsOf(
  { noDelay = false }: NodeServer,
  [address, port, family, backlog, , flags = 0]: ListenArguments,
): ListenOptions {
  const queue = { backlog: backlog || DEFAULT_BACKLOG };
  if (family === -1) return { ...queue, path: address as string };
  const [ipv6Only, reusePort] = [Boolean(flags & IPV6_ONLY), Boolean(flags & REUSE_PORT)];
  return { ...queue, host: address as string, port, noDelay, ipv6Only, reusePort };
}

function serve(handle: ListenerHandle): void {
  void handle.serve({
    // A connection's failures reach its own socket. libuv does not report that descriptors have run out, either.
    onError(error, socket) {
      const { code } = error as NodeJS.ErrnoException;
      if (!socket && code !== 'EMFILE' && code !== 'ENFILE') nextTick(() => handle.onconnection(statusOf(error)));
    },
  });
}

/** Makes node:net ask `router` where each new socket and server belongs. */
export function routeSockets(patches: Patches, router: Router): void {
  function newHandle(loop: Loop, isPath: boolean): StreamHandle {
    return new StreamHandle({ loop, isPath, noDelay: false, isShared: false, onAlone: router.onAlone });
  }

  patches.replace(socketPrototype, 'connect', (connect) => {
    return function (this: NodeSocket, ...args: unknown[]) {
      const options = optionsOf(args);
      const isFresh = (!this._handle || this.destroyed) && !this._parent && !('encrypted' in this);
      const hasTarget = options.port !== undefined || Boolean(options.path);
      const loop = isFresh && hasTarget && router.forSocket(options);
      if (loop) {
        this._handle = this._peername = null;
        replaceHandle(this, newHandle(loop, Boolean(options.path)));
      }
      return Reflect.apply(connect, this, args);
    };
  });

  patches.replace(serverPrototype, '_listen2', (listen) => {
    return function (this: NodeServer, ...given) {
      const [address, port, , backlog, fd, flags] = given;
      const loop = !this._handle && typeof fd !== 'number' && router.forServer(this);
      if (!loop) return listen.apply(this, given);
      // Without an address Node listens on IPv6 and IPv4 together.
      const args: ListenArguments = address ? given : ['::', port, 6, backlog, fd, flags];
      try {
        const listener = listenNow(loop, listenOptionsOf(this, args));
        const settings = { noDelay: Boolean(this.noDelay), isShared: false, onAlone: router.onAlone };
        serve(new ListenerHandle(this, listener, settings, loop.capabilities.handOver));
      } catch (error) {
        // On the real system Node tries next, and either can do what the loop cannot, or fails in its own words.
        if (loop.capabilities.realHost) return listen.apply(this, given);
        this._handle = { listen: () => statusOf(error), close() {} };
      }
      return listen.apply(this, args);
    };
  });

  if (!router.forTls) return;
  patches.replace(tlsPrototype, '_wrapHandle', (wrapHandle) => {
    return function (this: NodeTlsSocket, below, native, ...rest) {
      const loop = !below && router.forTls?.();
      if (!loop) return wrapHandle.call(this, below, native, ...rest);
      (native as NativeHandle | undefined)?.close();
      const handle = newHandle(loop, Boolean(this._tlsOptions.pipe));
      handle[OWNER] = this;
      return wrapHandle.call(this, below, handle, ...rest);
    };
  });
}
