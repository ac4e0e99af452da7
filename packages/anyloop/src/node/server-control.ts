import type { Server } from 'node:net';
import type { Listener } from '@anyloop/core';
import { toAddressInfo } from './socket-stream.js';

/**
 * Makes the members of `server` that would look at its own listening handle answer for `listener` instead.
 * Gives a function that puts Node's own back.
 */
export function standInForHandle(server: Server, listener: Listener, state: { open: boolean; connections: number }) {
  const members = {
    address() {
      if (!state.open) return null;
      return 'path' in listener.address ? listener.address.path : toAddressInfo(listener.address);
    },
    close(callback?: () => void) {
      if (callback) server.once('close', callback);
      state.open = false;
      void listener.close();
      return server;
    },
    async [Symbol.asyncDispose]() {
      await new Promise<void>((resolve) => members.close(resolve));
    },
    getConnections(callback: (error: null, count: number) => void) {
      process.nextTick(callback, null, state.connections);
      return server;
    },
    get listening() {
      return state.open;
    },
    ref: () => listener.ref() && server,
    unref: () => listener.unref() && server,
  };
  const replaced = Object.getOwnPropertyDescriptors(server);
  Object.defineProperties(server, Object.getOwnPropertyDescriptors(members));
  return () => {
    for (const name of Reflect.ownKeys(members)) {
      const former = Reflect.get(replaced, name) as PropertyDescriptor | undefined;
      if (former) Object.defineProperty(server, name, former);
      else Reflect.deleteProperty(server, name);
    }
  };
}
