import { ChildProcess } from 'node:child_process';
import { Server as TlsServer } from 'node:tls';
import { type Loop, nextTick, systemError } from '@anyloop/core';
import { callerFile } from './caller.js';
import { giveBack, giveBackConnection, giveBackLoneConnection, NOT_YET } from './give-back.js';
import {
  type Messenger,
  type NodeServer,
  type NodeTlsSocket,
  serverPrototype,
  socketPrototype,
  TRANSFER_LIST,
  tlsPrototype,
} from './internals.js';
import { Patches } from './patches.js';
import { routeSockets } from './routing.js';
import { StreamHandle } from './stream-handle.js';

function giveBackNow(target: unknown, syscall: string): unknown {
  const moved = giveBack(target);
  if (moved !== NOT_YET) return moved;
  throw systemError('EBUSY', syscall, undefined, 'the socket has writes that its peer has not taken; wait for them');
}

/** The longest socket path that every system takes. What becomes of a longer one depends on the version of libuv. */
const LONGEST_PATH = 103;

/** A loop binds and connects in one step, so it would report a failed bind as a failed connect. */
function needsLibuv({ localAddress, localPort, onread, path }: Record<string, unknown>): boolean {
  return (
    Boolean(localAddress || localPort || onread) || (typeof path === 'string' && Buffer.byteLength(path) > LONGEST_PATH)
  );
}

/** A cluster's primary passes what it accepts to its workers. */
function hasClusterWorkers(): boolean {
  const { workers = {} } = require('node:cluster') as { workers?: object };
  return Object.keys(workers).length > 0;
}

/** Moves what is sent to another process. If that has to wait, so do the messages after it. */
function guardMessages(loop: Loop, messenger: Messenger): void {
  const send = messenger._send;
  if (!send) return;
  const waiting: Parameters<typeof send>[] = [];
  function sendWaiting(): boolean {
    let hasRoom = false;
    for (let next = waiting[0]; next; next = waiting[0]) {
      const handle = giveBack(next[1]);
      if (handle === NOT_YET) {
        loop.timer(1, sendWaiting);
        return false;
      }
      waiting.shift();
      hasRoom = Reflect.apply(send as () => boolean, messenger, next.with(1, handle));
    }
    return hasRoom;
  }
  messenger._send = (message, handle, ...rest) => waiting.push([message, handle, ...rest]) === 1 && sendWaiting();
}

/** Puts every socket and server of node:net on `loop`, except for those that would not gain or cannot be there. */
export function installRegister(loop: Loop): void {
  const patches = new Patches();
  function forSocket(options: Record<string, unknown>): Loop | undefined {
    // Only `http2.connect` itself knows what its socket is for. It gives the port as a string, which few others do.
    const isHttp2 = typeof options.port === 'string' && callerFile(forSocket, 3) === 'node:internal/http2/core';
    return isHttp2 || needsLibuv(options) ? undefined : loop;
  }

  routeSockets(patches, {
    onAlone: giveBackLoneConnection,
    forSocket,
    // HTTP/2 counts on ticks running between the frames of one read, which only libuv's callbacks allow.
    forServer: (server) =>
      server instanceof TlsServer || 'updateSettings' in server || hasClusterWorkers() ? undefined : loop,
  });

  // node:tls is faster on libuv's handles, so a connection that turns to TLS moves there.
  patches.replace(tlsPrototype, '_wrapHandle', (wrapHandle) => {
    return function (this: NodeTlsSocket, below, handle, ...rest) {
      const unread = below && handle instanceof StreamHandle && giveBackConnection(handle);
      if (!unread) return wrapHandle.call(this, below, handle, ...rest);
      // In the tick after the one in which node:tls takes what the socket itself had buffered.
      if (unread.length > 0) nextTick(() => nextTick(() => this.ssl?.receive(unread)));
      return wrapHandle.call(this, below, below._handle as object, ...rest);
    };
  });

  patches.replace(serverPrototype, 'listen', (listen) => {
    return function (this: NodeServer, ...args: unknown[]) {
      const [first] = args as [{ handle?: unknown } | undefined];
      if (first?.handle) args[0] = { ...first, handle: giveBackNow(first.handle, 'listen') };
      else if (first) args[0] = giveBackNow(first, 'listen');
      return Reflect.apply(listen, this, args);
    };
  });

  guardMessages(loop, process as Messenger);
  type Spawning = Messenger & { spawn(options?: { stdio?: unknown }): unknown };
  patches.replace(ChildProcess.prototype as unknown as Spawning, 'spawn', (spawn) => {
    return function (this: Spawning, options) {
      if (Array.isArray(options?.stdio)) options.stdio = options.stdio.map((each) => giveBackNow(each, 'spawn'));
      const result = spawn.call(this, options);
      guardMessages(loop, this);
      return result;
    };
  });

  if (!TRANSFER_LIST) return;
  for (const prototype of [socketPrototype, serverPrototype] as unknown as Record<symbol, () => unknown>[]) {
    patches.replace(prototype, TRANSFER_LIST, (list) => {
      return function (this: object) {
        return list.call(giveBackNow(this, 'postMessage'));
      };
    });
  }
}
