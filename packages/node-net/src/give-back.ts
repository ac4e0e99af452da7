// Moves sockets and servers from a loop to libuv's own handles, for what only those can do or do faster.
import { duplicateDescriptor, setImmediate } from '@anyloop/core';
import { type NativeHandle, type NodeServer, type NodeSocket, OWNER, openNativeHandle } from './internals.js';
import { ListenerHandle } from './listener-handle.js';
import { StreamHandle } from './stream-handle.js';

/** The largest that systems take. Listening again must not shorten the backlog. */
const LONGEST_BACKLOG = 65_535;

/** Gives the input that the socket has not had, or nothing if the connection cannot move just now. */
export function giveBackConnection(handle: StreamHandle): Buffer | undefined {
  const { link, reading, onread, [OWNER]: socket } = handle;
  const handed = link?.handOver();
  if (!handed) return undefined;
  handle.release();
  const native = Object.assign(openNativeHandle(handed.fd), { reading, onread, [OWNER]: socket });
  for (const name of ['bytesRead', 'bytesWritten'] as const) {
    const earlier = handle[name];
    Object.defineProperty(native, name, {
      get: () => earlier + Reflect.get(Object.getPrototypeOf(native), name, native),
    });
  }
  socket._handle = native;
  if (!handle.hasRef()) native.unref();
  if (reading) native.readStart();
  return handed.unread;
}

/**
 * A loop gains by handling many sockets, or many writes, at once. One connection that takes turns with its peer only
 * pays for the loop's wake-up on top of Node's, so it is better off with libuv.
 */
export function giveBackLoneConnection(handle: StreamHandle): void {
  setImmediate(() => {
    const socket = handle[OWNER];
    const parser = socket.parser?._consumed ? socket.parser : undefined;
    const hasOtherConsumer = handle.isConsumed && !parser;
    if (socket._handle !== handle || hasOtherConsumer || handle.link?.socket.bytesRead !== handle.bytesRead) return;
    const unread = giveBackConnection(handle);
    if (!unread) return;
    parser?.unconsume();
    parser?.consume(Object.assign(socket._handle as object, { _consumed: true }));
    // Only a receive that was under way can have brought any. The parser listens for 'data' as well.
    if (unread.length > 0) socket.push(unread);
  });
}

function giveBackListener(handle: ListenerHandle): NativeHandle {
  const server: NodeServer = Reflect.get(handle, OWNER);
  const native = openNativeHandle(duplicateDescriptor(handle.listener));
  server._handle = Object.assign(native, { onconnection: handle.onconnection, [OWNER]: server });
  native.listen(LONGEST_BACKLOG);
  if (!handle.hasRef()) native.unref();
  if (handle.getsockname) handle.close();
  else {
    // Closing the listener removes the socket file, so it serves beside the new handle for as long as that is open.
    const { close } = native;
    handle.unref();
    native.close = (callback) => {
      handle.close();
      close.call(native, callback);
    };
  }
  return native;
}

/** What `giveBack` answers for a connection that has bytes under way. */
export const NOT_YET = Symbol('not yet');

/** Takes anything that a program may pass as a socket, a server or the handle of one, and gives what to pass instead. */
export function giveBack(target: unknown): unknown {
  const handle = (target as NodeSocket | undefined)?._handle ?? target;
  let native: unknown = handle;
  if (handle instanceof ListenerHandle && handle.isMovable) native = giveBackListener(handle);
  else if (handle instanceof StreamHandle && handle.fd >= 0 && !handle.isClosing()) {
    const unread = giveBackConnection(handle);
    if (!unread) return NOT_YET;
    // libuv would have read these as well.
    if (unread.length > 0) handle[OWNER].push(unread);
    native = handle[OWNER]._handle;
  }
  return handle === target ? native : target;
}
